"""Applying a plan to the ledger, and carrying out and resolving actions."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice

import structlog

from ppaflow.api.base import Json
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.errors import Problem
from ppaflow.kube import Conflict
from ppaflow.rules.facts import Facts
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.plan import Change
from ppaflow_operator.access import Access
from ppaflow_operator.actions import ACTIONS
from ppaflow_operator.actions.context import describe
from ppaflow_operator.actions.protocol import Start, Task
from ppaflow_operator.inbox import UNSTARTED_JOB_GRACE, Inbox, JobNews
from ppaflow_operator.job_cleanup import tidy
from ppaflow_operator.ledger import Ledger
from ppaflow_operator.services import Services, in_parallel

CHECKS_PER_SECOND = 20
"""Looking in on Jobs that have not ended must not crowd out starting others."""
PATIENCE = timedelta(seconds=30)
AFTER_ERROR = timedelta(seconds=2)
BATCH = 200
log = structlog.get_logger()


def _lane_packages(start: Start) -> set[str | None]:
    """Where the runs that share a lane with this one are filed."""
    return {None, *(member.package for member in start.status.members)}


class Runner:
    def __init__(self, services: Services, inbox: Inbox, ledger: Ledger, access: Access) -> None:
        self._services = services
        self._inbox = inbox
        self._ledger = ledger
        self._access = access
        self.busy: dict[str, asyncio.Task[None]] = {}
        """Slow actions under way."""
        self._checks: dict[str, datetime] = {}
        """When to resolve a Running run. One that is not here is due at once."""
        self._next_checks = services.clock()

    def next_due(self) -> datetime | None:
        due = [news.due for news in self._inbox.jobs.values()]
        if checks := self._idle_checks(self._services.clock()):
            due.append(max(min(checks.values()), self._next_checks))
        return min(due, default=None)

    async def close(self) -> None:
        tasks = list(self.busy.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def apply(self, subscription: PPASubscription, facts: Facts, changes: Iterable[Change]) -> bool:
        """Returns whether somebody else had written first. Packages whose runs changed are decided again."""
        contested: set[str | None] = set()
        starts: list[tuple[Task, Start]] = []

        async def record(change: Change) -> None:
            task = self._task(subscription, facts.pipeline, change.run)
            try:
                if not change.start or not change.run.metadata.uid or change.run.phase.final:
                    await task.save(change.status)
            except Conflict:
                contested.add(change.run.spec.package)
                return
            if change.start and task.step:
                context = describe(self._services, facts, task.run.but(status=change.status), change.start)
                task.planned = change.status
                starts.append((task, Start(task.step, change.status, context)))

        async def begin(task: Task, start: Start) -> None:
            if contested & _lane_packages(start):
                contested.add(task.run.spec.package)
                return
            action = ACTIONS[start.step.action]
            try:
                await self._perform(task, action.is_slow, lambda: action.start(task, start))
            except Conflict:
                contested.add(task.run.spec.package)

        pending = iter(changes)
        try:
            while batch := list(islice(pending, BATCH)):
                starts.clear()
                await in_parallel(map(record, batch))
                # Each operator writes its run and then reads the others, so of two that race, one sees the other.
                grounds = [(stage, start) for _, start in starts for stage in facts.pipeline.rests_on(start.step)]
                if grounds:
                    packages = {package for _, start in grounds for package in _lane_packages(start)}
                    contested |= await self._ledger.reread({stage for stage, _ in grounds}, packages)
                await in_parallel(begin(task, start) for task, start in starts)
        finally:
            self._inbox.packages |= contested
        return bool(contested)

    async def close_runs(self, runs: Iterable[StageRun]) -> None:
        """Labels finished runs as done, now that what follows from them has been decided and stored."""

        async def close(run: StageRun) -> None:
            try:
                await self._ledger.save_run(run, run.status, done=True)
            except Conflict:
                self._inbox.packages.add(run.spec.package)

        await in_parallel(map(close, runs))

    async def resolve(self, subscription: PPASubscription, pipeline: Pipeline | None) -> None:
        """Finds the outcome of Running runs whose Job has rung, or whose time has come."""
        now, inbox = self._services.clock(), self._inbox
        rung = {name: news for name, news in inbox.jobs.items() if news.due <= now}
        due = [name for name in self._due_checks(now) if name not in rung]

        async def check(name: str, seen: Json | None = None) -> None:
            run = self._ledger.run(name)
            if not run or run.phase is not RunPhase.RUNNING:
                return
            task = self._task(subscription, pipeline, run, seen)
            action = ACTIONS[run.status.action or ""]
            with suppress(Conflict):
                await self._perform(task, action.is_slow, lambda: action.resolve(task))

        async def answer(name: str, news: JobNews) -> None:
            if self._ledger.run(name) or await self._ledger.refresh(name):
                await check(name, news.ended)
            is_settled = news.has_left or await tidy(self._ledger, inbox, name, news.ended)
            if inbox.jobs.get(name) is news:
                del inbox.jobs[name]
                if not is_settled:
                    inbox.jobs[name] = JobNews(now + 6 * UNSTARTED_JOB_GRACE)

        await in_parallel(map(answer, rung, rung.values()))
        await in_parallel(map(check, due))

    def _idle_checks(self, now: datetime) -> dict[str, datetime]:
        self._checks = {name: self._checks.get(name, now) for name in self._ledger.running}
        return {name: time for name, time in self._checks.items() if name not in self.busy}

    def _due_checks(self, now: datetime) -> list[str]:
        """A few each second, and during a burst only those that are long overdue."""
        if timedelta(0) < self._next_checks - now <= timedelta(seconds=1):
            return []
        is_burst = len(self._inbox.events) > CHECKS_PER_SECOND
        by = now - PATIENCE if is_burst else now
        due = sorted((time, name) for name, time in self._idle_checks(now).items() if time <= by)
        if is_burst or len(due) > CHECKS_PER_SECOND:
            self._next_checks = now + timedelta(seconds=1)
        return [name for _, name in due[:CHECKS_PER_SECOND]]

    def _task(
        self, subscription: PPASubscription, pipeline: Pipeline | None, run: StageRun, seen: Json | None = None
    ) -> Task:
        step = pipeline.steps.get(run.spec.stage) if pipeline else None
        return Task(self._services, self._ledger, self._inbox, self._access, subscription, step, run, seen)

    async def _perform(self, task: Task, is_slow: bool, act: Callable[[], Awaitable[None]]) -> None:
        name = task.run.name

        async def perform() -> None:
            try:
                await act()
            finally:
                self._checks[name] = self._services.clock() + task.resolve_after

        async def in_background() -> None:
            try:
                await perform()
            except Problem as problem:
                log.warning("The action will be resolved later", run=name, message=problem.message)
                await asyncio.sleep(0 if isinstance(problem, Conflict) else AFTER_ERROR.total_seconds())
            except Exception:
                log.exception("The action failed", run=name)
                await asyncio.sleep(AFTER_ERROR.total_seconds())
            finally:
                del self.busy[name]
                self._inbox.ring(task.run.spec.package)

        if is_slow:
            self.busy[name] = asyncio.create_task(in_background())
        else:
            await perform()
