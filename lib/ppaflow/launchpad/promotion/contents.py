"""The binary packages of one PPA, with their relations: from its index, or else from the .debs themselves."""

import asyncio
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import cast
from urllib.parse import quote, unquote

from ppaflow.api.release import ReleaseKey
from ppaflow.apt.errors import Unreadable
from ppaflow.apt.listing import Listing
from ppaflow.apt.packages import Package
from ppaflow.base.errors import Stall
from ppaflow.base.text import one_line
from ppaflow.launchpad.promotion.holdings import Holdings, architecture_of
from ppaflow.launchpad.publication import NO_SUBSCRIPTION
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.repository import Repository
from ppaflow.launchpad.rows import BinaryRow, parsed
from ppaflow.launchpad.session import Missing, Moved
from ppaflow.model.archive import Archive
from ppaflow.model.states import ACTIVE
from ppaflow.model.versions import compare

ALL = "all"
Seen = Mapping[tuple[Archive, str], Mapping[str, str]]
"""The digests of the indexes that a check has read: by PPA and series, then by architecture."""


class Contents:
    """Each index is looked at once."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._listings: dict[tuple[str, str], Listing] = {}

    @property
    def seen(self) -> Seen:
        found: dict[tuple[Archive, str], dict[str, str]] = {}
        for (series, architecture), listing in self._listings.items():
            found.setdefault((self.reader.archive, series), {})[architecture] = listing.digest
        return found

    async def listings(self, series: str, architectures: Collection[str]) -> dict[str, Listing]:
        reader = self.reader
        if unread := [each for each in architectures if (series, each) not in self._listings]:
            with _as_unknown():
                repository = await self._repository()
            if repository.is_locked:
                raise Unreadable(f"{reader.archive}: {NO_SUBSCRIPTION}")
            name, url = str(reader.archive), repository.secret_url or repository.url
            try:
                found = await asyncio.gather(*(reader.client.indexes.ppa(name, url, series, each) for each in unread))
            except Unreadable as error:
                if error.status in (401, 403):
                    reader.note_repository(works=False)
                raise
            self._listings.update(zip(((series, each) for each in unread), found, strict=True))
        return {each: self._listings[series, each] for each in architectures}

    async def _repository(self) -> Repository:
        try:
            return await self.reader.repository(self.reader.info)
        except Stall as stall:
            # Users get whatever is still served, which for a deleted PPA is nothing.
            if stall.reason in ("ArchiveDeleted", "ArchiveDisabled"):
                return self.reader.client.apt.public(self.reader.archive)
            raise

    async def listed(self, key: ReleaseKey, architectures: Collection[str]) -> list[Package]:
        """Nothing once a newer version is listed, since that leaves at most a part of this one."""
        listings = (await self.listings(key.series, architectures)).values()
        found = {(p.name, p.version, p.architecture): p for each in listings for p in each.binaries(key.package)}
        if any(compare(each.source_version, key.version) > 0 for each in found.values()):
            return []
        return [each for each in found.values() if each.source_version == key.version]

    def lacks(self, package: str, series: str) -> bool:
        """As far as the indexes that have been read tell."""
        return not any(each.binaries(package) for place, each in self._listings.items() if place[0] == series)

    async def unlisted(
        self, keys: Collection[ReleaseKey], active_only: bool = False
    ) -> dict[ReleaseKey, list[Package]]:
        """All that a copy of each would bring, whatever has become of it here."""
        reader = self.reader
        # Which are active may change at any time.
        answers = {} if active_only else reader.client.answers
        found = {key: cast(list[Package] | None, answers.get((reader.token, reader.archive, key))) for key in keys}
        unread = [key for key, known in found.items() if known is None]
        holdings = Holdings(reader, {key.package for key in unread})

        async def read(key: ReleaseKey) -> None:
            if not (holding := holdings.by_key.get(key)):
                raise Unreadable(f"{reader.archive} does not have {key}.")
            rows = (row for row in holding.binaries if row.status in ACTIVE or not active_only)
            names = sorted({_file_name(row) for row in rows if not row.unindexed})
            urls = await self._urls(holding.source.id, names) if names else {}
            if erased := [name for name in names if name not in urls]:
                raise Unreadable(f"Launchpad no longer has {one_line(erased[0])} of {reader.archive}.")
            packages = await asyncio.gather(*(reader.client.indexes.deb(name, urls[name]) for name in names))
            found[key] = answers[reader.token, reader.archive, key] = packages

        with _as_unknown():
            await holdings.read(unread)
            await asyncio.gather(*map(read, unread))
        return {key: packages or [] for key, packages in found.items()}

    async def _urls(self, source: int, names: list[str]) -> dict[str, str]:
        reader = self.reader
        if not (await reader.repository(reader.info)).private:
            answer = await reader.get(f"{reader.archive.path}/+sourcepub/{source}", {"ws.op": "binaryFileUrls"})
            return parsed(lambda urls: {unquote(url.rpartition("/")[2]): url for url in urls}, answer.body)
        # The web site ignores tokens. The API redirects to an address that holds a key to that one file.
        found = await asyncio.gather(*map(self._private_url, names))
        return {name: url for name, url in zip(names, found, strict=True) if url}

    async def _private_url(self, name: str) -> str | None:
        try:
            await self.reader.get(f"{self.reader.archive.path}/+files/{quote(name)}", {})
        except Moved as moved:
            return moved.secret_location
        except Missing:
            pass
        return None


@contextmanager
def _as_unknown() -> Iterator[None]:
    """A PPA beside the destination that is hidden is no reason to fail a promotion for good."""
    try:
        yield
    except Stall as stall:
        raise Unreadable(stall.message) from None


def _file_name(row: BinaryRow) -> str:
    return f"{row.name}_{row.version.split(':', 1)[-1]}_{architecture_of(row)}.deb"
