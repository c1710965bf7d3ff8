"""What is done for a subscription's webhook from time to time."""

from ppaflow.api.subscription import PPASubscription
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import Token
from ppaflow.store.state import StateStore
from ppaflow_operator.services import Services
from ppaflow_operator.webhook.health import Health
from ppaflow_operator.webhook.registration import Registration, Wanted


class Upkeep:
    def __init__(self, services: Services, state: StateStore, subscription: PPASubscription) -> None:
        self.registration = Registration(services, state)
        self.health = Health(services, state, subscription)
        self._wanted = self._applied = Wanted(subscription)

    @property
    def is_new(self) -> bool:
        """Whether Launchpad has yet to be asked about the webhook as it is now wanted."""
        return self._applied.identity != self._wanted.identity

    def configure(
        self, subscription: PPASubscription, token: Token | None, secret: str | None, event_types: tuple[str, ...]
    ) -> bool:
        """Returns whether that changes what Launchpad should have."""
        before, self._wanted = self._wanted, Wanted(subscription, token, secret, event_types)
        self.health.expect(event_types if secret else (), subscription)
        return before.identity != self._wanted.identity

    async def keep(self, chore: str, reader: Reader) -> bool:
        """False if the registration has to be seen to again soon."""
        if chore == "registration":
            wanted = self._wanted
            try:
                return await self.registration.keep(reader, wanted)
            finally:
                self._applied, self.health.hook = wanted, self.registration.hook
        if chore == "deliveries" or not self.health.hook:
            await self.health.compare(reader)
        # Launchpad never shows a secret, so only a refused delivery tells that it has drifted.
        was_refused, self.health.secret_refused = self.health.secret_refused, False
        if was_refused:
            self.registration.forget_secret()
        return not was_refused
