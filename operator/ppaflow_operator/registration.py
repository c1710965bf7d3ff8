"""The webhook in Launchpad: keeping exactly one if it is managed, finding it if it is not, and removing it."""

from contextlib import suppress
from datetime import datetime, timedelta
from ipaddress import ip_address

from yarl import URL

from ppaflow.api.base import Condition, condition
from ppaflow.api.subscription import PPASubscription
from ppaflow.errors import Problem, Retry, Stall
from ppaflow.kube import KUBE_ERRORS, NotFound
from ppaflow.launchpad.archive import Archive
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import ANONYMOUS, BadRequest, Denied, Token
from ppaflow.launchpad.webhooks import Hook, Webhooks
from ppaflow.routes import webhook_path
from ppaflow.text import listing
from ppaflow_operator.memory import Memory
from ppaflow_operator.services import Services
from ppaflow_operator.setup import Setup, read_token

FINALIZER = "ppaflow.dev/webhook"
GIVE_UP_AFTER = timedelta(minutes=1)
TRY_AGAIN = timedelta(seconds=15)


def delivery_url(services: Services, subscription: PPASubscription) -> str | None:
    root = services.settings.public_url
    return root and root.rstrip("/") + webhook_path(subscription.namespace, subscription.name)


def is_retried_briefly(public_url: str) -> bool:
    """Launchpad retries these for five minutes instead of a day."""
    url = URL(public_url)
    host = url.host or ""
    with suppress(ValueError):
        address = ip_address(host)
        if address.is_loopback or address.is_multicast or address.version == 6:
            return True
    return url.explicit_port is not None or bool(url.user) or host == "localhost" or host.endswith(".lxd")


class Registration:
    def __init__(self, services: Services, memory: Memory) -> None:
        self._services = services
        self._memory = memory
        self.hook: int | None = None
        self.problem: Problem | None = None
        """Why a managed webhook is not registered."""
        self.trouble: Condition | None = None
        self.due: datetime | None = None
        self._applied: object = None
        self._secret: tuple[int, str] | None = None

    def forget_secret(self) -> None:
        """Launchpad never shows a secret, so only a refused delivery tells that it has drifted."""
        self._secret = self._applied = None

    async def keep(self, reader: Reader, subscription: PPASubscription, setup: Setup, look_for_drift: bool) -> None:
        wanted = (subscription.spec.webhook, setup.token, setup.secret, setup.pipeline and setup.pipeline.event_types)
        now = self._services.clock()
        if wanted == self._applied and not look_for_drift and not (self.due and self.due <= now):
            return
        self._applied, self.due = wanted, now
        try:
            await self._keep(Webhooks(reader), subscription, setup)
        except KUBE_ERRORS:
            raise
        except Stall as stall:
            self.hook = self.trouble = None
            if subscription.spec.webhook and subscription.spec.webhook.managed:
                self.problem = _explained(stall)
                self.trouble = condition("WebhookHealthy", False, self.problem.reason, self.problem.message)
                self.due = now + TRY_AGAIN
                return
        self.problem = self.due = None

    async def _keep(self, webhooks: Webhooks, subscription: PPASubscription, setup: Setup) -> None:
        webhook = subscription.spec.webhook
        event_types = setup.pipeline.event_types if setup.pipeline else ()
        if not (webhook and webhook.managed):
            if FINALIZER in (subscription.metadata.finalizers or ()):
                # A webhook that is no longer managed is the owner's to keep. One that is not wanted goes.
                if not webhook and setup.token is not ANONYMOUS:
                    await _remove(self._services, webhooks, subscription, self._memory.bookmarks.webhook)
                await _set_finalizer(self._services, subscription, False)
            self.hook = self.trouble = None
            if webhook and setup.token is not ANONYMOUS:
                self._inspect(subscription, await webhooks.all(), event_types)
        elif setup.secret:
            await self._manage(webhooks, subscription, event_types, setup.secret)

    def _inspect(self, subscription: PPASubscription, hooks: list[Hook], event_types: tuple[str, ...]) -> None:
        path, url = webhook_path(subscription.namespace, subscription.name), delivery_url(self._services, subscription)
        ours = [hook for hook in hooks if hook.url.rstrip("/").endswith(path)]
        hook = max(ours, key=lambda hook: (hook.url == url, hook.active), default=None)
        self.hook = hook.id if hook else None
        if hook is None:
            reason, message = "WebhookNotFound", f"The PPA has no webhook whose URL ends in {path}."
        elif not hook.active:
            reason, message = "WebhookInactive", "The PPA's webhook is not active."
        elif lacking := hook.lacks(event_types):
            reason, message = "EventTypesMissing", f"The PPA's webhook does not send {listing(lacking)}."
        else:
            return
        self.trouble = condition("WebhookHealthy", False, reason, message)

    async def _manage(
        self, webhooks: Webhooks, subscription: PPASubscription, event_types: tuple[str, ...], secret: str
    ) -> None:
        if not (url := delivery_url(self._services, subscription)):
            raise Stall("NoPublicURL", "A managed webhook needs the operator's PPAFLOW_PUBLIC_URL.")
        if self._secret is None:
            await _set_finalizer(self._services, subscription, True)
        known = self._memory.bookmarks.webhook
        if not (hooks := await _ours(webhooks, url, known)):
            await webhooks.create(url, event_types, secret)
            hooks = await _ours(webhooks, url, known)
        if not hooks:
            raise Retry("LaunchpadUnavailable", "Launchpad does not list the webhook that it made.")
        hook, *duplicates = hooks
        for duplicate in duplicates:
            await webhooks.delete(duplicate.id)
        has_drifted = (hook.url, hook.event_types, hook.active) != (url, frozenset(event_types), True)
        if has_drifted:
            await webhooks.repair(hook.id, url, event_types)
        if self._secret != (hook.id, secret):
            await webhooks.set_secret(hook.id, secret)
        if hook.id != known or has_drifted or self._secret not in (None, (hook.id, secret)):
            await webhooks.ping(hook.id)
            announcer = self._services.announcer
            announcer.announce(subscription, "WebhookRegistered", f"Launchpad's webhook {hook.id} is as it should be.")
            if is_retried_briefly(url):
                message = (
                    "Launchpad retries this public URL for only five minutes. Use a public name with no port or user."
                )
                announcer.announce(subscription, "ShortRetryWindow", message, warning=True)
        await self._memory.bookmark(webhook=hook.id)
        self.hook, self._secret, self.trouble = hook.id, (hook.id, secret), None


def _explained(stall: Stall) -> Stall:
    if isinstance(stall, Denied):
        return Stall("WebhookDenied", "Managing a webhook takes a token of the PPA's owner that may write.")
    # Launchpad's explanation may quote the secret.
    return (
        Stall(stall.reason, "Launchpad refused the webhook's URL or secret.")
        if isinstance(stall, BadRequest)
        else stall
    )


async def _ours(webhooks: Webhooks, url: str | None, known: int | None) -> list[Hook]:
    """Not by path alone: another cluster may have a subscription of the same name."""
    return [hook for hook in await webhooks.all() if hook.url == url or hook.id == known]


async def _remove(services: Services, webhooks: Webhooks, subscription: PPASubscription, known: int | None) -> None:
    for hook in await _ours(webhooks, delivery_url(services, subscription), known):
        await webhooks.delete(hook.id)


async def finalize(services: Services, subscription: PPASubscription, token: Token | None, known: int | None) -> None:
    """`token` is the last one read: when a namespace is deleted, its Secrets may go first."""
    if FINALIZER not in (subscription.metadata.finalizers or ()):
        return
    try:
        token = token or await read_token(services, subscription)
        reader = Reader(services.launchpad, Archive.parse(subscription.spec.archive), token)
        await _remove(services, Webhooks(reader), subscription, known)
    except Problem as problem:
        waited = services.clock() - (subscription.metadata.deletion_timestamp or services.clock())
        if isinstance(problem, Retry) and waited < GIVE_UP_AFTER:
            raise
        message = f"Delete the webhook of {subscription.spec.archive} by hand. {problem.message}"
        services.announcer.announce(subscription, "WebhookLeftBehind", message, warning=True)
    await _set_finalizer(services, subscription, False)


async def _set_finalizer(services: Services, subscription: PPASubscription, present: bool) -> None:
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
