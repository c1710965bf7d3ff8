"""One version of a package in all its series: what `explain` says of it, from the cluster's records alone."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ppaflow.api.reasons import Reason
from ppaflow.api.release import Build, PackageRelease, ReleaseKey
from ppaflow.api.run import StageRun
from ppaflow.api.stage import Stage
from ppaflow.base.grouping import grouped
from ppaflow.model.states import Outcome, build_outcome
from ppaflow.rules.attention import State
from ppaflow.rules.explain import NO_RUN, Decision, decisions, runs_for
from ppaflow.rules.facts import Facts
from ppaflow_cli.commands.board.graph import lay_out
from ppaflow_cli.overview import timeline
from ppaflow_cli.overview.concerns import commands_for
from ppaflow_cli.overview.records import Overview

_STATES = [*State, NO_RUN]
_OUTCOMES = {
    Outcome.SUCCEEDED: "Built",
    Outcome.FAILED: "Failed",
    Outcome.BLOCKED: "Blocked",
    Outcome.PENDING: "Building",
    Outcome.ABANDONED: "Skipped",
    Outcome.UNKNOWN: "Waiting",
}


class Square(NamedTuple):
    """Of the grid of series by architecture."""

    build: Build
    state: str
    decisions: Sequence[Decision]


class Finding(NamedTuple):
    """What a stage has made of one or several places alike."""

    places: Sequence[str]
    decision: Decision
    runs: Sequence[StageRun]
    commands: Sequence[str]
    caution: str
    logs: Sequence[str]
    """Commands that print its Jobs' logs."""


class StageView(NamedTuple):
    stage: Stage
    state: str
    tally: str
    """Such as 2 of 6, if its runs differ."""
    findings: Sequence[Finding]


class ReleaseView:
    def __init__(self, overview: Overview, facts: Facts, keys: Sequence[ReleaseKey]) -> None:
        self._overview, self._facts, self.keys = overview, facts, keys
        self.followed = overview.followed
        self.package, self.version = keys[0].package, overview.scheme.base(keys[0])
        self.releases = [overview.releases[key] for key in sorted(keys, key=lambda key: key.series)]
        self.architectures = sorted({build.architecture for each in self.releases for build in each.status.builds})
        self.graph = lay_out(self.followed.spec.stages, self.followed.depths)
        self.explain_command = overview.explain_command(keys)
        self._runs = {run.name: run for key in keys for run in (*runs_for(facts, key), *overview.runs_of(key))}

    @cached_property
    def _decisions(self) -> dict[ReleaseKey, list[Decision]]:
        """One for each stage and architecture. Other runs are in the timeline."""

        def of(release: PackageRelease) -> list[Decision]:
            found = {each[:2]: each for each in decisions(self._facts, release.release, self.followed.unready)}
            for each in map(self._overview.decision, self._overview.runs_of(release.key)):
                # Why a group has no run yet says more than that an earlier one was skipped.
                if each.state != State.SKIPPED or found.get(each[:2], each).run:
                    found[each[:2]] = each
            return list(found.values())

        return {each.key: of(each) for each in self.releases}

    @property
    def rests_on_horizons(self) -> bool:
        reasons = {each.reason for some in self._decisions.values() for each in some if not each.run}
        return bool(reasons & {Reason.BEFORE_HORIZON, "NotSeenYet"})

    def square(self, release: PackageRelease, architecture: str) -> Square | None:
        build = next((each for each in release.status.builds if each.architecture == architecture), None)
        if not build:
            return None
        state = "Published" if build.installable else _OUTCOMES[build_outcome(build.state)]
        own = (each for each in self._decisions[release.key] if each.architecture == architecture and each.run)
        return Square(build, "Removed" if build.binaries_removed else state, list(own))

    @cached_property
    def stages(self) -> list[StageView]:
        placed = (
            (" ".join(filter(None, [key.series, each.architecture])), each)
            for key, some in self._decisions.items()
            for each in some
        )
        by_stage = grouped(placed, lambda each: each[1].stage)
        return [self._stage(stage, by_stage[stage.name]) for stage in self.followed.spec.stages]

    def _stage(self, stage: Stage, placed: Sequence[tuple[str, Decision]]) -> StageView:
        states = list({each.run or place: each.state for place, each in placed}.values())
        state = min(states, key=_STATES.index, default=NO_RUN)
        tally = f"{states.count(state)} of {len(states)}" if len(set(states)) > 1 else ""
        findings = sorted(self._findings(placed), key=lambda each: _STATES.index(each.decision.state))
        return StageView(stage, state, tally, findings)

    def _findings(self, placed: Iterable[tuple[str, Decision]]) -> Iterator[Finding]:
        alike = grouped(placed, lambda each: _gist(each[1]))
        for some in alike.values():
            named = {each.run: each for _, each in some if each.run in self._runs}
            runs = [self._runs[name] for name in named if name]
            is_past = bool(runs) and runs[0].phase.failed and runs[0].name not in self._overview.standing
            commands, caution = commands_for(self.followed, () if is_past else named.values())
            jobs = (shlex.quote(f"job/{run.status.job.name}") for run in runs if run.status.job)
            logs = [self.followed.command(f"logs {job} --all-containers", "kubectl") for job in jobs]
            yield Finding([place for place, _ in some], some[0][1], runs, commands, caution, logs)

    @cached_property
    def entries(self) -> list[timeline.Entry]:
        """Newest first."""
        entries = [
            *(entry for each in self.releases for entry in timeline.of_release(each.release)),
            *(entry for run in self._runs.values() for entry in timeline.of_run(run)),
        ]
        return list(dict.fromkeys(sorted(entries, key=lambda entry: entry.time)))[::-1]


def _gist(decision: Decision) -> tuple[object, ...]:
    """Runs whose messages differ only in their own names are told as one."""
    return decision.state, decision.message.replace(decision.run or "", ""), decision.last_words, decision.until
