"""What an action is: record the intent, act, record the outcome; and find the outcome where that was cut short."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, Protocol

from ppaflow.api.base import Json
from ppaflow.api.reasons import Reason
from ppaflow.api.release import Release
from ppaflow.api.run import RunPhase, RunStatus, StageRun, Waivable
from ppaflow.api.subscription import PPASubscription, SubscriptionSpec
from ppaflow.base.errors import Stall
from ppaflow.model.archive import Archive
from ppaflow.rules.brakes import brake
from ppaflow.rules.facts import Hold
from ppaflow.rules.gates.freeze import frozen
from ppaflow.rules.pipeline import Step
from ppaflow.store.subscriptions import read_subscription
from ppaflow_operator.access import Access
from ppaflow_operator.actions.held import HeldRuns
from ppaflow_operator.services import Services

_NEVER_STARTED = dict.fromkeys(("started_at", "job", "copies", "result", "deadline", "together"))


class Start(NamedTuple):
    step: Step
    status: RunStatus
    """As the plan has it, with the members that it starts for."""
    context: Json
    releases: list[Release]
    is_rerun: bool
    """A person repeats a run that the operator made, and so knows this version. A backfill names none."""


@dataclass
class Attempt:
    """One run in an action's hands. An action sees neither the store nor the queue."""

    services: Services
    access: Access
    held: HeldRuns
    write: Callable[[StageRun, RunStatus], Awaitable[StageRun]]
    """The executor's. It applies only to the version of the run that this attempt last saw."""
    step: Step | None
    """None if the stage is gone or the spec is wrong."""
    run: StageRun
    seen: Json | None = None
    """Its Job, if a watch has just shown that."""
    resolve_after: timedelta = timedelta(seconds=2)
    """How soon to resolve it, should it still be Running when the action returns."""
    planned: RunStatus | None = None
    """The plan's status for a run that is starting, until the first write stores it."""

    @property
    def now(self) -> datetime:
        return self.services.clock()

    async def save(self, status: RunStatus) -> None:
        self.run, self.planned = await self.write(self.run, status), None

    async def begin(self, start: Start, reason: str, message: str, **intent: object) -> None:
        """If this write fails, somebody else has the run, and the action must not go on."""
        status = start.status.but(phase=RunPhase.RUNNING, started_at=start.status.started_at or self.now)
        await self.save(status.but(reason=reason, message=message, not_before=None, **intent))

    async def note(self, reason: str, message: str, **fields: object) -> None:
        await self.save((self.planned or self.run.status).but(reason=reason, message=message, **fields))

    async def finish(self, phase: RunPhase, reason: str, message: str, **fields: object) -> None:
        await self.note(reason, message, phase=phase, finished_at=self.now, not_before=None, **fields)

    async def withdraw(self, message: str) -> None:
        """Its trigger lapsed before the action had any effect, so it counts as never started, and may return."""
        await self.finish(RunPhase.SKIPPED, Reason.LAPSED, message, **_NEVER_STARTED)

    async def brake(self, is_partly_done: bool = False) -> Hold | None:
        """Why nothing may be sent now. It asks the API server, since a watch may be behind.

        A freeze lets what is partly done finish.
        """
        run = self.run
        body = await self.services.kube.get(PPASubscription.resource, run.namespace, run.spec.subscription)
        try:
            is_gone = not body or "deletionTimestamp" in body["metadata"]
            spec = (await read_subscription(self.services.kube, body)).spec if body and not is_gone else None
        except Stall as stall:
            return Hold(RunPhase.WAITING, stall.reason, stall.message)
        spec = spec if spec and Archive.parse(spec.archive) == self.access.archive else None
        hold = brake(spec, run.spec.stage, (self.planned or run.status).action)
        return hold if hold or is_partly_done or not spec else self._frozen(spec)

    def _frozen(self, spec: SubscriptionSpec) -> Hold | None:
        run = self.run.but(status=self.planned or self.run.status)
        if not (freeze := next(stage.freeze for stage in spec.stages if stage.name == run.spec.stage)):
            return None
        if self.step and self.step.stage.freeze == freeze:
            return frozen(self.step, run, self.now)
        message = "The stage has a freeze, which is checked once the subscription's spec has been accepted."
        return Hold(RunPhase.WAITING, Waivable.FROZEN, message)

    async def hand_back(self, hold: Hold) -> None:
        """A brake caught it before it had any effect, so it counts as never started, and is decided afresh."""
        await self.try_again(timedelta(seconds=1), hold.reason, hold.message, **_NEVER_STARTED)

    async def try_again(self, after: timedelta, reason: str, message: str, **fields: object) -> None:
        """Back to Waiting, from where it starts only after its trigger has been checked again."""
        await self.note(reason, message, phase=RunPhase.WAITING, not_before=self.now + after, **fields)


class Action(Protocol):
    is_slow: bool
    """It waits on Launchpad or on somebody's server, so the engine does not wait for it."""

    async def start(self, attempt: Attempt, start: Start) -> None:
        """Calls `attempt.begin` before it has any effect."""

    async def resolve(self, attempt: Attempt) -> None:
        """Finds out what became of a Running run. It never repeats the effect without looking."""
