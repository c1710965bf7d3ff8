"""One subscription's loop: wait for a ring or a timer, make a pass, report."""

import asyncio
import random
from contextlib import suppress
from datetime import datetime, timedelta

import structlog

from ppaflow.api.subscription import PPASubscription
from ppaflow.errors import Problem, Stall
from ppaflow.kube import Conflict
from ppaflow.routes import route_key
from ppaflow_operator.finalizer import finalize
from ppaflow_operator.follower import Follower
from ppaflow_operator.inbox import Inbox
from ppaflow_operator.memory import Overtaken
from ppaflow_operator.metrics import PASS_DURATION, PASSES
from ppaflow_operator.reporter import Reporter
from ppaflow_operator.services import Services

LONGEST_SLEEP = 30.0
LONGEST_BACKOFF = 10.0
log = structlog.get_logger()


class Worker:
    def __init__(self, services: Services, namespace: str, name: str, first_sweep: datetime) -> None:
        self.services = services
        self.namespace = namespace
        self.name = name
        self.inbox = Inbox(services.clock)
        self.reporter = Reporter(services)
        self.subscription: PPASubscription | None = None
        self.follower: Follower | None = None
        self._first_sweep = first_sweep
        self._log = log.bind(namespace=namespace, subscription=name)

    async def run(self) -> None:
        """Returns when the subscription is gone and nothing of it is waiting."""
        failures = 0
        try:
            while True:
                if await self._try_step():
                    failures = 0
                    if self._is_finished():
                        return
                    await self._sleep()
                else:
                    failures += 1
                    await asyncio.sleep(min(0.05 * 2 ** min(failures, 10), LONGEST_BACKOFF) * random.uniform(0.5, 1))
        finally:
            await self.drop_follower()

    async def step(self) -> None:
        """One pass. After an exception nothing is lost: the next pass takes up what this one left."""
        self.inbox.bell.clear()
        try:
            if self.inbox.subscription_changed:
                await self._take_subscription()
            if self.subscription:
                await self._follow(self.subscription)
            elif self.follower:
                await self.follower.wind_down()
        except Overtaken:
            await self.drop_follower()
            raise

    async def drop_follower(self) -> None:
        follower, self.follower = self.follower, None
        if follower:
            await follower.close()

    async def _follow(self, subscription: PPASubscription) -> None:
        if self.follower and self.follower.desk.subscription.metadata.uid != subscription.metadata.uid:
            await self.drop_follower()
        if not self.follower:
            self.follower = await Follower.open(self.services, self.inbox, subscription, self._first_sweep)
        await self.follower.step(subscription)
        await self.reporter.report(subscription, self.follower.status())

    async def _take_subscription(self) -> None:
        inbox = self.inbox
        if inbox.subscription is None:
            # Its events may have been listed before it was.
            body = await self.services.kube.get(PPASubscription.resource, self.namespace, self.name)
            inbox.put_subscription(inbox.subscription or body)
        body = inbox.subscription
        self.subscription = None
        try:
            subscription = PPASubscription.model_validate(body) if body else None
        except ValueError as error:
            await self.reporter.report_unreadable(body or {}, error)
        else:
            if subscription and not subscription.metadata.deletion_timestamp:
                self.subscription = subscription
            else:
                await self._leave(subscription)
        inbox.subscription_changed = inbox.subscription is not body

    async def _leave(self, subscription: PPASubscription | None) -> None:
        desk = self.follower.desk if self.follower else None
        if subscription:
            token, hook = (desk.setup.token, desk.memory.bookmarks.webhook) if desk else (None, None)
            await finalize(self.services, subscription, token, hook)
        await self.services.routes.remove(route_key(self.namespace, self.name))
        if desk and not (memory := desk.memory).state.deleted_at:
            # If its namespace is going, so is the ConfigMap.
            with suppress(Overtaken):
                await memory.save(memory.state.but(deleted_at=self.services.clock()))

    async def _try_step(self) -> bool:
        await self.inbox.gather_burst()
        try:
            with PASS_DURATION.time():
                await self.step()
        except Problem as problem:
            PASSES.labels("retry").inc()
            say = self._log.debug if isinstance(problem, Conflict) else self._log.warning
            say("The pass will be repeated", reason=problem.reason, message=problem.message)
            if isinstance(problem, Stall):
                await self._report_failure(problem)
            return False
        except Exception as error:
            PASSES.labels("error").inc()
            self._log.exception("The pass failed")
            await self._report_failure(Stall("InternalError", f"{type(error).__name__}; see the operator's log."))
            return False
        PASSES.labels("ok").inc()
        return True

    async def _report_failure(self, problem: Problem) -> None:
        if self.subscription:
            with suppress(Problem):
                await self.reporter.report_failure(self.subscription, problem)

    def _is_finished(self) -> bool:
        # The watch will not tell of its events again, should the subscription come back.
        inbox, is_running = self.inbox, self.follower and self.follower.desk.ledger.running
        return not (inbox.subscription or inbox.events or inbox.bell.is_set() or is_running)

    async def _sleep(self) -> None:
        now = self.services.clock()
        due = [now + timedelta(seconds=LONGEST_SLEEP), self.reporter.due]
        if self.follower:
            due.append(self.follower.next_due() if self.subscription else self.follower.runner.next_due())
        with suppress(TimeoutError):
            async with asyncio.timeout(max((min(filter(None, due)) - now).total_seconds(), 0.005)):
                await self.inbox.bell.wait()
