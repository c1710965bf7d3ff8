"""What an action is: record the intent, act, record the outcome; and find the outcome where that was cut short."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, Protocol

from ppaflow.api.base import Json
from ppaflow.api.reasons import Reason
from ppaflow.api.run import RunPhase, RunStatus, StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.launchpad.archive import Archive
from ppaflow.rules.brakes import brake
from ppaflow.rules.facts import Hold
from ppaflow.rules.pipeline import Step
from ppaflow.rules.plan import STARTING, landings
from ppaflow_operator.access import Access
from ppaflow_operator.inbox import Inbox
from ppaflow_operator.ledger import Ledger
from ppaflow_operator.metrics import RUNS_FINISHED
from ppaflow_operator.services import Services

_NEVER_STARTED = dict.fromkeys(("started_at", "job", "copies", "result", "deadline"))


class Start(NamedTuple):
    step: Step
    status: RunStatus
    """As the plan has it, with the members that it starts for."""
    context: Json


@dataclass
class Task:
    """One run in an action's hands. Each write applies only to the version that this task last saw."""

    services: Services
    ledger: Ledger
    inbox: Inbox
    access: Access
    subscription: PPASubscription
    step: Step | None
    """None if the stage is gone or the spec is wrong."""
    run: StageRun
    seen: Json | None = None
    """Its Job, if a watch has just shown that."""
    resolve_after: timedelta = timedelta(seconds=2)
    """How soon to resolve it, should it still be Running when the action returns or fails."""
    planned: RunStatus | None = None
    """The plan's status for a run that is starting, until the first write stores it."""

    @property
    def now(self) -> datetime:
        return self.services.clock()

    async def save(self, status: RunStatus) -> None:
        old = self.run.status if self.run.metadata.uid else None
        if status == old:
            return
        # A failure, a retry (made or not) or a copy within the PPA has consequences. It stays open for those.
        has_sequel = status.phase.failed or status.is_retry or landings(status, str(self.access.archive))
        done = status.phase.final and not has_sequel
        self.run, self.planned = await self.ledger.save_run(self.run, status, done), None
        if status.reason == STARTING.reason or (old and (old.phase, old.reason) == (status.phase, status.reason)):
            return
        if status.phase is not RunPhase.RUNNING:
            self.inbox.packages.add(self.run.spec.package)
        if status.phase.final:
            RUNS_FINISHED.labels(status.action or "none", status.phase).inc()
        self.services.announcer.announce(self.run, status.reason or "", status.message or "", status.phase.failed)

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

    async def brake(self) -> Hold | None:
        """Why nothing may be sent now. It asks the API server, since a watch may be behind."""
        run = self.run
        body = await self.services.kube.get(PPASubscription.resource, run.namespace, run.spec.subscription)
        try:
            spec = PPASubscription.model_validate(body).spec if body else None
        except ValueError:
            return Hold(RunPhase.WAITING, "InvalidSpec", "The subscription cannot be read.")
        if body and spec:
            is_gone = "deletionTimestamp" in body["metadata"] or Archive.parse(spec.archive) != self.access.archive
            spec = None if is_gone else spec
        return brake(spec, run.spec.stage, (self.planned or run.status).action)

    async def hand_back(self, hold: Hold) -> None:
        """A brake caught it before it had any effect, so it counts as never started, and is decided afresh."""
        await self.try_again(timedelta(seconds=1), hold.reason, hold.message, **_NEVER_STARTED)

    async def try_again(self, after: timedelta, reason: str, message: str, **fields: object) -> None:
        """Back to Waiting, from where it starts only after its trigger has been checked again."""
        await self.note(reason, message, phase=RunPhase.WAITING, not_before=self.now + after, **fields)
        self.inbox.packages.add(self.run.spec.package)


class Action(Protocol):
    is_slow: bool
    """It waits on Launchpad or on somebody's server, so a pass does not wait for it."""

    async def start(self, task: Task, start: Start) -> None:
        """Calls `task.begin` before it has any effect."""

    async def resolve(self, task: Task) -> None:
        """Finds out what became of a Running run. It never repeats the effect without looking."""
