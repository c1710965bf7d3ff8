"""Writing a plan's runs, and carrying out their actions. Nothing else changes a run."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import nullcontext, suppress
from datetime import timedelta
from functools import partial
from itertools import islice

from ppaflow.api.reasons import Reason
from ppaflow.api.run import RunPhase, RunStatus, StageRun
from ppaflow.base.errors import Problem
from ppaflow.kube import Conflict
from ppaflow.rules.facts import Facts
from ppaflow.rules.plan import Change, landings
from ppaflow_operator.actions import ACTIONS
from ppaflow_operator.actions.context import describe
from ppaflow_operator.actions.held import HeldRuns
from ppaflow_operator.actions.job.cleanup import tidy
from ppaflow_operator.actions.protocol import Attempt, Start
from ppaflow_operator.engine.inbox import UNSTARTED_JOB_GRACE, JobNews
from ppaflow_operator.engine.queue import Item, Kind
from ppaflow_operator.engine.scope import Config, Scope
from ppaflow_operator.engine.slots import SlotCounter
from ppaflow_operator.metrics import RUNS_FINISHED
from ppaflow_operator.services import WRITES_IN_FLIGHT, in_parallel

BATCH = 200


class Executor:
    def __init__(self, scope: Scope, held: HeldRuns) -> None:
        self.held = held
        self._scope, self._cache, self._queue = scope, scope.cache, scope.queue
        self.lock = asyncio.Lock()
        """Held from a decision until its runs are written."""
        self.busy: dict[str, asyncio.Task[None]] = {}
        """The actions under way, by run."""
        self.slots = SlotCounter(scope, self.busy, self.occupied)
        self.quick: set[asyncio.Task[None]] = set()
        """Those of them that wait only for the API server."""
        self.stuck: set[asyncio.Task[None]] = set()
        self.writes = 0
        # By stage, so that one whose Jobs cannot be made holds up no other.
        self._writers: dict[object, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(WRITES_IN_FLIGHT))

    def occupied(self) -> set[str]:
        """Runs that are not to be decided: their action is under way, or has failed and is backing off."""
        resting = (
            item.what for item in self._queue.faults() if item.kind is Kind.CHECK and self._queue.is_backing_off(item)
        )
        return {*self.busy, *resting}

    async def apply(
        self, config: Config, facts: Facts, changes: Iterable[Change]
    ) -> tuple[set[str | None], list[tuple[Change, Exception]]]:
        """Returns the packages whose runs changed, and the changes that failed."""
        changed: set[str | None] = set()
        failed: list[tuple[Change, Exception]] = []
        starts: list[Change] = []

        async def record(change: Change) -> None:
            run, status, start = change
            try:
                if not start or _must_be_stored(run, status):
                    saved = await self._save(run, status)
                    if not start and (not run.metadata.uid or _differs(run.status, status)):
                        changed.add(run.spec.package)
                    if saved.phase is RunPhase.RUNNING:
                        self.look_in(saved.name)
                    change = change._replace(run=saved)
            except Problem as problem:
                failed.append((change, problem))
            else:
                starts.extend([change] if start else [])

        occupied = self.occupied()
        pending = (change for change in changes if change.run.name not in occupied)
        while batch := list(islice(pending, BATCH)):
            starts.clear()
            await in_parallel(map(record, batch))
            # Each operator writes its run and then reads the others, so of two that race, one sees the other.
            grounds = [
                (stage, c) for c in starts for stage in facts.pipeline.rests_on(facts.pipeline.steps[c.run.spec.stage])
            ]
            contested = {change.run.spec.package for change, problem in failed if isinstance(problem, Conflict)}
            lanes = {package for _, change in grounds for package in _lanes(change)}
            checks = [self._cache.reread({stage for stage, _ in grounds}, lanes)] if grounds else []
            # A name that was free may be a pruned run's. Whoever prunes writes the state first.
            guards = [self._scope.state.verify(), self._scope.look_for_edit()] if starts else []
            found = await asyncio.gather(*checks, *guards)
            contested.update(*filter(None, found))
            for change in starts:
                if contested & _lanes(change):
                    changed.add(change.run.spec.package)
                elif change.run.name in self.busy:
                    later = self._scope.services.clock() + timedelta(seconds=1)
                    self._queue.add(Item(Kind.DECIDE, change.run.spec.package), at=later)
                else:
                    self._start(config, facts, change)
        return changed, failed

    async def close_runs(
        self, runs: Iterable[StageRun], packages: Collection[str | None]
    ) -> dict[str | None, Exception]:
        """Labels ended runs as done, and writes back any status of these packages that a backup left out."""
        failed: dict[str | None, Exception] = {}
        everything = (run for package in packages for run in self._cache.histories[package].runs.values())
        restored = [run for run in everything if run.done and self._cache.lacks_status(run.name)]

        async def close(run: StageRun) -> None:
            try:
                await self._cache.save_run(run, run.status, done=True)
            except Problem as problem:
                failed[run.spec.package] = problem

        await in_parallel(map(close, [*runs, *restored]))
        return failed

    def look_in(self, name: str) -> None:
        self._queue.add(Item(Kind.CHECK, None, name), at=self._scope.services.clock())

    def follow(self, item: Item, news: JobNews | None) -> None:
        """Finds out how a run's action stands, and sees to its Job."""

        async def work() -> None:
            cache, name = self._cache, item.what
            if known := cache.run(name):
                await cache.load([known.spec.package])
            run = cache.run(name) or await cache.refresh(name)
            if run and run.phase is RunPhase.RUNNING:
                attempt = self._attempt(self._scope.config, run)
                attempt.seen = news.ended if news else None
                await self._perform(attempt, ACTIONS[run.status.action or ""].resolve)
            elif run and not run.done and not news:
                self._queue.add(Item(Kind.DECIDE, run.spec.package))
            if news and not news.has_left:
                verdict = await tidy(cache, name, news.ended)
                if verdict is None:
                    self._queue.add(item, JobNews(), self._scope.services.clock() + 6 * UNSTARTED_JOB_GRACE)
                elif verdict:
                    self._queue.add(item._replace(kind=Kind.TTL), verdict, self._scope.services.clock())
            if news:
                self._queue.succeeded(item)

        run = self._cache.run(item.what)
        is_slow = bool(run and run.status.action and ACTIONS[run.status.action].is_slow)
        self._spawn(item, news, work, None if is_slow else "follow")

    def _start(self, config: Config, facts: Facts, change: Change) -> None:
        run, status, verdict = change
        assert verdict
        step = facts.pipeline.steps[run.spec.stage]
        context = describe(self._scope.services, facts, run.but(status=status), verdict)
        earlier = facts.history(run.spec.package).runs_of(run.key) if run.spec.requested_by else ()
        is_rerun = any(not (each.spec.requested_by or each.phase is RunPhase.SHADOWED) for each in earlier)
        start = Start(step, status, context, list(filter(None, map(facts.release, verdict.members))), is_rerun)
        attempt = self._attempt(config, run)
        attempt.planned = status

        async def work() -> None:
            if self._scope.has_outdated(config):
                # It has waited behind other starts, and the edit may be a brake.
                self._queue.add(Item(Kind.DECIDE, run.spec.package))
            else:
                await self._perform(attempt, partial(ACTIONS[step.action].start, start=start))

        self._spawn(Item(Kind.CHECK, None, run.name), None, work, None if ACTIONS[step.action].is_slow else step.name)

    def _spawn(self, item: Item, value: object, work: Callable[[], Awaitable[None]], writers: str | None) -> None:
        async def guarded() -> None:
            try:
                async with self._writers[writers] if writers else nullcontext():
                    await work()
            except Exception as error:
                self._scope.fail(item, error, value)
            except asyncio.CancelledError:
                self._queue.add(item, value)
                raise

        def release() -> None:
            del self.busy[item.what]
            self.quick.discard(task)
            self.stuck.discard(task)
            self.writes += 1

        task = self.busy[item.what] = self._scope.spawn(guarded(), release)
        if writers:
            self.quick.add(task)

    async def _perform(self, attempt: Attempt, act: Callable[[Attempt], Awaitable[None]]) -> None:
        check = Item(Kind.CHECK, None, attempt.run.name)
        try:
            await act(attempt)
        except Problem as problem:
            if attempt.run.phase is RunPhase.WAITING and not isinstance(problem, Conflict):
                with suppress(Problem):
                    await attempt.note(problem.reason, problem.message)
            raise
        run = attempt.run
        self._queue.drop(check)
        if run.phase is RunPhase.RUNNING:
            # It may have been cancelled meanwhile.
            is_changed = self._cache.run(run.name) is not run
            self._queue.add(check, at=attempt.now + (timedelta() if is_changed else attempt.resolve_after))
        if run.status.reason != Reason.INTERRUPTED:
            self._queue.succeeded(check)
        if run.phase is not RunPhase.RUNNING or run.status.reason == Reason.INTERRUPTED:
            self._queue.add(Item(Kind.DECIDE, run.spec.package))

    def _attempt(self, config: Config, run: StageRun) -> Attempt:
        step = config.pipeline.steps.get(run.spec.stage) if config.pipeline else None
        return Attempt(self._scope.services, self._scope.access, self.held, self._save, step, run)

    async def _save(self, run: StageRun, status: RunStatus) -> StageRun:
        """Applies only to the version of the run that is given."""
        if run.metadata.uid and status == run.status:
            return run
        # A failure, a retry (made or not) or a copy within the PPA has consequences. It stays open for those.
        has_sequel = status.phase.failed or status.is_retry or landings(status, self._cache.records.archive)
        saved = await self._cache.save_run(run, status, done=status.phase.final and not has_sequel)
        self.writes += 1
        if status.reason != Reason.STARTING and (not run.metadata.uid or _differs(run.status, status)):
            if status.phase.final:
                RUNS_FINISHED.labels(status.action or "none", status.phase).inc()
            self._scope.services.events.add(saved, status.reason or "", status.message or "", status.phase.failed)
        return saved


def _must_be_stored(run: StageRun, status: RunStatus) -> bool:
    """Before its start. Slots are counted by the stored action, and failures are done once a stored run lists them."""
    is_same = (run.status.action, run.status.causes) == (status.action, status.causes)
    return not run.metadata.uid or run.phase.final or not is_same


def _differs(old: RunStatus, new: RunStatus) -> bool:
    return (old.phase, old.reason, old.lapsed_approval) != (new.phase, new.reason, new.lapsed_approval)


def _lanes(change: Change) -> set[str | None]:
    """Where the runs that share a lane with this one are filed."""
    return {None, *(member.package for member in change.status.members)}
