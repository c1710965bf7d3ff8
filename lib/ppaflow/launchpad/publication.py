"""Whether built releases are installable: their binaries in the API, then in the apt index."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from datetime import timedelta

from ppaflow.api.release import Build, Obstacle, Release, ReleaseKey
from ppaflow.launchpad.apt import Listed, NoIndex, Suite
from ppaflow.launchpad.assemble import current, with_binaries
from ppaflow.launchpad.downloads import Unreadable
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import ArchiveInfo, BinaryRow
from ppaflow.launchpad.survey import Survey
from ppaflow.rules.pipeline import Selector
from ppaflow.rules.progress import UNCONFIRMED, awaits_publication, having
from ppaflow.rules.status import ACTIVE, PENDING, PUBLISHED, REMOVED, Outcome

PRIVATE_WAIT = timedelta(minutes=5)

Info = Callable[[], Awaitable[ArchiveInfo]]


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
    releases = await survey.with_builds(await survey.releases(keys, known))
    releases = await with_arch_all(reader, releases, selectors)
    return {each.key: each for each in await with_publication(survey, releases, info or reader.info)}


async def with_arch_all(reader: Reader, releases: Sequence[Release], selectors: Sequence[Selector]) -> list[Release]:
    """Reads the .dsc of a release that would otherwise wait for an excluded build, just in case it makes `all`."""

    def is_in_doubt(release: Release) -> bool:
        builder = release.arch_all_builder
        if not builder or release.dsc_read or release.source.status not in ACTIVE:
            return False
        if any("all" in binary.architectures for binary in release.binaries):
            return False
        return any(not each.refusal(*release.key) and not each.requires(release.key, builder) for each in selectors)

    async def settle(release: Release) -> Release:
        makes_all = await reader.makes_arch_all(release.source.id)
        if makes_all is None:
            return release
        return release.but(dsc_read=True, arch_all_builder=release.arch_all_builder if makes_all else None)

    settled = {each.key: each for each in await asyncio.gather(*map(settle, filter(is_in_doubt, releases)))}
    return [settled.get(each.key, each) for each in releases]


def was_installable(release: Release) -> bool:
    return release.source.status in ACTIVE and any(build.installable for build in release.builds)


async def with_remaining_binaries(survey: Survey, releases: Sequence[Release]) -> list[Release]:
    """Reads again the binaries of releases that were installable, before a stage rests on that."""
    rows = await survey.binaries(list(filter(was_installable, releases)))
    return [with_binaries(each, rows[each.key]) if each.key in rows else each for each in releases]


async def with_publication(survey: Survey, releases: Sequence[Release], info: Info) -> list[Release]:
    # A superseded release that a person approves still goes, so it matters whether it had been published.
    due = [each for each in releases if awaits_publication(each, superseded_too=True)]
    rows = await survey.binaries(due)
    index = _Index(survey.reader, info)

    async def confirm(release: Release) -> Release:
        if release.key in rows:
            release = await index.confirm(with_binaries(release, rows[release.key]), rows[release.key])
        elif release.obstacle and release.obstacle.reason != UNCONFIRMED:
            release = release.but(obstacle=None)
        succeeded = having(Outcome.SUCCEEDED, release.builds)
        unpublished = release.source.status == PENDING or not all(build.published_at for build in succeeded)
        if release.source.status in ACTIVE and succeeded and unpublished and not release.obstacle:
            return release.but(obstacle=_publisher_obstacle(await index.info()))
        return release

    return [await confirm(each) for each in releases]


def _publisher_obstacle(info: ArchiveInfo) -> Obstacle | None:
    if not info.publishes:
        return Obstacle(reason="PublishingDisabled", message="Publishing is switched off in the PPA's settings.")
    if not info.has_signing_key:
        return Obstacle(reason="NoSigningKey", message="Launchpad has not made the PPA's signing key yet.")
    return None


class _Index:
    """Asks for each file, and for the archive's settings, once."""

    def __init__(self, reader: Reader, info: Info) -> None:
        self._reader = reader
        self._read_info = info
        self._info: ArchiveInfo | None = None
        self._suites: dict[str, asyncio.Task[Suite]] = {}
        self._listed: dict[tuple[str, str], asyncio.Task[Listed]] = {}

    async def info(self) -> ArchiveInfo:
        self._info = self._info or await self._read_info()
        return self._info

    async def confirm(self, release: Release, rows: Sequence[BinaryRow]) -> Release:
        by_build = current(rows)
        obstacle = None
        builds = []
        for build in release.builds:
            if build.published_at and not build.installable:
                build, found = await self._confirm(release.key.series, build, by_build[build.id])
                obstacle = obstacle or found
            builds.append(build)
        unknown = {row.status for row in rows} - ACTIVE - REMOVED
        if unknown:
            obstacle = Obstacle(reason="UnknownStatus", message=f"A binary has the unknown status {min(unknown)}.")
        return release.but(builds=tuple(builds), obstacle=obstacle)

    async def _confirm(self, series: str, build: Build, rows: Sequence[BinaryRow]) -> tuple[Build, Obstacle | None]:
        # An Architecture: all package has a row for every architecture, and one index is proof enough.
        rows = [row for row in rows if row.status == PUBLISHED and not row.unindexed]
        places = {row.name: row for row in sorted(rows, key=lambda row: row.architecture == build.architecture)}
        try:
            for row in places.values():
                if (row.name, row.version) not in await self._listing(series, row.architecture):
                    return build, None
        except Unreadable as error:
            if (await self.info()).private:
                waited = bool(build.published_at and self._reader.client.clock() >= build.published_at + PRIVATE_WAIT)
                message = "A private PPA's apt index cannot be read, so five minutes after publication stand in for it."
                return build.but(installable=waited or None), Obstacle(reason=UNCONFIRMED, message=message)
            return build, None if isinstance(error, NoIndex) else Obstacle(reason=error.reason, message=error.message)
        return build.but(installable=True), None

    async def _listing(self, series: str, architecture: str) -> Listed:
        apt = self._reader.client.apt
        if series not in self._suites:
            self._suites[series] = asyncio.create_task(apt.suite(self._reader.archive, series))
        suite = await self._suites[series]
        if (series, architecture) not in self._listed:
            self._listed[series, architecture] = asyncio.create_task(apt.listed(suite, architecture))
        return await self._listed[series, architecture]
