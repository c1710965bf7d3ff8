"""Where apt finds a PPA. A private one has another host, and a password for each subscriber."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Self

from yarl import URL

from ppaflow.model.archive import Archive

PRIVATE_ROOT = "https://private-ppa.launchpadcontent.net/"
SHORTEST_DOUBT = timedelta(seconds=2)
LONGEST_DOUBT = timedelta(minutes=5)


@dataclass(frozen=True)
class Repository:
    url: str
    """Fit to be shown."""
    private: bool = False
    secret_url: str | None = field(default=None, repr=False)
    """With the subscriber's name and password. aiohttp drops these when it is redirected to another host."""

    @classmethod
    def subscribed(cls, secret_url: str) -> Self:
        url = URL(secret_url.rstrip("/"))
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError
        return cls(str(url.with_user(None)), True, str(url))

    @classmethod
    def unsubscribed(cls, archive: Archive) -> Self:
        return cls(PRIVATE_ROOT + archive.apt_path, True)

    @property
    def is_locked(self) -> bool:
        return self.private and not self.secret_url

    def place(self, path: str) -> str:
        return f"{self.secret_url or self.url}/{path}"

    def pooled(self, dsc: str) -> str:
        package = dsc.partition("_")[0]
        return self.place(f"pool/main/{package[: 4 if package.startswith('lib') else 1]}/{package}/{dsc}")


@dataclass
class Lookup:
    """What Launchpad last told one token. It stands until it fails; the longer it fails, the more rarely we ask."""

    repository: Repository
    asked_at: datetime
    failing_since: datetime | None = None

    def is_due(self, now: datetime) -> bool:
        if self.failing_since is None:
            return False
        wait = min(max((now - self.failing_since) / 4, SHORTEST_DOUBT), LONGEST_DOUBT)
        return abs(now - self.asked_at) >= wait
