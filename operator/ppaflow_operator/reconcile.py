"""One pass: observe, decide, apply. Runs are stored first, then releases, then events, then the cursor,
so that a crash at any point leaves something that leads back to the unfinished work."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from itertools import islice
from typing import TYPE_CHECKING

from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import Release, ReleaseKey
from ppaflow.api.run import StageRun
from ppaflow.api.stage import Trigger
from ppaflow.kube import Conflict
from ppaflow.launchpad.publication import with_arch_all, with_publication, with_remaining_binaries
from ppaflow.launchpad.rows import ArchiveInfo
from ppaflow.launchpad.session import Denied, Missing
from ppaflow.launchpad.sweep import Swept
from ppaflow.rules.deliveries import after_asking, without_asking
from ppaflow.rules.facts import Facts
from ppaflow.rules.occurrences import Notice
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.plan import Change, decide
from ppaflow_operator.observe import Look

if TYPE_CHECKING:
    from ppaflow_operator.follower import Follower

MAX_ROUNDS = 250
"""Each round settles at least one stage, and a subscription has a hundred at most."""
SETTINGS_LIFETIME = timedelta(minutes=5)
HEAD_START = 0.02
"""Builds that come with the sources are worth this wait; pages of them are not."""
BATCH = 64
LONGEST_PAUSE = timedelta(seconds=15)


class Pass:
    def __init__(self, follower: "Follower", pipeline: Pipeline) -> None:
        self.follower = follower
        self.pipeline = pipeline
        self.inbox, self.ledger, self.access = follower.inbox, follower.ledger, follower.access
        self.agenda, self.clock = follower.agenda, follower.services.clock
        self.fresh: set[ReleaseKey] = set()
        self.notices: list[Notice] = []

    async def run(self) -> None:
        agenda = self.agenda
        try:
            with self.follower.services.announcer.giving_way():
                swept = await self._start_what_is_due()
                await self._store(may_pause=swept is None)
        except BaseException:
            self.inbox.packages |= agenda.decided
            agenda.decided.clear()
            agenda.statuses.clear()
            raise
        if swept:
            await self.follower.sweeper.finish(swept)

    async def _start_what_is_due(self) -> Swept | None:
        agenda, inbox = self.agenda, self.inbox
        events = [event for event in inbox.events.values() if event.name not in agenda.statuses]
        statuses = {event.name: status for event in events if (status := without_asking(event, self.pipeline))}
        self.notices = await self.follower.audit.notices(self.access, [e for e in events if e.name in statuses])
        inbox.packages.update(notice.package for notice in self.notices)
        inbox.packages.update(package for package, time in agenda.wake.items() if time <= self.clock())
        inbox.packages.update(key.package for key in agenda.recheck)
        inbox.packages.update({key.package for key in agenda.unsaved} - agenda.decided)
        agenda.groups.update(self._wanted_groups())
        swept = None
        if not self.access.is_resting:
            with self.access.watching():
                asked = [event for event in events if event.name not in statuses]
                look, swept = await self._observe(asked)
                statuses |= {e.name: after_asking(e, self.pipeline, look.sightings[e.name]) for e in asked}
        await self._settle()
        agenda.statuses |= statuses
        inbox.unanswered &= bool(inbox.events.keys() - agenda.statuses.keys())
        return swept

    async def _observe(self, events: Sequence[PackageUploadEvent]) -> tuple[Look, Swept | None]:
        sweeper, recorder = self.follower.sweeper, self.follower.recorder
        self.access.longest_rest = max(sweeper.interval, timedelta(seconds=2))
        # A delivery does not wait for a sweep that can wait for it.
        is_sweep = sweeper.is_due() and (not events or sweeper.is_overdue())
        reader = self.access.reader(may_share=not (events or self.agenda.recheck or self.inbox.packages))
        look = Look(reader, self.ledger, self.follower.memory, self.pipeline, self.follower.setup.series)
        try:
            swept = None
            if is_sweep:
                if self.access.problem or not self.follower.memory.state.cursor:
                    await self._info()
                swept = await sweeper.sweep(reader, self.pipeline)
                if swept.marks.removed != self.follower.memory.bookmarks.marks.removed and sweeper.last:
                    # Deleting a PPA deletes all that is in it.
                    await self.access.info(timedelta(0))
            keys = self.agenda.recheck | (set() if events and not is_sweep else recorder.due_polls(is_sweep))
            await self._look(look, keys, events, swept, self.agenda.groups)
            self.agenda.groups.clear()
        except (Denied, Missing):
            # The archive's own entry says why: unknown, private, disabled or deleted.
            await self.access.info(timedelta(0))
            raise
        if swept or look.has_asked:
            self.access.answered()
        return look, swept

    async def _info(self) -> ArchiveInfo:
        return await self.access.info(min(self.follower.sweeper.interval, SETTINGS_LIFETIME))

    async def _look(
        self,
        look: Look,
        keys: Collection[ReleaseKey],
        events: Sequence[PackageUploadEvent] = (),
        swept: Swept | None = None,
        groups: Collection[ReleaseKey] = (),
    ) -> None:
        """Sources, then builds, then publication. A stage starts as soon as what it rests on is known."""
        releases = await look.begin(keys, events, swept, groups)
        if not look.keys:
            return
        building = asyncio.ensure_future(self._with_builds(look, releases))
        try:
            if (
                Trigger.SOURCE_ACCEPTED in self.pipeline.triggers
                and not (await asyncio.wait([building], timeout=HEAD_START))[0]
            ):
                self._take(releases)
                await self._act(look.keys, is_partial=True, only=Trigger.SOURCE_ACCEPTED)
            releases = await building
        finally:
            building.cancel()
        self._take(releases)
        self.follower.recorder.observed(look.keys)
        self.agenda.recheck -= look.keys
        await self._act(self.fresh | look.keys, is_partial=True)
        self._take(await with_publication(look.survey, releases, self._info))
        self.fresh |= look.keys
        # That Launchpad has no such release is an answer too.
        self.inbox.packages.update(key.package for key in look.keys)

    async def _with_builds(self, look: Look, releases: list[Release]) -> list[Release]:
        releases = await look.survey.with_builds(releases)
        if Trigger.PUBLISHED in self.pipeline.triggers:
            releases = await with_remaining_binaries(look.survey, releases)
        return await with_arch_all(look.survey.reader, releases, self.pipeline.selectors)

    def _take(self, releases: Iterable[Release]) -> None:
        for release in releases:
            self.ledger.observe(release)
            self.agenda.unsaved.add(release.key)
            self.inbox.packages.add(release.key.package)

    def _wanted_groups(self) -> list[ReleaseKey]:
        """A backfill may name a base version of which nothing is recorded."""
        return [
            ReleaseKey(package, run.spec.version, "")
            for run in self._open_runs(self.inbox.packages)
            if run.spec.requested_by and run.spec.version and not run.spec.series and not run.status.members
            for package in ([run.spec.package] if run.spec.package else self.pipeline.set_packages)
        ]

    def _open_runs(self, packages: Iterable[str | None]) -> list[StageRun]:
        histories = filter(None, map(self.ledger.histories.get, packages))
        return [run for history in histories for run in history.runs.values() if not run.done]

    async def _settle(self) -> None:
        """Decides and applies, and asks Launchpad whatever the decision wants to know, until nothing changes."""
        for _ in range(MAX_ROUNDS):
            await self._act(self.fresh)
            if self.agenda.recheck and not self.access.is_resting:
                follower = self.follower
                with self.access.watching():
                    look = Look(
                        self.access.reader(), self.ledger, follower.memory, self.pipeline, follower.setup.series
                    )
                    await self._look(look, set(self.agenda.recheck))
                    self.access.answered()
            elif not self.inbox.packages:
                return
        raise Conflict("Unsettled", "The runs kept changing.")

    async def _act(self, fresh: Collection[ReleaseKey], is_partial: bool = False, only: Trigger | None = None) -> None:
        """While releases are observed in part, it only starts runs, and the packages stay to be decided in full."""
        follower, agenda, pipeline = self.follower, self.agenda, self.pipeline
        packages = set(self.inbox.packages)
        if not packages:
            return
        if not is_partial:
            self.inbox.packages.clear()
        if pipeline.set_packages and packages & {None, *pipeline.set_packages}:
            packages |= {None, *pipeline.set_packages}
        agenda.decided |= packages
        await self.ledger.load(packages)
        follow_ups = [run for run in self._open_runs(packages) if run.phase.final]
        retried = {key for run in follow_ups if run.status.build for key in run.members}
        agenda.recheck |= retried - set(fresh)
        facts = Facts(
            pipeline,
            follower.memory.state,
            follower.setup.series,
            self.ledger.histories,
            self.clock(),
            fresh,
            follower.runner.busy,
            follower.setup.blocked,
        )
        releases = [key for package in packages for key in self._candidates(package)]
        plan = decide(facts, self.ledger.records.namespace, packages, releases, self.notices, only)
        changes = [change for change in plan.changes if not is_partial or self._is_safe_early(change)]
        has_conflict = await follower.runner.apply(follower.subscription, facts, changes)
        self.inbox.unanswered &= not changes
        if is_partial:
            return
        agenda.recheck |= plan.recheck
        agenda.wake = {package: time for package, time in agenda.wake.items() if package not in packages} | plan.wake
        agenda.timed = {key for key in agenda.timed if key.package not in packages} | plan.timed
        if not has_conflict:
            waiting = {key.package for key in agenda.recheck}
            await follower.runner.close_runs(
                run for run in follow_ups if not (run.status.build and run.spec.package in waiting)
            )

    def _is_safe_early(self, change: Change) -> bool:
        """A start on a success stands whatever publication shows. A skip, or `Stalled`, might not."""
        return change.start is not None and change.run.spec.trigger is not Trigger.STALLED

    def _candidates(self, package: str | None) -> list[ReleaseKey]:
        stored, unsaved = self.ledger.stored, self.agenda.unsaved
        keys = self.ledger.histories[package].releases
        return [key for key in keys if key in unsaved or key not in stored or not stored[key].done]

    async def _store(self, may_pause: bool) -> None:
        """Records can wait a little for whatever would start a stage."""
        agenda, inbox, recorder = self.agenda, self.inbox, self.follower.recorder
        agenda.behind_since = agenda.behind_since or self.clock()
        may_pause &= abs(self.clock() - agenda.behind_since) < LONGEST_PAUSE
        # A release that a run may still rest on stays open, so that a restart comes back to it.
        waiting = {key.package for key in agenda.recheck} & agenda.decided
        held = agenda.timed | {key for package in waiting for key in self._candidates(package)}
        while agenda.decided or agenda.statuses:
            has_deliveries = len(inbox.events) > len(agenda.statuses) and not self.access.is_resting
            if may_pause and (has_deliveries or inbox.has_ended_jobs()):
                return
            if packages := set(islice(agenda.decided, BATCH)):
                await self.ledger.load(packages)
                await recorder.save_releases(self.pipeline, packages, agenda.unsaved, held)
                agenda.decided -= packages
                agenda.unsaved = {key for key in agenda.unsaved if key.package not in packages}
            else:
                names = list(islice(agenda.statuses, BATCH))
                await recorder.save_events(inbox, {name: agenda.statuses.pop(name) for name in names})
        agenda.behind_since = None
