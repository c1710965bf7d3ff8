"""One archive, read with one token."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from operator import itemgetter
from typing import TypeVar, cast

from debian import deb822

from ppaflow.api.base import Json
from ppaflow.api.marks import Counters
from ppaflow.apt.errors import Unreadable
from ppaflow.base.errors import Retry, Stall
from ppaflow.launchpad.client import Client
from ppaflow.launchpad.downloads import download
from ppaflow.launchpad.listing import FULL_PAGE, SMALL_PAGE, Listing, Row
from ppaflow.launchpad.repository import Lookup, Repository
from ppaflow.launchpad.rows import (
    REDACTED,
    ArchiveInfo,
    BinaryRow,
    BuildRow,
    SourceFile,
    SourceRow,
    UploadRow,
    parsed,
    parsed_row,
)
from ppaflow.launchpad.session import ANONYMOUS, Answer, BadRequest, Denied, Missing, Moved, Token
from ppaflow.model.archive import Archive

SUMMARIES_PER_REQUEST = 50
DELETED_SUFFIX = "-deletedppa"
"""Launchpad renames a PPA once it has deleted it."""

T = TypeVar("T")
Info = Callable[[], Awaitable[ArchiveInfo]]


class Reader:
    def __init__(
        self, client: Client, archive: Archive, token: Token = ANONYMOUS, since: float | None = None, lane: str = ""
    ) -> None:
        """Reads may be shared with equal ones made after the monotonic time `since`.

        Each `lane` of an archive backs off apart, so that a listing that keeps failing pauses no other read.
        """
        self.client = client
        self.archive = archive
        self.token = token
        self.since = since
        self._lane = f"{archive} {lane}".rstrip()

    async def get(self, path: str, arguments: Mapping[str, object], since: float | None = None) -> Answer:
        since = None if self.since is None else max(self.since, since or 0)
        return await self.client.get(self.token, self._lane, path, arguments, since)

    async def post(self, path: str, operation: str, **arguments: object) -> Answer:
        return await self.client.post(self.token, self._lane, path, operation, **arguments)

    async def load(self, path: str) -> Json | None:
        try:
            entry: Json = (await self.get(path, {})).body
        except Missing:
            return None
        return entry

    def listing(
        self, path: str, operation: str | None, parse: Callable[[Json], Row], size: int, filters: Mapping[str, object]
    ) -> Listing[Row]:
        """`size` is that of the first page. Later ones are full."""
        return Listing(partial(self.get, path), {"ws.op": operation, **filters} if operation else filters, parse, size)

    async def info(self) -> ArchiveInfo:
        """Raises Stall with the cause if the archive cannot be followed."""
        entry = await self.load(self.archive.path)
        if entry is not None:
            return parsed(self._parse_info, entry)
        if await self.load(self.archive.path + DELETED_SUFFIX):
            raise Stall("ArchiveDeleted", f"{self.archive} has been deleted.")
        hidden = "credentials are needed" if self.token is ANONYMOUS else "the credentials may not see it"
        causes = f"It may also have been deleted, or belong to a private team, in which case {hidden}."
        raise Stall("ArchiveNotFound", f"Launchpad has no {self.archive}. Check the owner and the name. {causes}")

    async def remembered(self, what: str, read: Callable[[], Awaitable[T]]) -> T:
        """For a few minutes. For answers that seldom change, and that every run would ask for."""
        answers, key = self.client.answers, (self.token, what)
        if (answer := answers.get(key)) is None:
            answer = answers[key] = await read()
        return cast(T, answer)

    async def remembered_info(self) -> ArchiveInfo:
        return await self.remembered(self.archive.path, self.info)

    async def dependencies(self) -> list[Archive]:
        """The PPAs that it names as dependencies. A row for Ubuntu itself only widens what its builds may use."""
        path = f"{self.archive.path}/dependencies"
        links = await self.remembered(path, self.listing(path, None, itemgetter("dependency_link"), FULL_PAGE, {}).all)
        return [Archive.parse("/~" + link.rpartition("/~")[2]) for link in links if link and "/~" in link]

    async def signing_key(self, info: ArchiveInfo) -> str:
        """Armoured. Launchpad asks its keyserver each time, which may not have a new key yet."""

        async def read() -> str:
            with suppress(Missing):
                key = (await self.get(self.archive.path, {"ws.op": "getSigningKeyData"})).body
                if isinstance(key, str) and "BEGIN PGP PUBLIC KEY BLOCK" in key:
                    return key
            raise Retry("NoSigningKey", f"Launchpad cannot give the signing key of {self.archive} yet.")

        return await self.remembered(f"{self.archive.path} key {info.signing_key}", read)

    async def repository(self, info: Info) -> Repository:
        """Launchpad lets no PPA that has had a source change between public and private."""
        apt, key, now = self.client.apt, (self.token, self.archive), self.client.clock()
        if self.token is ANONYMOUS:
            return apt.public(self.archive)
        known = apt.lookups.get(key)
        if known and not known.is_due(now):
            return known.repository
        is_private = (known and known.repository.private) or (await info()).private
        found = await self._subscription() if is_private else apt.public(self.archive)
        apt.lookups[key] = Lookup(found, now, known.failing_since if known else None)
        if found.is_locked:
            self.note_repository(works=False)
        return found

    def note_repository(self, works: bool) -> None:
        if known := self.client.apt.lookups.get((self.token, self.archive)):
            known.failing_since = None if works else known.failing_since or self.client.clock()

    async def _subscription(self) -> Repository:
        """This reads a subscription that the PPA's owner has given. It makes none."""
        try:
            person = await self._person()
            link = self.client.root + self.archive.path
            answer = await self.post(f"/~{person}", "getArchiveSubscriptionURL", archive=link)
        except (Denied, Missing, BadRequest):
            return Repository.unsubscribed(self.archive)
        return parsed(Repository.subscribed, answer.body)

    async def _person(self) -> str:
        """Whose token it is. Launchpad answers with a redirect to that person."""
        try:
            return parsed(lambda entry: str(entry["name"]), (await self.get("/people/+me", {})).body)
        except Moved as moved:
            return moved.location.rpartition("~")[2]

    def _parse_info(self, entry: Json) -> ArchiveInfo:
        if entry.get("status") in ("Deleting", "Deleted"):
            raise Stall("ArchiveDeleted", f"{self.archive} has been deleted.")
        if REDACTED in (entry.get("publish"), entry.get("status"), entry.get("description")):
            if entry["private"] is False:
                raise Stall("ArchiveDisabled", f"{self.archive} is disabled or deleted, so Launchpad hides it.")
            given = "Give credentials that may read it." if self.token is ANONYMOUS else "The token may not read it."
            raise Stall("ArchiveRedacted", f"{self.archive} is private, and Launchpad redacts it. {given}")
        return ArchiveInfo(entry["private"], entry["publish"], entry.get("signing_key_fingerprint"))

    def sources(self, size: int = FULL_PAGE, **filters: object) -> Listing[SourceRow]:
        listing = self.listing(self.archive.path, "getPublishedSources", SourceRow.parse, size, filters)
        return listing.about(str(filters["source_name"])) if filters.get("exact_match") else listing

    def versions(self, package: str) -> Listing[SourceRow]:
        """One package's publications, by falling version."""
        return self.sources(SMALL_PAGE, source_name=package, exact_match=True)

    def builds(self, size: int = FULL_PAGE, **filters: object) -> Listing[BuildRow]:
        return self.listing(self.archive.path, "getBuildRecords", BuildRow.parse, size, filters)

    def binaries(self, **filters: object) -> Listing[BinaryRow]:
        return self.listing(self.archive.path, "getPublishedBinaries", BinaryRow.parse, FULL_PAGE, filters)

    def uploads(self, series: str) -> Listing[UploadRow]:
        filters = {"archive": self.client.root + self.archive.path}
        return self.listing(f"/ubuntu/{series}", "getPackageUploads", UploadRow.parse, FULL_PAGE, filters)

    async def count_sources(self, **filters: object) -> tuple[int, datetime]:
        """With Launchpad's clock."""
        return await self._count("getPublishedSources", filters)

    async def count_binaries(self, **filters: object) -> int:
        return (await self._count("getPublishedBinaries", filters))[0]

    async def count_builds(self, **filters: object) -> int:
        return (await self._count("getBuildRecords", filters))[0]

    async def _count(self, operation: str, filters: Mapping[str, object]) -> tuple[int, datetime]:
        answer = await self.get(self.archive.path, {"ws.op": operation, "ws.show": "total_size", **filters})
        return parsed(int, answer.body), answer.date

    async def counters(self) -> Counters:
        return parsed(Counters.parse, (await self.get(self.archive.path, {"ws.op": "getBuildCounters"})).body)

    async def build_summaries(self, source_ids: Sequence[int]) -> dict[int, str]:
        """Such as BUILDING and FULLYBUILT_PENDING. FULLYBUILT only says that nothing is under way."""
        found: dict[int, str] = {}
        for start in range(0, len(source_ids), SUMMARIES_PER_REQUEST):
            some = source_ids[start : start + SUMMARIES_PER_REQUEST]
            answer = await self.get(self.archive.path, {"ws.op": "getBuildSummariesForSourceIds", "source_ids": some})
            found |= parsed(lambda body: {int(key): each["status"] for key, each in body.items()}, answer.body)
        return found

    async def build(self, build_id: int) -> BuildRow | None:
        entry = await self.load(self.build_path(build_id))
        return parsed_row(BuildRow.parse, entry) if entry else None

    async def upload(self, path: str) -> UploadRow | None:
        try:
            entry = await self.load(path)
        except Denied:
            # It is some private archive's, and must not hold up this one.
            return None
        return parsed_row(UploadRow.parse, entry) if entry else None

    def build_path(self, build_id: int) -> str:
        return f"{self.archive.path}/+build/{build_id}"

    async def builds_of(self, source_id: int, package: str | None = None) -> list[BuildRow]:
        path = self._source(source_id)
        return await self.listing(path, "getBuilds", BuildRow.parse, FULL_PAGE, {}).about(package).all()

    async def binaries_of(self, source_id: int, package: str | None = None) -> list[BinaryRow]:
        filters = {"active_binaries_only": False}
        path = self._source(source_id)
        return (
            await self.listing(path, "getPublishedBinaries", BinaryRow.parse, FULL_PAGE, filters).about(package).all()
        )

    async def source_files(self, source_id: int) -> list[SourceFile]:
        answer = await self.get(self._source(source_id), {"ws.op": "sourceFileUrls", "include_meta": True})
        return parsed(lambda files: [SourceFile.parse(each) for each in files], answer.body)

    async def makes_arch_all(self, source_id: int, pool: Repository | None = None) -> set[str] | None:
        """Where its .dsc lets Architecture: all packages be built: nowhere if it has none. None if it is unreadable."""
        for file in await self.source_files(source_id):
            if file.name.endswith(".dsc"):
                try:
                    if pool:
                        fetched = await self.client.apt.pooled(self.archive, pool, file.name)
                    else:
                        fetched = await download(self.client.http, file.url, file.name)
                    dsc = deb822.Dsc(fetched.content.decode(errors="replace") if fetched else "")
                    named = dsc.get("Build-Indep-Architecture", "any") if "all" in dsc["Architecture"].split() else ""
                except (Unreadable, KeyError, ValueError):
                    return None
                return {each.rpartition("-")[2] for each in named.split()}
        return None

    def _source(self, source_id: int) -> str:
        return f"{self.archive.path}/+sourcepub/{source_id}"
