"""What the rules are given, and the verdicts that they give."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from ppaflow.api.release import Release, ReleaseKey
from ppaflow.api.run import RunKey, RunPhase, StageRun
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.series import SeriesTable
from ppaflow.rules.state import State

INDEX_UNREADABLE = "IndexUnreadable"
_NOT_YET = datetime.max.replace(tzinfo=UTC)


class Verdict(NamedTuple):
    time: datetime | None
    """The trigger's time, if it holds."""
    reason: str
    message: str
    members: tuple[ReleaseKey, ...] = ()
    gone: bool = False
    """What it is about was removed, so waiting will not help."""
    due: datetime | None = None
    """When time alone will make it hold."""

    @property
    def holds(self) -> bool:
        return self.time is not None

    @property
    def is_open(self) -> bool:
        """It may yet hold: a group's newest member may catch up, and a status or an index may become readable."""
        return not self.gone and self.reason in ("WaitingForMembers", "UnknownStatus", INDEX_UNREADABLE)


def not_yet(reason: str, message: str) -> Verdict:
    return Verdict(None, reason, message)


class Hold(NamedTuple):
    """Why a run does not start: for now, or with a final phase, for good."""

    phase: RunPhase
    reason: str
    message: str


class History:
    """The releases and runs of one package. Sets and nameless uploads belong to the package None."""

    def __init__(self) -> None:
        self.releases: dict[ReleaseKey, Release] = {}
        self.runs: dict[str, StageRun] = {}
        self._by_key: dict[RunKey, dict[str, StageRun]] = {}

    def add_run(self, run: StageRun) -> None:
        self.runs[run.name] = run
        self._by_key.setdefault(run.key, {})[run.name] = run

    def drop_run(self, name: str) -> None:
        if run := self.runs.pop(name, None):
            del self._by_key[run.key][name]
            if not self._by_key[run.key]:
                del self._by_key[run.key]

    def runs_of(self, key: RunKey) -> list[StageRun]:
        """The run and its reruns, oldest first."""
        return sorted(self._by_key.get(key, {}).values(), key=lambda run: run.status.queued_at or _NOT_YET)


@dataclass(frozen=True)
class Facts:
    pipeline: Pipeline
    state: State
    series: SeriesTable
    histories: Mapping[str | None, History]
    now: datetime
    fresh: Collection[ReleaseKey] = ()
    """Releases just read from Launchpad. Nothing is concluded about the others."""
    busy: Collection[str] = ()
    """Runs whose action is being carried out."""
    blocked: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Stages that cannot start, with the reason and the message."""
    planned: Collection[RunKey] = ()
    """Runs that the decision under way has taken up, which may not be stored yet."""

    def history(self, package: str | None) -> History:
        return self.histories.get(package) or History()

    def release(self, key: ReleaseKey) -> Release | None:
        return self.history(key.package).releases.get(key)

    def latest_run(self, key: RunKey) -> StageRun | None:
        """A rerun or backfill that was skipped changes nothing: not what was run before, nor what may yet be."""
        runs = reversed(self.history(key.package).runs_of(key))
        return next((run for run in runs if not (run.spec.requested_by and run.phase is RunPhase.SKIPPED)), None)

    def runs_near(self, members: Collection[ReleaseKey]) -> Iterator[StageRun]:
        """Every run that may cover one of these packages."""
        for package in {None, *(member.package for member in members)}:
            yield from self.history(package).runs.values()
