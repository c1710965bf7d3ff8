"""One step of a subscription's work. Nothing in it waits long for anything, so a fault stays where it happens."""

import asyncio
import random
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime, timedelta

from ppaflow.api.reasons import Reason
from ppaflow.api.release import PackageRelease, ReleaseKey
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.base.errors import Problem, Retry, Stall
from ppaflow.base.names import DONE_LABEL, NOT_DONE
from ppaflow.kube import Conflict
from ppaflow.model.states import ACTIVE
from ppaflow.store.records import has_status
from ppaflow.store.state import Overtaken
from ppaflow_operator.engine.executor import Executor
from ppaflow_operator.engine.index_watch import IndexWatch
from ppaflow_operator.engine.passes import Pass, unit_of
from ppaflow_operator.engine.pruner import Pruner
from ppaflow_operator.engine.queue import AT_ONCE, LONGEST_YIELD, NEVER, Item, Items, Kind, Limit
from ppaflow_operator.engine.read_ahead import MANY, ReadAhead, announced, next_to_start
from ppaflow_operator.engine.rechecker import Rechecker
from ppaflow_operator.engine.recorder import Recorder
from ppaflow_operator.engine.scope import Config, Scope
from ppaflow_operator.engine.sweeper import Sweeper
from ppaflow_operator.services import in_parallel

STUCK_AFTER = 0.4
"""Seconds without any answer after which the engine goes on with other work."""
MOST_PASSES = 8
PARTS = 4
RELIST_EVERY = timedelta(minutes=10)
SLOW_INDEX = timedelta(seconds=30)
OUTAGE = "LaunchpadUnavailable"
CHECKS_PER_SECOND = 20
"""Looking in on Jobs that have not ended must not crowd out starting others."""


class Engine:
    def __init__(self, scope: Scope, first_sweep: datetime) -> None:
        self.scope = scope
        self._rechecker = Rechecker(scope)
        self.executor = Executor(scope, self._rechecker.held)
        self._queue = scope.queue
        self._index_watch = IndexWatch(scope)
        self._recorder = Recorder(scope, self._index_watch)
        self._pruner = Pruner(scope)
        begin = first_sweep if scope.state.value.cursor else AT_ONCE
        self.sweeper = Sweeper(scope, begin)
        self._queue.add(Item(Kind.RELIST), at=begin)
        self._passes: dict[asyncio.Task[None], set[str | None]] = {}
        """Those under way, with the packages that each has to itself."""
        self._next_checks = AT_ONCE
        self._ahead: ReadAhead | None = None
        self._examined = 0
        """How many deliveries waited when this burst was last searched for new releases. Each of them brings a step."""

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
        self.executor.slots.offer()
        self._rechecker.start()
        limits = self._limits()
        self.sweeper.start(limits[Kind.SWEEP])
        self._index_watch.start(limits[Kind.INDEX])
        await self._until_stuck(self._start_passes())
        await self._until_stuck(self.executor.quick)
        self.executor.slots.offer()
        if self.scope.is_overtaken:
            # What it has cached may have been pruned since, and must not be recorded again.
            raise Overtaken
        await self._record()
        if pipeline:
            await self.sweeper.finish(self._is_being_read)
        if pipeline and not self._passes:
            await self._pruner.step(pipeline)
            self.scope.cache.forget_idle(lambda package: bool(pipeline.snapshots) and pipeline.is_joint(package))
        if self.scope.is_overtaken:
            raise Overtaken

    def is_about_to_start(self) -> bool:
        """A burst is still coming in."""
        return self._queue.lull() > self.scope.services.clock()

    def next_due(self) -> datetime:
        return min(self._queue.due(kind, limit) for kind, limit in self._limits().items())

    def _limits(self) -> dict[Kind, Limit]:
        queue, access = self._queue, self.scope.access
        deciding = AT_ONCE if self.scope.config.pipeline else NEVER
        reading = max(deciding, access.resting_until if access.token else NEVER)
        passing = max(deciding, queue.lull() if len(self._passes) < MOST_PASSES else NEVER)
        is_free = self._is_free if self._passes else None
        jobs = Limit(is_free=self._is_idle)
        # Record-keeping gives way to whatever may start a stage, for a while.
        starts = min(queue.due(Kind.JOB, jobs), queue.due(Kind.DELIVERY, Limit(reading, is_free)))
        lag = LONGEST_YIELD if starts <= self.scope.services.clock() else timedelta()
        # Polls wait for a backlog of records, so that one read serves them all.
        backlog = queue.count(Kind.RECORD) + queue.count(Kind.EVENT) - len(queue.faults())
        poll_lag = LONGEST_YIELD if backlog > Recorder.BATCH else timedelta()
        return {
            **dict.fromkeys((Kind.RELIST, Kind.RUN_SEEN), Limit()),
            Kind.JOB: jobs,
            Kind.CHECK: Limit(self._next_checks, self._is_idle, lag),
            Kind.RECHECK: self._rechecker.limit,
            Kind.SWEEP: Limit(reading, ticket=self.scope.ticket),
            Kind.INDEX: Limit(reading, self._index_watch.is_free, ticket=self.scope.index_ticket),
            **dict.fromkeys((Kind.DELIVERY, Kind.READ), Limit(max(reading, passing), is_free)),
            Kind.POLL: Limit(max(reading, passing), is_free, poll_lag, self.scope.ticket),
            Kind.DECIDE: Limit(passing, is_free),
            Kind.RECORD: Limit(deciding, is_free, lag),
            Kind.EVENT: Limit(deciding, self._has_releases_stored, lag),
            Kind.TTL: Limit(lag=lag),
            Kind.PRUNE: Limit(NEVER if self._passes else deciding),
        }

    async def close(self) -> None:
        """Any two writes may have a crash between them, so work can simply be dropped."""
        for ticket in (self.scope.ticket, self.scope.index_ticket):
            ticket.budget.leave(ticket)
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
                        else:
                            # It may have been loaded for a Job or by a sweep, and neither sets its polls going.
                            queue.add(Item(Kind.DECIDE, key.package))
            except Exception as error:
                self.scope.fail(item, error)
            else:
                queue.succeeded(item)
                queue.add(item, at=self.scope.services.clock() + RELIST_EVERY)

    async def _take_in_runs(self) -> None:
        cache, seen = self.scope.cache, self._queue.take(Kind.RUN_SEEN)
        left = (cache.run(item.what) for item, body in seen.items() if not body and item.what not in self.executor.busy)
        # While nothing of ours is being written, a change of status is somebody else's.
        is_writing = self.executor.lock.locked() or bool(self._passes)
        for item, body in seen.items():
            run = cache.run(item.what)
            if body and run and not is_writing and self._is_idle(item) and cache.changes_status(run, body):
                self.scope.fail(item, Conflict("Conflict", "Somebody else writes its status."))
        unsure = [run for run in left if run and run.phase is RunPhase.WAITING]
        try:
            packages = await cache.take_runs(filter(None, seen.values())) | {run.spec.package for run in unsure}
            await in_parallel(cache.refresh(run.name) for run in unsure)
        except BaseException:
            for item in seen.keys() - self._queue.items(Kind.RUN_SEEN):
                self._queue.add(item, seen[item])
            raise
        for package in packages:
            self._queue.add(Item(Kind.DECIDE, package))
        for run in filter(None, (cache.run(item.what) for item in seen)):
            if run.spec.cancellation and run.phase is RunPhase.RUNNING:
                self.executor.look_in(run.name)

    def _follow_actions(self) -> Collection[asyncio.Task[None]]:
        queue, executor, now = self._queue, self.executor, self.scope.services.clock()
        for name in self.scope.cache.running - executor.busy.keys():
            if Item(Kind.CHECK, None, name) not in queue:
                executor.look_in(name)
        self._next_checks = min(self._next_checks, now + timedelta(seconds=1))
        limits = self._limits()
        jobs = queue.take(Kind.JOB, limits[Kind.JOB])
        faults = queue.faults()
        self._read_ahead(item.what for item, news in jobs.items() if news.ended and item not in faults)
        for item, news in jobs.items():
            executor.follow(item, news)
        for count, item in enumerate(queue.take(Kind.CHECK, limits[Kind.CHECK], CHECKS_PER_SECOND), 1):
            executor.follow(item, None)
            self._next_checks = now + timedelta(seconds=1) if count == CHECKS_PER_SECOND else AT_ONCE
        return executor.quick

    def _read_ahead(self, ended: Iterable[str]) -> None:
        scope, pipeline = self.scope, self.scope.config.pipeline
        waiting = self._queue.count(Kind.DELIVERY)
        if pipeline and not self.is_about_to_start():
            keys, self._examined = next_to_start(scope, pipeline, ended), 0
        elif pipeline and not self._ahead and waiting > max(MANY, 2 * self._examined):
            keys, self._examined = announced(scope, pipeline), waiting
        else:
            return
        # A package that has failed, or is still being read, would hold up the others.
        faulty = {item.package for item in self._queue.faults()}
        sound = (k for k in keys if k.package not in faulty and self._is_free(Item(Kind.READ, k.package)))
        self._ahead = ReadAhead.begin(scope, sound) or self._ahead

    def _start_passes(self) -> Collection[asyncio.Task[None]]:
        """All that is due goes in one batch, which is why a thousand uploads cost ten requests.

        What has failed goes apart, in parts that are drawn afresh each time, until the package at fault is alone.
        """
        faults, before = self._queue.faults(), set(self._passes)
        self._start_pass(lambda item: item not in faults)
        parts = {item.package: random.randrange(PARTS) for item in faults}
        for part in set(parts.values()):
            self._start_pass({item for item in faults if parts[item.package] == part}.__contains__)
        return self._passes.keys() - before

    def _start_pass(self, belongs: Callable[[Item], bool]) -> None:
        limits, items = self._limits(), Items()
        for kind in (Kind.DELIVERY, Kind.READ, Kind.POLL, Kind.DECIDE):
            # A lone delivery does not wait for polls.
            if kind is not Kind.POLL or all(item.kind is not Kind.DELIVERY for item in items):
                items |= self._queue.take(
                    kind, limits[kind]._replace(is_free=lambda i: belongs(i) and self._is_free(i))
                )
        if items and (pipeline := self.scope.config.pipeline):
            work, self._ahead = Pass(self.scope, self.executor, items, self._ahead), None
            task = self.scope.spawn(work.run(), then=lambda: self._passes.pop(task))
            self._passes[task] = {unit_of(pipeline, item.package) for item in items}

    async def _record(self) -> None:
        """Runs are stored first, then releases, then deliveries, so a crash leaves something that leads back."""
        limits = self._limits()
        for kind in (Kind.RECORD, Kind.EVENT, Kind.TTL):
            if items := self._queue.take(kind, limits[kind], self._recorder.BATCH):
                await self._recorder.write(kind, items)
                break

    def _is_free(self, item: Item) -> bool:
        pipeline = self.scope.config.pipeline
        return not (pipeline and any(unit_of(pipeline, item.package) in units for units in self._passes.values()))

    def _is_being_read(self, key: ReleaseKey) -> bool:
        return (item := Item(Kind.READ, key.package, key)) in self._queue or not self._is_free(item)

    def _is_idle(self, item: Item) -> bool:
        return item.what not in self.executor.busy

    def _has_releases_stored(self, item: Item) -> bool:
        return Item(Kind.RECORD, item.package) not in self._queue and self._is_free(item)

    async def _until_stuck(self, tasks: Collection[asyncio.Task[None]]) -> None:
        """Work that is getting on is worth waiting for, since what comes in meanwhile makes one batch."""
        pending = set(tasks) - self.executor.stuck
        while pending:
            progress = self.scope.access.answers, self.executor.writes
            _, pending = await asyncio.wait(pending, timeout=STUCK_AFTER)
            if self.scope.inbox.is_edited or progress == (self.scope.access.answers, self.executor.writes):
                self.executor.stuck |= pending & self.executor.quick
                return
            # The pass may be for the first few deliveries of a burst.
            self._read_ahead(ended=())

    def problems(self) -> Iterator[Problem]:
        """The faults that have lasted, each with what it holds up. A lost race or one lost answer is none yet."""
        for key, (since, message) in self._recorder.without_index.items():
            if self.scope.services.clock() - since > SLOW_INDEX:
                yield Retry(OUTAGE, f"{key} waits for the PPA's apt index: {message}")
        for held in self.executor.held.all():
            if held.run.status.reason == Reason.INDEX_UNREADABLE:
                yield Retry(OUTAGE, f"Run {held.run.name}: {held.run.status.message}")
        for item, (failures, problem, _) in self._queue.faults().items():
            run = self.scope.cache.run(item.what) if item.kind in (Kind.CHECK, Kind.JOB, Kind.RUN_SEEN) else None
            if not problem or (item.kind is Kind.CHECK and (not run or run.phase.final)):
                continue
            about = f"Run {run.name}: " if run else f"Package {item.package}: " if item.package else ""
            if isinstance(problem, Conflict):
                if failures > 5:
                    yield Stall("Unsettled", f"{about}its records keep changing. {problem.message}")
            elif isinstance(problem, Stall) or failures > 2 or (item.kind is Kind.SWEEP and problem.reason == OUTAGE):
                yield (Stall if isinstance(problem, Stall) else Retry)(problem.reason, about + problem.message)
