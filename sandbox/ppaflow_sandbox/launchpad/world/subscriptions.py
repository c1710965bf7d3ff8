"""Who may download from a private PPA, and with which password."""

import secrets
from dataclasses import dataclass, field

OWNER = "simulated-user"
SUBSCRIBER = "simulated-subscriber"


@dataclass(eq=False, slots=True)
class Subscription:
    archive_path: str
    subscriber: str
    password: str = field(default_factory=lambda: secrets.token_hex(10))

    @property
    def path(self) -> str:
        return f"{self.archive_path}/+subscriptions/{self.subscriber}"
