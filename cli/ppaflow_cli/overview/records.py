"""One subscription's releases and runs, as the cluster has them."""

import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property

from ppaflow.api.base import Json
from ppaflow.api.reasons import Reason
from ppaflow.api.release import PackageRelease, ReleaseKey
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.base.clock import utc_now
from ppaflow.base.errors import Stall
from ppaflow.base.grouping import grouped
from ppaflow.model.series import SeriesTable
from ppaflow.model.states import ACTIVE
from ppaflow.model.versions import by_version
from ppaflow.rules.attention import State, stands, subjects, telling
from ppaflow.rules.calendar import BadFreeze, Calendar
from ppaflow.rules.explain import Decision
from ppaflow.rules.facts import queued
from ppaflow.rules.match import mismatch
from ppaflow.rules.schemes import Scheme
from ppaflow.store.records import R, parse
from ppaflow_cli.cluster.access import Followed


class Overview:
    """It takes every active release, and all records of each package that it is asked about."""

    def __init__(self, followed: Followed, releases: Iterable[Json], runs: Iterable[Json], series: SeriesTable) -> None:
        self.followed = followed
        self.scheme = Scheme(series, followed.spec.series_suffix)
        self.unreadable: list[str] = []
        self.releases = {each.key: each for each in self._parsed(PackageRelease, releases)}
        self.all_runs = sorted(self._parsed(StageRun, runs), key=lambda run: (queued(run), run.name))
        """Oldest first."""

    def _parsed(self, kind: type[R], bodies: Iterable[Json]) -> list[R]:
        records = [parse(kind, body) for body in bodies if self.followed.records.is_ours(body)]
        self.unreadable += [each.message for each in records if isinstance(each, Stall)]
        return [each for each in records if isinstance(each, kind)]

    @cached_property
    def runs(self) -> list[StageRun]:
        """Those that say how things are: a rerun stands in for the run before it."""
        last = {run.key: run for run in self.all_runs if run.counts}
        return [run for run in last.values() if run.status.reason != Reason.REPLACED]

    @cached_property
    def active(self) -> list[PackageRelease]:
        """What the PPA has. A release that `match` has come to leave out is no longer kept up to date."""
        match = [self.followed.spec.match] if self.followed.spec.match else []
        active = (each for each in self.releases.values() if each.status.source.status in ACTIVE)
        return [each for each in active if not mismatch(match, each.spec.package, each.spec.version)]

    @cached_property
    def current(self) -> set[ReleaseKey]:
        """The highest active version of each package in each series."""
        places = grouped((each.key for each in self.active), lambda key: (key.package, key.series))
        return {max(keys, key=lambda key: by_version(key.version)) for keys in places.values()}

    @cached_property
    def standing(self) -> dict[str, StageRun]:
        """By name: the open runs, and the failures that nothing has made good or pointless."""
        near = grouped(self.runs, lambda run: (run.spec.stage, run.spec.package))

        def is_unmended(run: StageRun) -> bool:
            others = near[run.spec.stage, run.spec.package]
            return bool(self.followed.stage(run.spec.stage)) and stands(run, others, self.current, self.releases)

        return {run.name: run for run in self.runs if not run.phase.final or (run.phase.failed and is_unmended(run))}

    def runs_of(self, key: ReleaseKey) -> list[StageRun]:
        """One for each stage and architecture."""
        lanes = grouped(self.covering.get(key, ()), lambda run: (run.spec.stage, run.spec.architecture))
        return list(map(telling, lanes.values()))

    def decision(self, run: StageRun, is_named: bool = False) -> Decision:
        return Decision.of(run, is_named).under(self._freezes.get(run.spec.stage), utc_now())

    @cached_property
    def _freezes(self) -> dict[str, Calendar]:
        freezes: dict[str, Calendar] = {}
        for stage in self.followed.spec.stages:
            # The subscription's own fault says so.
            with suppress(BadFreeze):
                freezes |= {stage.name: Calendar.parse(stage.freeze)} if stage.freeze else {}
        return freezes

    def unlisted_needs(self, run: StageRun) -> list[str]:
        """The runs that block it, but are not failures that stand: mostly those that somebody has cancelled."""
        needs = run.status.failed_needs if State.of(run) is State.BLOCKED else None
        return [name for name in needs or () if name not in self.standing]

    def waived_before(self, run: StageRun) -> list[StageRun]:
        """The runs of earlier stages that let its members through with a waiver."""
        stages, members = self.followed.stages_before(run.spec.stage), set(subjects(run))
        around = {each.name: each for key in members for each in self.covering.get(key, ())}.values()
        passed = [each for each in around if each.spec.stage in stages and each.phase is RunPhase.SUCCEEDED]

        def closeness(other: StageRun) -> tuple[int, datetime]:
            """An unchanged release is in many snapshots, and the one that is most like this counts."""
            return -len(members.symmetric_difference(subjects(other))), queued(other)

        lanes = grouped(passed, lambda each: each.key[:5]).values()
        closest = (max(lane, key=closeness) for lane in lanes if any(each.spec.waivers for each in lane))
        return [each for each in closest if each.spec.waivers]

    def names(self, keys: Iterable[ReleaseKey]) -> dict[str, list[ReleaseKey]]:
        """By package and base version. Newest first, since those are what a snapshot changes."""
        known = [key for key in keys if key in self.releases]
        known.sort(key=lambda key: self.releases[key].status.source.created_at, reverse=True)
        return grouped(known, lambda key: f"{key.package} {self.scheme.base(key)}")

    def explain_command(self, keys: Sequence[ReleaseKey]) -> str:
        """For the uploads of one version."""
        version = self.scheme.base(keys[0]) if len({key.version for key in keys}) > 1 else keys[0].version
        subject = shlex.quote(f"{keys[0].package}={version}")
        return self.followed.command(f"explain {subject} --subscription {self.followed.name}")

    @cached_property
    def covering(self) -> dict[ReleaseKey, list[StageRun]]:
        covering: dict[ReleaseKey, list[StageRun]] = {}
        for run in self.runs:
            for key in subjects(run):
                covering.setdefault(key, []).append(run)
        return covering
