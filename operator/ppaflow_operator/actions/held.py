"""The promotions of one subscription that the last check has held. After a restart, each is checked again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from ppaflow.api.copy import Copy
from ppaflow.api.reasons import Reason
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.launchpad.promotion.contents import Seen
from ppaflow.model.versions import by_version
from ppaflow.rules.facts import Hold
from ppaflow.rules.pipeline import Step

if TYPE_CHECKING:
    from ppaflow_operator.actions.protocol import Attempt, Start


@dataclass
class Held:
    """Nothing but the check kept it from starting."""

    attempt: "Attempt"
    start: "Start"
    copies: Sequence[Copy]
    seen: Seen
    in_flight: Sequence[Copy]
    checked_at: datetime
    tried_at: datetime
    """When it last passed every gate."""
    is_released: bool = False
    """It is to pass the gates again, and try."""

    @property
    def run(self) -> StageRun:
        return self.attempt.run


class HeldRuns:
    def __init__(self, is_current: Callable[[StageRun, Step], bool], wake: Callable[[Held], None]) -> None:
        """`wake` is told of each that is added or released."""
        self._is_current = is_current
        self._wake = wake
        self._held: dict[str, Held] = {}

    def add(self, held: Held) -> None:
        self._held[held.run.name] = held
        self._wake(held)

    def release(self, held: Held) -> None:
        held.is_released = True
        self._wake(held)

    def all(self) -> list[Held]:
        """Any change to a run or its stage, such as a brake or a rejection, ends what is known of it."""
        self._held = {name: each for name, each in self._held.items() if self._is_current(each.run, each.start.step)}
        return list(self._held.values())

    def holds(self) -> dict[str, Hold]:
        runs = (each.run for each in self.all() if not each.is_released)
        return {
            r.name: Hold(RunPhase.WAITING, r.status.reason or "", r.status.message or "", expires=True) for r in runs
        }

    def partners(self, run: StageRun, copies: Sequence[Copy], since: datetime) -> list[Held]:
        """Those that it could go with: of each other package, the newest. A set or a snapshot goes whole anyway.

        One that has tried `since` comes first, as it may have woken this one.
        """
        ours = {copy.to_series for copy in copies}
        newest: dict[object, list[Held]] = {}
        for each in self.all() if run.spec.package else ():
            spec, series = each.run.spec, frozenset(copy.to_series for copy in each.copies)
            is_fit = spec.stage == run.spec.stage and spec.package not in (None, run.spec.package) and series & ours
            if is_fit and each.run.status.reason == Reason.UNINSTALLABLE:
                newest.setdefault((spec.package, series), []).append(each)
        return [
            max(some, key=lambda each: (each.tried_at >= since, by_version(each.copies[0].version)))
            for some in newest.values()
        ]
