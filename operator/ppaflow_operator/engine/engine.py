"""One step of a subscription's work. Nothing in it waits long for anything, so a fault stays where it happens."""

import asyncio
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from ppaflow.api.release import PackageRelease, ReleaseKey
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.errors import Problem, Retry, Stall
from ppaflow.kube import Conflict
from ppaflow.names import DONE_LABEL, NOT_DONE
from ppaflow.rules.occurrences import Waiting
from ppaflow.rules.status import ACTIVE
from ppaflow.store.records import has_status
from ppaflow.store.state import Overtaken
from ppaflow_operator.engine.executor import Executor
from ppaflow_operator.engine.passes import Pass, unit_of
from ppaflow_operator.engine.pruner import Pruner
from ppaflow_operator.engine.queue import AT_ONCE, LONGEST_YIELD, Item, Items, Kind
from ppaflow_operator.engine.recorder import Recorder
from ppaflow_operator.engine.scope import Config, Scope
from ppaflow_operator.engine.sweeper import Sweeper
from ppaflow_operator.services import in_parallel

STUCK_AFTER = 0.4
"""Seconds without any answer after which the engine goes on with other work."""
MOST_PASSES = 8
RELIST_EVERY = timedelta(minutes=10)
CHECKS_PER_SECOND = 20
"""Looking in on Jobs that have not ended must not crowd out starting others."""
_READS = (Kind.DELIVERY, Kind.READ, Kind.POLL)
_RECORDING = (Kind.RECORD, Kind.EVENT, Kind.TTL)


class Report(NamedTuple):
    problems: list[Problem]
    """The faults that have lasted, each with the package or the run that it holds up."""
    waiting: list[Waiting]
    last_sweep: datetime | None


class Engine:
    def __init__(self, scope: Scope, first_sweep: datetime) -> None:
        self.scope = scope
        self.executor = Executor(scope)
        self._queue = scope.queue
        self._recorder = Recorder(scope)
        self._pruner = Pruner(scope)
        begin = first_sweep if scope.state.value.cursor else AT_ONCE
        self._sweeper = Sweeper(scope, begin)
        self._queue.add(Item(Kind.RELIST), at=begin)
        self._passes: dict[asyncio.Task[None], set[str | None]] = {}
        """Those under way, with the packages that each has to itself."""
        self._waiting: dict[str | None, list[Waiting]] = {}
        self._next_checks = AT_ONCE

    def configure(self, config: Config) -> None:
        scope, before = self.scope, self.scope.config
        scope.config = config
        if (config.pipeline, config.blocked) != (before.pipeline, before.blocked):
            # A release that failed long ago can still stall under a new stage.
            scope.cache.unsaved.update(
                k for k, each in scope.cache.stored.items() if each.status.source.status in ACTIVE
            )
            for package in scope.cache.histories:
                self._queue.succeeded(Item(Kind.DECIDE, package))
                self._queue.add(Item(Kind.DECIDE, package))

    async def step(self) -> None:
        pipeline = self.scope.config.pipeline
        await self._relist()
        await self._take_in_runs()
        await self._until_stuck(self._follow_actions())
        if pipeline:
            self._sweeper.start()
            await self._until_stuck(self._start_pass())
            await self._until_stuck(self.executor.quick)
        await self._record()
        if pipeline:
            await self._sweeper.finish(lambda key: self._is_free(Item(Kind.READ, key.package)))
            if not self._passes:
                await self._pruner.step(pipeline)
                self.scope.cache.forget_idle(lambda package: bool(pipeline.snapshots) and pipeline.is_joint(package))
        if self.scope.is_overtaken:
            raise Overtaken

    async def close(self) -> None:
        """Any two writes may have a crash between them, so work can simply be dropped."""
        tasks = list(self.scope.tasks)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _relist(self) -> None:
        """No watch shows releases, runs that have started, or what a backup brought back without its status."""
        cache, queue = self.scope.cache, self._queue
        for item in queue.take(Kind.RELIST):
            try:
                for labels, query in ((NOT_DONE, {}), (DONE_LABEL, {"fieldSelector": "status.phase="})):
                    for body in await cache.records.unparsed(StageRun, labels, **query):
                        self.scope.inbox.put(StageRun.resource, body)
                    for body in await cache.records.unparsed(PackageRelease, labels, **query):
                        key = ReleaseKey(*(body["spec"][name] for name in ReleaseKey._fields))
                        if key not in cache.stored or not has_status(body):
                            queue.add(Item(Kind.READ, key.package, key))
            except Exception as error:
                self.scope.fail(item, error)
            else:
                queue.succeeded(item)
                queue.add(item, at=self.scope.services.clock() + RELIST_EVERY)

    async def _take_in_runs(self) -> None:
        cache, seen = self.scope.cache, self._queue.take(Kind.RUN_SEEN)
        left = (cache.run(item.what) for item, body in seen.items() if not body and item.what not in self.executor.busy)
        unsure = [run for run in left if run and run.phase is RunPhase.WAITING]
        try:
            packages = await cache.take_runs(filter(None, seen.values())) | {run.spec.package for run in unsure}
            await in_parallel(cache.refresh(run.name) for run in unsure)
        except BaseException:
            for item in seen.keys() - self._queue.items(Kind.RUN_SEEN).keys():
                self._queue.add(item, seen[item])
            raise
        for package in packages:
            self._queue.add(Item(Kind.DECIDE, package))

    def _follow_actions(self) -> Collection[asyncio.Task[None]]:
        queue, executor, now = self._queue, self.executor, self.scope.services.clock()
        for name in self.scope.cache.running - executor.busy.keys():
            if (item := Item(Kind.CHECK, None, name)) not in queue:
                queue.add(item, at=now)
        items = queue.take(Kind.JOB, self._is_idle)
        for item, news in items.items():
            executor.follow(item, news)
        if not timedelta(0) < self._next_checks - now <= timedelta(seconds=1):
            items = queue.take(Kind.CHECK, self._is_idle, self._yielding(), CHECKS_PER_SECOND)
            self._next_checks = now + timedelta(seconds=1) if len(items) == CHECKS_PER_SECOND else AT_ONCE
            for item in items:
                executor.follow(item, None)
        return executor.quick

    def _start_pass(self) -> Collection[asyncio.Task[None]]:
        """All that is due goes in one batch, which is why a thousand uploads cost ten requests."""
        queue, now = self._queue, self.scope.services.clock()
        if len(self._passes) >= MOST_PASSES or queue.lull() > now:
            return ()
        items: Items = {}
        if not self.scope.access.is_resting:
            items = queue.take(Kind.DELIVERY, self._is_free) | queue.take(Kind.READ, self._is_free)
            is_alone = all(item.kind is not Kind.DELIVERY for item in items)
            if is_alone and (queue.due(Kind.POLL, self._is_free) or datetime.max.replace(tzinfo=now.tzinfo)) <= now:
                # Those that are half due come along, so that polls stay in batches.
                half_due = {item for item, time in queue.items(Kind.POLL).items() if time <= now}
                items |= queue.take(Kind.POLL, self._is_free)
                items |= queue.take(Kind.POLL, lambda i: i in half_due and self._is_free(i), now + timedelta(days=1))
        if not (items := items | queue.take(Kind.DECIDE, self._is_free)):
            return ()
        one = Pass(self.scope, self.executor, self._waiting, items)
        task = self.scope.spawn(one.run(), then=lambda: self._passes.pop(task))
        self._passes[task] = one.units
        return [task]

    async def _record(self) -> None:
        by = self._yielding()
        for kind in _RECORDING:
            if items := self._queue.take(kind, self._may_record, by, self._recorder.BATCH):
                return await self._recorder.write(kind, items)
        return None

    def _yielding(self) -> datetime:
        """Up to which time record-keeping is due. It gives way to whatever may start a stage, for a while."""
        queue, now = self._queue, self.scope.services.clock()
        reads = None if self.scope.access.is_resting or not self.scope.config.pipeline else Kind.DELIVERY
        starts = (queue.due(Kind.JOB, self._is_idle), reads and queue.due(reads, self._is_free))
        return now - LONGEST_YIELD if any(due and due <= now for due in starts) else now

    def _is_free(self, item: Item) -> bool:
        pipeline = self.scope.config.pipeline
        return not (pipeline and any(unit_of(pipeline, item.package) in units for units in self._passes.values()))

    def _is_idle(self, item: Item) -> bool:
        return item.what not in self.executor.busy

    def _may_record(self, item: Item) -> bool:
        """Runs are stored first, then releases, then deliveries, so a crash leaves something that leads back."""
        if item.kind is Kind.TTL:
            return True
        is_next = item.kind is Kind.RECORD or Item(Kind.RECORD, item.package) not in self._queue
        return bool(self.scope.config.pipeline) and is_next and self._is_free(item)

    async def _until_stuck(self, tasks: Collection[asyncio.Task[None]]) -> None:
        """Work that is getting on is worth waiting for, since what comes in meanwhile makes one batch."""
        pending = set(tasks) - self.executor.stuck
        while pending:
            progress = self.scope.access.answers, self.executor.writes
            _, pending = await asyncio.wait(pending, timeout=STUCK_AFTER)
            if self.scope.inbox.is_edited or progress == (self.scope.access.answers, self.executor.writes):
                self.executor.stuck |= pending & self.executor.quick
                return

    def next_due(self) -> datetime | None:
        queue, access, now = self._queue, self.scope.access, self.scope.services.clock()

        def first(kinds: Collection[Kind], is_free: object, not_before: datetime = AT_ONCE) -> datetime | None:
            due = min(filter(None, (queue.due(kind, is_free) for kind in kinds)), default=None)  # type: ignore[arg-type]
            return due and max(due, not_before)

        lag = now - self._yielding()
        low = first([Kind.CHECK], self._is_idle, self._next_checks), first(_RECORDING, self._may_record)
        due = [
            first([Kind.RELIST, Kind.RUN_SEEN], None),
            first([Kind.JOB], self._is_idle),
            *(t and t + lag for t in low),
        ]
        if self.scope.config.pipeline:
            due.append(None if self._passes else queue.due(Kind.PRUNE))
            reads = access.resting_until if access.token else None
            due.append(reads and first([Kind.SWEEP], None, reads))
            if len(self._passes) < MOST_PASSES:
                due.append(first([Kind.DECIDE], self._is_free, queue.lull()))
                due.append(reads and first(_READS, self._is_free, max(reads, queue.lull())))
        return min(filter(None, due), default=None)

    def report(self) -> Report:
        problems = []
        for item, (failures, problem, _) in self._queue.faults().items():
            run = self.scope.cache.run(item.what) if item.kind in (Kind.CHECK, Kind.JOB) else None
            is_over = item.kind is Kind.CHECK and (not run or run.phase.final)
            # A lost race or one unanswered request is no fault yet.
            if (
                problem
                and not is_over
                and failures >= (6 if isinstance(problem, Conflict) else 3 if isinstance(problem, Retry) else 1)
            ):
                about = (
                    f"Run {run.name}" if run else f"Package {item.package}" if item.package else item.kind.name.title()
                )
                problems.append(_about(about, problem))
        return Report(problems, self.waiting(), self._sweeper.last)

    def waiting(self) -> list[Waiting]:
        return [each for some in list(self._waiting.values()) for each in some]


def _about(subject: str, problem: Problem) -> Problem:
    if isinstance(problem, Conflict):
        return Stall("Unsettled", f"{subject}: its records keep changing under the operator. {problem.message}")
    return (Retry if isinstance(problem, Retry) else Stall)(problem.reason, f"{subject}: {problem.message}")
