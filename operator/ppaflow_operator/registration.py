"""The webhook in Launchpad: keeping exactly one if it is managed, and finding it if it is not."""

from datetime import datetime, timedelta

from ppaflow.api.base import Condition, condition
from ppaflow.api.subscription import PPASubscription
from ppaflow.errors import Problem, Retry, Stall
from ppaflow.kube import KUBE_ERRORS
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import ANONYMOUS
from ppaflow.launchpad.webhooks import Hook, Webhooks
from ppaflow.routes import webhook_path
from ppaflow.text import listing
from ppaflow_operator.delivery_url import SHORT_RETRY, delivery_url, is_retried_briefly
from ppaflow_operator.finalizer import FINALIZER, explained, leave_behind, own_hooks, remove_hooks, set_finalizer
from ppaflow_operator.memory import Memory
from ppaflow_operator.services import Services
from ppaflow_operator.setup import Setup

FIRST_RETRY = timedelta(seconds=1)
LONGEST_RETRY = timedelta(minutes=5)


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
                self.problem = explained(problem)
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
                    await remove_hooks(self._services, webhooks, subscription, self._memory.bookmarks.webhook)
                except Stall as stall:
                    leave_behind(self._services, subscription, stall)
            await set_finalizer(self._services, subscription, False)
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
        hooks = await own_hooks(webhooks, url, known)
        # After the listing, which shows that the token will do, and before there is anything to leave behind.
        await set_finalizer(self._services, subscription, True)
        if not hooks:
            self.hook = None
            await webhooks.create(url, event_types, secret)
            hooks = await own_hooks(webhooks, url, known)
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
