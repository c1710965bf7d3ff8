"""Observing: what a pass asks Launchpad, and in which order. The answers go into the ledger's cache."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta

from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import Release, ReleaseKey
from ppaflow.api.stage import Trigger
from ppaflow.launchpad.assemble import with_builds, with_first_removal
from ppaflow.launchpad.publication import was_installable, with_arch_all, with_binaries_reread, with_publication
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import ArchiveInfo
from ppaflow.launchpad.session import Denied, Missing
from ppaflow.launchpad.survey import needs_builds
from ppaflow.launchpad.sweep import Swept
from ppaflow.rules.deliveries import Sighting
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.retention import is_below
from ppaflow.rules.status import DELETED
from ppaflow_operator.decider import Decider
from ppaflow_operator.desk import Desk
from ppaflow_operator.look import Look
from ppaflow_operator.sweeper import Sweeper

SETTINGS_LIFETIME = timedelta(minutes=5)
HEAD_START = 0.02
"""Builds that come with the sources are worth this wait; pages of them are not."""


class Observer:
    """For one pass. It lets `decider` start a stage as soon as what that rests on is known."""

    def __init__(self, desk: Desk, pipeline: Pipeline, sweeper: Sweeper, decider: Decider) -> None:
        self._desk = desk
        self._pipeline = pipeline
        self._sweeper = sweeper
        self._decider = decider
        self.fresh: set[ReleaseKey] = set()
        """The releases that have been read in full."""

    async def observe(self, events: Sequence[PackageUploadEvent]) -> tuple[dict[str, Sighting | None], Swept | None]:
        """Reads what these deliveries are about, and whatever else is due."""
        desk, sweeper = self._desk, self._sweeper
        access, agenda = desk.access, desk.agenda
        access.longest_rest = max(sweeper.interval, timedelta(seconds=2))
        # A delivery does not wait for a sweep that can wait for it.
        is_sweep = sweeper.is_due() and (not events or sweeper.is_overdue())
        reader = access.reader(may_share=not (events or agenda.recheck or desk.inbox.packages))
        try:
            swept = await self._sweep(reader) if is_sweep else None
            keys = agenda.recheck | (set() if events and not is_sweep else desk.polls.due(is_sweep))
            look = await self._look(reader, keys, events, swept, agenda.groups)
            agenda.groups.clear()
        except (Denied, Missing):
            # The archive's own entry says why: unknown, private, disabled or deleted.
            await access.info(timedelta(0))
            raise
        if swept or look.has_asked:
            access.answered()
        return look.sightings, swept

    async def recheck(self) -> None:
        """Reads what a decision has asked for."""
        access = self._desk.access
        await self._look(access.reader(), set(self._desk.agenda.recheck))
        access.answered()

    async def _sweep(self, reader: Reader) -> Swept:
        access, memory = self._desk.access, self._desk.memory
        if access.problem or not memory.state.cursor:
            await self._info()
        swept = await self._sweeper.sweep(reader, self._pipeline)
        if swept.marks.removed != memory.bookmarks.marks.removed and self._sweeper.last:
            # Deleting a PPA deletes all that is in it.
            await access.info(timedelta(0))
        return swept

    async def _info(self) -> ArchiveInfo:
        return await self._desk.access.info(min(self._sweeper.interval, SETTINGS_LIFETIME))

    async def _look(
        self,
        reader: Reader,
        keys: Collection[ReleaseKey],
        events: Sequence[PackageUploadEvent] = (),
        swept: Swept | None = None,
        groups: Collection[ReleaseKey] = (),
    ) -> Look:
        """Sources, then builds, then publication."""
        desk = self._desk
        look = Look(reader, desk.ledger, desk.memory, self._pipeline, desk.setup.series)
        gained = await self._gained_binaries(swept)
        releases = await look.begin({*keys, *gained}, events, swept, groups)
        if not look.keys:
            return look
        releases = [self._dated(look, each) if each.source.status == DELETED else each for each in releases]
        if releases and (repository := await reader.repository(self._info)).private:
            releases = [each.but(private_url=repository.url) for each in releases]
        building = asyncio.ensure_future(self._with_builds(look, _with_added_builds(reader, releases, swept), gained))
        try:
            if (
                Trigger.SOURCE_ACCEPTED in self._pipeline.triggers
                and not (await asyncio.wait([building], timeout=HEAD_START))[0]
            ):
                self._take(releases)
                await self._decider.start_early(look.keys, only=Trigger.SOURCE_ACCEPTED)
            releases = await building
        finally:
            building.cancel()
        self._take(releases)
        desk.polls.observed(look.keys)
        desk.agenda.recheck -= look.keys
        await self._decider.start_early(self.fresh | look.keys)
        self._take(await with_publication(look.survey, releases, self._pipeline.selectors, self._info))
        self.fresh |= look.keys
        # That Launchpad has no such release is an answer too.
        desk.inbox.packages.update(key.package for key in look.keys)
        return look

    async def _gained_binaries(self, swept: Swept | None) -> set[ReleaseKey]:
        """The releases onto which binaries were copied that their records do not show."""
        rows = [row for row in (swept.binaries if swept else ()) if not self._pipeline.whole.refusal(*row.key)]
        await self._desk.ledger.load({row.key.package for row in rows})

        def present(key: ReleaseKey) -> list[int]:
            known = self._desk.ledger.release(key)
            return [build.id for build in known.builds if not build.binaries_removed] if known else []

        return {row.key for row in rows if row.build not in present(row.key)}

    def _dated(self, look: Look, deleted: Release) -> Release:
        """Deleting a version that was superseded long ago is no news, even if its record has been pruned."""
        release = with_first_removal(deleted, look.survey.rows_of(deleted.key.package))
        is_pruned = is_below(release.source, self._desk.memory.state.floor) and not self._desk.ledger.release(
            release.key
        )
        return release.but(pruned="Release") if is_pruned else release

    async def _with_builds(self, look: Look, releases: list[Release], gained: Collection[ReleaseKey]) -> list[Release]:
        def is_wanted(release: Release) -> bool:
            # No stage may rest on binaries that have gone meanwhile.
            return release.key in gained or (Trigger.PUBLISHED in self._pipeline.triggers and was_installable(release))

        releases = await with_binaries_reread(look.survey, await look.survey.with_builds(releases), is_wanted)
        return await with_arch_all(look.survey.reader, releases, self._pipeline.selectors, self._info)

    def _take(self, releases: Iterable[Release]) -> None:
        desk = self._desk
        for release in releases:
            desk.ledger.observe(release)
            desk.agenda.unsaved.add(release.key)
            desk.inbox.packages.add(release.key.package)


def _with_added_builds(reader: Reader, releases: list[Release], swept: Swept | None) -> list[Release]:
    """A copy can add builds to a source whose own have all succeeded, and are therefore not read again."""
    rows = defaultdict(list)
    for row in swept.builds if swept else ():
        rows[row.key].append(row)
    return [
        with_builds(each, rows[each.key], reader.archive) if each.key in rows and not needs_builds(each) else each
        for each in releases
    ]
