"""What the rules are given, and the verdicts that they give."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from ppaflow.api.reasons import Reason
from ppaflow.api.release import Release, ReleaseKey
from ppaflow.api.run import RunKey, RunPhase, StageRun
from ppaflow.model.series import SeriesTable
from ppaflow.rules.pipeline import Pipeline, Selector
from ppaflow.rules.slots import Slots
from ppaflow.rules.state import State

_NOT_YET = datetime.max.replace(tzinfo=UTC)
_OPEN = (Reason.WAITING_FOR_MEMBERS, Reason.UNKNOWN_STATUS, Reason.INDEX_UNREADABLE)

P = ParamSpec("P")
T = TypeVar("T")
WithMembers = tuple[StageRun, frozenset[ReleaseKey]]


def listing_of(package: str | None) -> ReleaseKey:
    """Stands among the releases to read for all that is active of a package or, with None, of the archive."""
    return ReleaseKey(package or "*", "", "")


def queued(run: StageRun) -> datetime:
    """Sorts runs by age. A request that the operator has not seen is the newest."""
    return run.status.queued_at or _NOT_YET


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
    missing: tuple[str, ...] = ()
    """The expected series for which alone a group waits."""
    ready_at: datetime | None = None
    """When that group's present members were ready."""
    causes: tuple[str, ...] = ()
    """The failed runs that a grouped StageFailed is about."""

    @property
    def holds(self) -> bool:
        return self.time is not None

    @property
    def is_open(self) -> bool:
        """It may yet hold: a group's newest member may catch up, and a status or an index may become readable."""
        return not self.gone and self.reason in _OPEN


def not_yet(reason: str, message: str) -> Verdict:
    return Verdict(None, reason, message)


class Hold(NamedTuple):
    """Why a run does not start: for now, or with a final phase, for good."""

    phase: RunPhase
    reason: str
    message: str
    until: datetime | None = None
    """When time alone ends it."""
    expires: bool = False
    """After the retention period, the run is skipped."""
    grounds: tuple[ReleaseKey, ...] = ()
    """Releases besides the run's own that it rests on."""
    needs_read: bool = True
    """A final hold counts only once Launchpad has just been asked."""
    is_promised: bool = False
    """`until` is worth telling people."""
    failures: tuple[str, ...] = ()
    """The failed runs that it waits for."""
    cancels: tuple[StageRun, ...] = ()
    """Running runs that are to make way for this one."""


class History:
    """The releases and runs of one package. Sets and nameless uploads belong to the package None."""

    def __init__(self) -> None:
        self.releases: dict[ReleaseKey, Release] = {}
        self.runs: dict[str, StageRun] = {}
        self.open_runs: dict[str, StageRun] = {}
        """Those that are not done."""
        self._by_key: dict[RunKey, dict[str, StageRun]] = {}
        self._by_stage: dict[str, dict[str, WithMembers]] = {}
        self._by_member: dict[tuple[str, ReleaseKey], list[str]] = {}
        self._places: dict[str, int] = {}
        """Numbers the runs in the order that they came."""

    def add_run(self, run: StageRun) -> None:
        name, stage, members = run.name, run.spec.stage, frozenset(run.members)
        in_stage = self._by_stage.setdefault(stage, {})
        self._index(name, stage, in_stage[name][1] if name in in_stage else frozenset(), members)
        self._places.setdefault(name, next(reversed(self._places.values()), 0) + 1)
        self.runs[name], in_stage[name] = run, (run, members)
        self._by_key.setdefault(run.key, {})[name] = run
        if run.done:
            self.open_runs.pop(name, None)
        else:
            self.open_runs[name] = run

    def drop_run(self, name: str) -> None:
        if run := self.runs.pop(name, None):
            self.open_runs.pop(name, None)
            self._index(name, run.spec.stage, self._by_stage[run.spec.stage].pop(name)[1], frozenset())
            del self._by_key[run.key][name], self._places[name]
            if not self._by_key[run.key]:
                del self._by_key[run.key]
            if not self._by_stage[run.spec.stage]:
                del self._by_stage[run.spec.stage]

    def _index(self, name: str, stage: str, old: frozenset[ReleaseKey], new: frozenset[ReleaseKey]) -> None:
        for key in old - new:
            self._by_member[stage, key].remove(name)
            if not self._by_member[stage, key]:
                del self._by_member[stage, key]
        for key in new - old:
            self._by_member.setdefault((stage, key), []).append(name)

    def runs_in(self, stage: str) -> Collection[WithMembers]:
        return self._by_stage.get(stage, {}).values()

    def runs_over(self, stage: str, keys: Iterable[ReleaseKey]) -> list[WithMembers]:
        """Those of the stage's that have any of these as a member."""
        if not (runs := self._by_stage.get(stage)):
            return []
        names = {name for key in keys for name in self._by_member.get((stage, key), ())}
        return [runs[name] for name in sorted(names, key=self._places.__getitem__)] if names else []

    def runs_of(self, key: RunKey) -> list[StageRun]:
        """The run and its reruns, oldest first."""
        if not (runs := self._by_key.get(key)):
            return []
        return sorted(runs.values(), key=queued) if len(runs) > 1 else list(runs.values())


_NO_HISTORY = History()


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
    held: Mapping[str, Hold] = field(default_factory=dict)
    """Promotions that the check of their dependencies has held, by name."""
    slots: Slots | None = None
    """None if any number of Jobs may run."""
    returning: Collection[str] = ()
    """Skipped runs that the decision under way takes up again after a rerun, by name."""
    planned: Collection[RunKey] = ()
    """Runs that the decision under way has taken up, which may not be stored yet."""
    memo: dict[Hashable, Any] = field(default_factory=dict, init=False, compare=False)
    """What `remembered` functions have given. It holds until any run changes."""
    outlooks: dict[Hashable, Any] = field(default_factory=dict, init=False, compare=False)
    """The same for `remembered_by_outlook`. It holds until a release, the time or a retry's run changes."""

    def with_planned(self, planned: Collection[RunKey], returning: Collection[str]) -> "Facts":
        facts = replace(self, planned=planned, returning=returning)
        facts.memo.update(self.memo)
        facts.outlooks.update(self.outlooks)
        return facts

    def history(self, package: str | None) -> History:
        return self.histories.get(package, _NO_HISTORY)

    def release(self, key: ReleaseKey) -> Release | None:
        return self.histories.get(key.package, _NO_HISTORY).releases.get(key)

    def came_after(self, run: StageRun, key: ReleaseKey) -> bool:
        release = self.release(key)
        return release is not None and release.source.created_at > (run.status.queued_at or self.now)

    def latest_run(self, key: RunKey) -> StageRun | None:
        for run in reversed(self.history(key.package).runs_of(key)):
            if run.counts:
                return run
        return None

    def last(self, runs: Iterable[StageRun]) -> StageRun | None:
        return max(reversed(list(runs)), key=queued, default=None)


def remembered(work: Callable[Concatenate[Facts, P], T]) -> Callable[Concatenate[Facts, P], T]:
    """Worked out once for each set of facts, which every member of a large group would otherwise repeat."""

    @wraps(work)
    def recall(facts: Facts, /, *arguments: P.args, **named: P.kwargs) -> T:
        key = (work, arguments)
        if key not in facts.memo:
            facts.memo[key] = work(facts, *arguments, **named)
        result: T = facts.memo[key]
        return result

    return recall


def remembered_by_outlook(
    work: Callable[Concatenate[Facts, Selector, P], T],
) -> Callable[Concatenate[Facts, Selector, P], T]:
    """As `remembered`, and shared by the stages that see the same."""

    @wraps(work)
    def recall(facts: Facts, selector: Selector, /, *arguments: P.args, **named: P.kwargs) -> T:
        key = (work, selector.outlook, arguments)
        result: T | None = facts.outlooks.get(key)
        if result is None:
            result = facts.outlooks[key] = work(facts, selector, *arguments, **named)
        return result

    return recall
