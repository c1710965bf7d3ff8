"""Deciding: puts the packages that have rung to the rules, and hands the plan to the runner."""

from collections.abc import Collection, Iterable, Sequence

from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import StageRun
from ppaflow.api.stage import Trigger
from ppaflow.rules.facts import Facts
from ppaflow.rules.occurrences import Notice
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.plan import Change, Plan, decide
from ppaflow_operator.desk import Desk
from ppaflow_operator.runner import Runner


class Decider:
    """For one pass. `fresh` are the releases that it has read from Launchpad so far."""

    def __init__(self, desk: Desk, pipeline: Pipeline, runner: Runner, notices: Sequence[Notice]) -> None:
        self._desk = desk
        self._pipeline = pipeline
        self._runner = runner
        self._notices = notices

    async def start_early(self, fresh: Collection[ReleaseKey], only: Trigger | None = None) -> None:
        """While releases are observed in part, it only starts runs. The packages stay, to be decided in full."""
        if packages := self._rung_packages():
            await self._load(packages, fresh)
            facts, plan = self._plan(packages, fresh, only)
            await self._apply(facts, list(filter(_is_safe_early, plan.changes)))

    async def decide(self, fresh: Collection[ReleaseKey]) -> None:
        if not (packages := self._rung_packages()):
            return
        self._desk.inbox.packages.clear()
        ended = await self._load(packages, fresh)
        facts, plan = self._plan(packages, fresh)
        has_conflict = await self._apply(facts, plan.changes)
        agenda = self._desk.agenda
        agenda.recheck |= plan.recheck
        agenda.wake = {package: time for package, time in agenda.wake.items() if package not in packages} | plan.wake
        agenda.timed = {key for key in agenda.timed if key.package not in packages} | plan.timed
        agenda.waiting = [each for each in agenda.waiting if each.key.package not in packages] + plan.waiting
        if not has_conflict:
            waiting = {key.package for key in agenda.recheck}
            await self._runner.close_runs(
                run for run in ended if not (run.status.is_retry and run.spec.package in waiting)
            )

    def wanted_groups(self) -> list[ReleaseKey]:
        """A backfill may name a base version of which nothing is recorded."""
        return [
            ReleaseKey(package, run.spec.version, "")
            for run in self._open_runs(self._desk.inbox.packages)
            if run.spec.requested_by and run.spec.version and not run.spec.series and not run.status.members
            for package in ([run.spec.package] if run.spec.package else self._pipeline.set_packages)
        ]

    def _rung_packages(self) -> set[str | None]:
        """A set or a snapshot is decided together with all of its packages."""
        packages, pipeline = set(self._desk.inbox.packages), self._pipeline
        if any(map(pipeline.is_joint, packages)):
            packages |= {None, *pipeline.set_packages, *filter(pipeline.is_joint, self._desk.ledger.histories)}
        return packages

    async def _load(self, packages: set[str | None], fresh: Collection[ReleaseKey]) -> list[StageRun]:
        """Returns the runs that have ended and whose consequences are still open."""
        agenda = self._desk.agenda
        # A set's runs are stored under None, and share lanes with any package's, also after `per` was edited.
        await self._desk.ledger.load({None, *packages})
        packages.update(key.package for run in self._open_runs(packages & {None}) for key in run.members)
        await self._desk.ledger.load(packages)
        agenda.decided |= packages
        ended = [run for run in self._open_runs(packages) if run.phase.final]
        agenda.recheck |= {key for run in ended if run.status.is_retry for key in run.members if key not in fresh}
        return ended

    def _plan(
        self, packages: set[str | None], fresh: Collection[ReleaseKey], only: Trigger | None = None
    ) -> tuple[Facts, Plan]:
        desk = self._desk
        facts = Facts(
            self._pipeline,
            desk.memory.state,
            desk.setup.series,
            desk.ledger.histories,
            desk.services.clock(),
            fresh,
            self._runner.busy,
            desk.setup.blocked,
        )
        releases = [key for package in packages for key in desk.open_releases(package)]
        return facts, decide(facts, desk.subscription.namespace, packages, releases, self._notices, only)

    async def _apply(self, facts: Facts, changes: Sequence[Change]) -> bool:
        has_conflict = await self._runner.apply(self._desk.subscription, facts, changes)
        self._desk.inbox.unanswered &= not changes
        return has_conflict

    def _open_runs(self, packages: Iterable[str | None]) -> list[StageRun]:
        histories = filter(None, map(self._desk.ledger.histories.get, packages))
        return [run for history in histories for run in history.runs.values() if not run.done]


def _is_safe_early(change: Change) -> bool:
    """A start on a success stands whatever publication shows. A skip, or `Stalled`, might not."""
    return change.start is not None and change.run.spec.trigger is not Trigger.STALLED
