"""An archive's webhooks and their deliveries. All of it needs the owner's token."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.base.text import one_line
from ppaflow.launchpad.listing import FULL_PAGE, SMALL_PAGE, Listing
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import link_id, parsed
from ppaflow.launchpad.session import Missing


class Hook(NamedTuple):
    id: int
    url: str
    event_types: frozenset[str]
    active: bool

    @classmethod
    def parse(cls, entry: Json) -> "Hook":
        return cls(link_id(entry["self_link"]), entry["delivery_url"], frozenset(entry["event_types"]), entry["active"])

    def lacks(self, event_types: Collection[str]) -> list[str]:
        return [each for each in event_types if not {each, each.partition("::")[0]} & self.event_types]


class Delivery(NamedTuple):
    id: int
    event_type: str
    payload: Json
    created_at: datetime
    successful: bool | None
    """None before the first attempt."""
    pending: bool
    error: str | None

    @classmethod
    def parse(cls, entry: Json) -> "Delivery":
        return cls(
            link_id(entry["self_link"]),
            entry["event_type"],
            entry["payload"],
            datetime.fromisoformat(entry["date_created"]),
            entry["successful"],
            entry["pending"],
            one_line(entry["error_message"], 120) if entry["error_message"] else None,
        )

    @property
    def was_refused(self) -> bool:
        """A 5xx may come from a proxy before the receiver, so only a 4xx counts as its refusal."""
        return (self.error or "").startswith("Bad HTTP response: 4")


class Webhooks:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._archive = reader.archive.path

    async def all(self) -> list[Hook]:
        listing = self._reader.listing(f"{self._archive}/webhooks", None, Hook.parse, FULL_PAGE, {})
        return sorted(await listing.all())

    def deliveries(self, hook: int, size: int = SMALL_PAGE) -> Listing[Delivery]:
        """Newest first."""
        return self._reader.listing(f"{self._path(hook)}/deliveries", None, Delivery.parse, size, {})

    async def delivery(self, hook: int, delivery: int) -> Delivery | None:
        entry = await self._reader.load(f"{self._path(hook)}/+delivery/{delivery}")
        return parsed(Delivery.parse, entry) if entry else None

    async def create(self, url: str, event_types: Collection[str], secret: str) -> None:
        """It may be created twice, so list them afterwards."""
        arguments = {"delivery_url": url, "event_types": sorted(event_types), "active": True, "secret": secret}
        await self._reader.post(self._archive, "newWebhook", **arguments)

    async def repair(self, hook: int, url: str, event_types: Collection[str]) -> None:
        reader = self._reader
        fields = {"delivery_url": url, "event_types": sorted(event_types), "active": True}
        await reader.client.patch(reader.token, str(reader.archive), self._path(hook), **fields)

    async def set_secret(self, hook: int, secret: str) -> None:
        await self._reader.post(self._path(hook), "setSecret", secret=secret)

    async def ping(self, hook: int) -> int:
        """The delivery's ID."""
        return parsed(link_id, (await self._reader.post(self._path(hook), "ping")).location)

    async def delete(self, hook: int) -> None:
        with suppress(Missing):
            await self._reader.client.delete(self._reader.token, str(self._reader.archive), self._path(hook))

    def _path(self, hook: int) -> str:
        return f"{self._archive}/+webhook/{hook}"
