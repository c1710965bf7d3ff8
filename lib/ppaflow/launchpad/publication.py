"""Whether built releases are published: their binaries in the API, then in the apt index."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from ppaflow.api.release import Build, Obstacle, Release, ReleaseKey
from ppaflow.apt.errors import Unreadable
from ppaflow.launchpad import arch_all
from ppaflow.launchpad.apt import Listed, NoIndex, Suite
from ppaflow.launchpad.assemble import current, with_binaries
from ppaflow.launchpad.reader import Info, Reader
from ppaflow.launchpad.rows import ArchiveInfo, BinaryRow
from ppaflow.launchpad.survey import Survey
from ppaflow.model.states import ACTIVE, PENDING, PUBLISHED, REMOVED, Outcome
from ppaflow.rules.pipeline import Selector
from ppaflow.rules.progress import awaits_publication, having, served_architecture

T = TypeVar("T")
Choice = Callable[[Release], bool]

NO_SUBSCRIPTION = (
    "The PPA is private, and the token's user has no subscription to it, which is needed to read its apt index. "
    'The owner gives one, also to themselves, under "Manage access" on the PPA\'s page.'
)


async def observe(
    reader: Reader,
    keys: Collection[ReleaseKey],
    known: Mapping[ReleaseKey, Release],
    selectors: Sequence[Selector] = (),
    info: Info | None = None,
    survey: Survey | None = None,
) -> dict[ReleaseKey, Release]:
    """All that Launchpad shows of those of `keys` that exist. What `known` shows as final is not read again."""
    survey = survey or Survey(reader, {key.package for key in keys})
    info = once(info or reader.info)
    sources = await survey.releases(keys, known)
    releases = await with_built(survey, sources, selectors, info, lambda r: r.key not in known and may_have_gained(r))
    return {each.key: each for each in await with_publication(survey, releases, selectors, info)}


def may_have_gained(release: Release) -> bool:
    """Binaries that were built elsewhere may since have been copied onto it."""
    return release.source.status == PUBLISHED and bool(having(Outcome.FAILED, release.builds))


def once(read: Callable[..., Awaitable[T]]) -> Callable[..., Awaitable[T]]:
    """Calls with the same arguments share one answer, or one error."""
    return functools.cache(lambda *arguments: asyncio.ensure_future(read(*arguments)))


def _updated(releases: Sequence[Release], newer: Iterable[Release]) -> list[Release]:
    return list({each.key: each for each in (*releases, *newer)}.values())


async def with_built(
    survey: Survey, releases: Sequence[Release], selectors: Sequence[Selector], info: Info, is_stale: Choice
) -> list[Release]:
    """With their builds, the binaries of any that `is_stale`, and the Architecture: all builder where it matters."""
    releases = await _reread(survey, await survey.with_builds(releases), is_stale)
    held = (each for each in releases if arch_all.holds_back(each, selectors))
    return _updated(releases, await arch_all.settled(survey.reader, held, info))


async def _reread(survey: Survey, releases: Sequence[Release], is_wanted: Choice) -> list[Release]:
    """Binaries can come and go after their source has finished."""
    rows = await survey.binaries(list(filter(is_wanted, releases)))
    return [with_binaries(each, rows[each.key]) if each.key in rows else each for each in releases]


async def with_publication(
    survey: Survey, releases: Sequence[Release], selectors: Sequence[Selector], info: Info
) -> list[Release]:
    # A superseded release that a person approves still goes, so it matters whether it had been published.
    due = [each for each in releases if awaits_publication(each, superseded_too=True)]
    rows = await survey.binaries(due)
    info = once(info)
    index = _Index(survey.reader, selectors, info)

    async def confirm(release: Release) -> Release:
        if release.key in rows:
            release = await index.confirm(with_binaries(release, rows[release.key]), rows[release.key])
        elif release.obstacle:
            release = release.but(obstacle=None)
        awaited = [build for build in having(Outcome.SUCCEEDED, release.builds) if not build.binaries_removed]
        unpublished = release.source.status == PENDING or not all(build.published_at for build in awaited)
        if release.source.status in ACTIVE and awaited and unpublished and not release.obstacle:
            return release.but(obstacle=_publisher_obstacle(await info()))
        return release

    releases = await asyncio.gather(*map(confirm, releases))
    partial = (each for each in releases if arch_all.may_be_missing(each, selectors))
    settled = await arch_all.settled(survey.reader, partial, info)
    return _updated(releases, await _reread(survey, settled, lambda each: bool(each.arch_all_builder)))


def _publisher_obstacle(info: ArchiveInfo) -> Obstacle | None:
    if not info.publishes:
        return Obstacle(reason="PublishingDisabled", message="Publishing is switched off in the PPA's settings.")
    if not info.has_signing_key:
        return Obstacle(reason="NoSigningKey", message="Launchpad has not made the PPA's signing key yet.")
    return None


class _Index:
    """Asks for each file once."""

    def __init__(self, reader: Reader, selectors: Sequence[Selector], info: Info) -> None:
        self._reader = reader
        self._selectors = selectors
        self._suite = once(lambda series: read_suite(reader, series, info))
        self._listing = once(self._read_listing)

    async def confirm(self, release: Release, rows: Sequence[BinaryRow]) -> Release:
        by_build = current(rows)
        due = [build for build in release.builds if build.published_at and not build.installable]
        found = await asyncio.gather(*(self._confirm(release, build, by_build[build.id]) for build in due))
        confirmed = {build.id: build for build, _ in found}
        builds = [confirmed.get(build.id, build) for build in release.builds]
        obstacle = next((each for _, each in found if each), None)
        unknown = {row.status for row in rows} - ACTIVE - REMOVED
        if unknown:
            obstacle = Obstacle(reason="UnknownStatus", message=f"A binary has the unknown status {min(unknown)}.")
        return release.but(builds=tuple(builds), obstacle=obstacle)

    async def _confirm(
        self, release: Release, build: Build, rows: Sequence[BinaryRow]
    ) -> tuple[Build, Obstacle | None]:
        # An Architecture: all package has a row for every architecture. Only the indexes that a stage uses count.
        used = {each.architecture for each in release.builds}
        used |= {served_architecture(release.key, each, build.architecture) for each in self._selectors}
        rows = [row for row in rows if row.status == PUBLISHED and not row.unindexed]
        placed = {row.name for row in rows if row.architecture in used}
        rows = [row for row in rows if row.architecture in used or row.name not in placed]
        listings = {row.architecture: self._listing(release.key.series, row.architecture) for row in rows}
        await asyncio.gather(*listings.values(), return_exceptions=True)
        try:
            for row in rows:
                if (row.name, row.version) not in await listings[row.architecture]:
                    return build, None
        except Unreadable as error:
            return build, None if isinstance(error, NoIndex) else Obstacle(reason=error.reason, message=error.message)
        return build.but(installable=True), None

    async def _read_listing(self, series: str, architecture: str) -> Listed:
        return await self._reader.client.apt.listed(await self._suite(series), architecture)


async def read_suite(reader: Reader, series: str, info: Info, is_retry: bool = False) -> Suite:
    repository = await reader.repository(info)
    if repository.is_locked:
        raise Unreadable(NO_SUBSCRIPTION)
    try:
        suite = await reader.client.apt.suite(reader.archive, series, repository)
    except Unreadable as error:
        # The password was renewed or withdrawn, or another PPA has taken the name.
        if error.status in (401, 403) or (error.status == 404 and not repository.private):
            reader.note_repository(works=False)
            if not is_retry and await reader.repository(info) != repository:
                return await read_suite(reader, series, info, is_retry=True)
        raise
    reader.note_repository(works=True)
    return suite
