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
FIRST_RETRY = timedelta(seconds=1)
LONGEST_RETRY = timedelta(minutes=5)
SHORT_RETRY = "Launchpad retries deliveries to this URL for only five minutes. Use a public name with no port or user."


def delivery_url(services: Services, subscription: PPASubscription) -> str | None:
    root = services.settings.public_url
    return root and root.rstrip("/") + webhook_path(subscription.namespace, subscription.name)


def is_retried_briefly(public_url: str) -> bool:
    """Launchpad retries these for five minutes instead of a day."""
    try:
        url = URL(public_url)
    except ValueError:
        return True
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
        self._owes_ping = False
        self._retry_after = FIRST_RETRY
        self._warned_of: str | None = None

    def forget_secret(self) -> None:
        """Launchpad never shows a secret, so only a refused delivery tells that it has drifted."""
        self._secret, self._owes_ping, self.due = None, True, self._services.clock()

    async def keep(self, reader: Reader, subscription: PPASubscription, setup: Setup, look_for_drift: bool) -> None:
        """Launchpad's failures end here, with their own pace of retries: sweeps and stages go on without a webhook."""
        webhook = subscription.spec.webhook
        wanted = (webhook, setup.token, setup.secret, setup.pipeline and setup.pipeline.event_types)
        now = self._services.clock()
        if wanted != self._applied:
            self._retry_after = FIRST_RETRY
        elif not look_for_drift and not (self.due and self.due <= now):
            return
        self._applied, self.due = wanted, now
        is_settled = True
        try:
            await self._keep(Webhooks(reader), subscription, setup)
            self.problem = None
        except KUBE_ERRORS:
            raise
        except Problem as problem:
            is_settled = isinstance(problem, Stall)
            if is_settled:
                self.hook = self.trouble = self.problem = None
            # An outage says nothing against a webhook that was seen to be there.
            if webhook and webhook.managed and not self.hook:
                self.problem = _explained(problem)
                self.trouble = condition("WebhookHealthy", False, self.problem.reason, self.problem.message)
        if is_settled and not self.trouble:
            self.due, self._retry_after = None, FIRST_RETRY
        else:
            self.due = self._services.clock() + self._retry_after
            self._retry_after = min(self._retry_after * 2, LONGEST_RETRY)

    async def _keep(self, webhooks: Webhooks, subscription: PPASubscription, setup: Setup) -> None:
        webhook = subscription.spec.webhook
        event_types = setup.pipeline.event_types if setup.pipeline else ()
        if webhook and webhook.managed:
            if setup.secret:
                await self._manage(webhooks, subscription, event_types, setup.secret)
            return
        self._secret = None
        if FINALIZER in (subscription.metadata.finalizers or ()):
            # A webhook that is no longer managed is the owner's to keep. One that is not wanted goes.
            if not webhook:
                try:
                    await _remove(self._services, webhooks, subscription, self._memory.bookmarks.webhook)
                except Stall as stall:
                    _leave_behind(self._services, subscription, stall)
            await _set_finalizer(self._services, subscription, False)
        if webhook and setup.token is not ANONYMOUS:
            self._inspect(subscription, await webhooks.all(), event_types)
            return
        self.hook = self.trouble = None
        if webhook:
            self._warn_of_short_retries(subscription, delivery_url(self._services, subscription))

    def _warn_of_short_retries(self, subscription: PPASubscription, url: str | None) -> None:
        if url and url != self._warned_of and is_retried_briefly(url):
            self._warned_of = url
            self._services.announcer.announce(subscription, "ShortRetryWindow", SHORT_RETRY, warning=True)

    def _inspect(self, subscription: PPASubscription, hooks: list[Hook], event_types: tuple[str, ...]) -> None:
        path, url = webhook_path(subscription.namespace, subscription.name), delivery_url(self._services, subscription)
        ours = [hook for hook in hooks if hook.url.rstrip("/").endswith(path)]
        hook = max(ours, key=lambda hook: (hook.url == url, hook.active), default=None)
        self.hook, self.trouble = hook.id if hook else None, None
        self._warn_of_short_retries(subscription, hook.url if hook else url)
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
        self._warn_of_short_retries(subscription, url)
        known = self._memory.bookmarks.webhook
        hooks = await _ours(webhooks, url, known)
        # After the listing, which shows that the token will do, and before there is anything to leave behind.
        await _set_finalizer(self._services, subscription, True)
        if not hooks:
            self.hook = None
            await webhooks.create(url, event_types, secret)
            hooks = await _ours(webhooks, url, known)
        if not hooks:
            raise Retry("LaunchpadUnavailable", "Launchpad does not list the webhook that it made.")
        hook, *duplicates = hooks
        for duplicate in duplicates:
            await webhooks.delete(duplicate.id)
        has_drifted = (hook.url, hook.event_types, hook.active) != (url, frozenset(event_types), True)
        self._owes_ping |= hook.id != known or has_drifted or self._secret not in (None, (hook.id, secret))
        if has_drifted:
            await webhooks.repair(hook.id, url, event_types)
        if self._secret != (hook.id, secret):
            await webhooks.set_secret(hook.id, secret)
            self._secret = hook.id, secret
        if self._owes_ping:
            await webhooks.ping(hook.id)
            self._owes_ping = False
            announcer = self._services.announcer
            announcer.announce(subscription, "WebhookRegistered", f"Launchpad's webhook {hook.id} is as it should be.")
        await self._memory.bookmark(webhook=hook.id)
        self.hook, self.trouble = hook.id, None


def _explained(problem: Problem) -> Problem:
    if isinstance(problem, Denied):
        return Stall("WebhookDenied", "Managing a webhook takes a token of the PPA's owner that may write.")
    if isinstance(problem, BadRequest):
        # Launchpad's explanation may quote the secret.
        return Stall(problem.reason, "Launchpad refused the webhook's URL or secret.")
    return problem


def _leave_behind(services: Services, subscription: PPASubscription, problem: Problem) -> None:
    message = f"Delete the webhook of {subscription.spec.archive} by hand. {_explained(problem).message}"
    services.announcer.announce(subscription, "WebhookLeftBehind", message, warning=True)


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
        _leave_behind(services, subscription, problem)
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
