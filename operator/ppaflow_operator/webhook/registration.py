"""The webhook in Launchpad: keeping exactly one if it is managed, and finding it if it is not."""

from typing import NamedTuple

from ppaflow.api.base import Condition, condition
from ppaflow.api.routes import webhook_path
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.errors import Problem, Retry, Stall
from ppaflow.base.text import listing
from ppaflow.kube import KUBE_ERRORS
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import ANONYMOUS, Token
from ppaflow.launchpad.webhooks import Hook, Webhooks
from ppaflow.store.state import StateStore
from ppaflow_operator.services import Services
from ppaflow_operator.webhook.finalizer import (
    FINALIZER,
    explained,
    leave_behind,
    own_hooks,
    remove_hooks,
    set_finalizer,
)
from ppaflow_operator.webhook.url import SHORT_RETRY, delivery_url, is_retried_briefly


class Wanted(NamedTuple):
    subscription: PPASubscription
    token: Token | None = None
    secret: str | None = None
    event_types: tuple[str, ...] = ()

    @property
    def identity(self) -> object:
        return self.subscription.spec.webhook, *self[1:]


class Registration:
    def __init__(self, services: Services, state: StateStore) -> None:
        self._services = services
        self._state = state
        self.hook: int | None = None
        self.problem: Problem | None = None
        """Why a managed webhook is not registered."""
        self.trouble: Condition | None = None
        self._secret: tuple[int, str] | None = None
        self._owes_ping = False
        self._warned_of: str | None = None

    def forget_secret(self) -> None:
        self._secret, self._owes_ping = None, True

    async def keep(self, reader: Reader, wanted: Wanted) -> bool:
        """Whether all is well, or waiting cannot help. Launchpad's failures end here, and stop no stage."""
        webhook = wanted.subscription.spec.webhook
        is_settled = True
        try:
            await self._keep(Webhooks(reader), wanted)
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
        return is_settled and not self.trouble

    async def _keep(self, webhooks: Webhooks, wanted: Wanted) -> None:
        subscription, token, secret, event_types = wanted
        webhook = subscription.spec.webhook
        if webhook and webhook.managed:
            if secret:
                await self._manage(webhooks, subscription, event_types, secret)
            return
        self._secret = None
        if FINALIZER in (subscription.metadata.finalizers or ()):
            # A webhook that is no longer managed is the owner's to keep. One that is not wanted goes.
            if not webhook:
                try:
                    await remove_hooks(self._services, webhooks, subscription, self._state.bookmarks.webhook)
                except Stall as stall:
                    leave_behind(self._services, subscription, stall)
            await set_finalizer(self._services, subscription, False)
        if webhook and token is not ANONYMOUS:
            self._inspect(subscription, await webhooks.all(), event_types)
            return
        self.hook = self.trouble = None
        if webhook:
            self._warn_of_short_retries(subscription, delivery_url(self._services, subscription))

    def _warn_of_short_retries(self, subscription: PPASubscription, url: str | None) -> None:
        if url and url != self._warned_of and is_retried_briefly(url):
            self._warned_of = url
            self._services.events.add(subscription, "ShortRetryWindow", SHORT_RETRY, warning=True)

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
        known = self._state.bookmarks.webhook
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
            self._services.events.add(
                subscription, "WebhookRegistered", f"Launchpad's webhook {hook.id} is as it should be."
            )
        await self._state.bookmark(webhook=hook.id)
        self.hook, self.trouble = hook.id, None
