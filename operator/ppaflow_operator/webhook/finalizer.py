"""Taking a managed webhook out of Launchpad when its subscription no longer wants it."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from ppaflow.api.base import Json
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.errors import Problem, Retry, Stall
from ppaflow.kube import NotFound
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import BadRequest, Denied, Token
from ppaflow.launchpad.webhooks import Hook, Webhooks
from ppaflow.model.archive import Archive
from ppaflow_operator.services import Services
from ppaflow_operator.webhook.url import delivery_url

FINALIZER = "ppaflow.dev/webhook"
GIVE_UP_AFTER = timedelta(minutes=1)


def explained(problem: Problem) -> Problem:
    if isinstance(problem, Denied):
        return Stall("WebhookDenied", "Managing a webhook takes a token of the PPA's owner that may write.")
    if isinstance(problem, BadRequest):
        # Launchpad's explanation may quote the secret.
        return Stall(problem.reason, "Launchpad refused the webhook's URL or secret.")
    return problem


def leave_behind(services: Services, subscription: PPASubscription, problem: Problem) -> None:
    message = f"Delete the webhook of {subscription.spec.archive} by hand. {explained(problem).message}"
    services.events.add(subscription, "WebhookLeftBehind", message, warning=True)


async def own_hooks(webhooks: Webhooks, url: str | None, known: int | None) -> list[Hook]:
    """Not by path alone: another cluster may have a subscription of the same name."""
    return [hook for hook in await webhooks.all() if hook.url == url or hook.id == known]


async def remove_hooks(
    services: Services, webhooks: Webhooks, subscription: PPASubscription, known: int | None
) -> None:
    for hook in await own_hooks(webhooks, delivery_url(services, subscription), known):
        await webhooks.delete(hook.id)


def bare(body: Json) -> PPASubscription:
    """As much as leaving takes, so that a subscription whose stages cannot be read can still be deleted."""
    spec = {"archive": body["spec"]["archive"]}
    if ref := body["spec"].get("credentialsSecretRef"):
        spec["credentialsSecretRef"] = {"name": ref["name"], "key": ref["key"]}
    return PPASubscription.model_validate({"metadata": body["metadata"], "spec": spec})


async def finalize(
    services: Services,
    subscription: PPASubscription,
    token: Token | None,
    read_token: Callable[[Services, PPASubscription], Awaitable[Token]],
    known: int | None,
) -> None:
    if FINALIZER not in (subscription.metadata.finalizers or ()):
        return
    try:
        token = token or await read_token(services, subscription)
        reader = Reader(services.launchpad, Archive.parse(subscription.spec.archive), token)
        await remove_hooks(services, Webhooks(reader), subscription, known)
    except Problem as problem:
        waited = services.clock() - (subscription.metadata.deletion_timestamp or services.clock())
        if isinstance(problem, Retry) and waited < GIVE_UP_AFTER:
            raise
        leave_behind(services, subscription, problem)
    await set_finalizer(services, subscription, False)


async def set_finalizer(services: Services, subscription: PPASubscription, present: bool) -> None:
    where = (subscription.resource, subscription.namespace, subscription.name)
    body = await services.kube.get(*where)
    if not body or body["metadata"]["uid"] != subscription.metadata.uid:
        return
    finalizers = body["metadata"].get("finalizers") or []
    if (FINALIZER in finalizers) != present:
        wanted = [*finalizers, FINALIZER] if present else [each for each in finalizers if each != FINALIZER]
        metadata = {"resourceVersion": body["metadata"]["resourceVersion"], "finalizers": wanted}
        with suppress(NotFound):
            await services.kube.patch(*where, {"metadata": metadata})
