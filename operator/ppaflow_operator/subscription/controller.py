"""One subscription's loop: wait until something is due, take a step, report."""

import asyncio
import random
from contextlib import nullcontext, suppress
from datetime import datetime, timedelta

from ppaflow.api.release import PackageRelease
from ppaflow.api.routes import route_key
from ppaflow.api.run import StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.backoff import backoff
from ppaflow.base.clock import parse_duration
from ppaflow.base.errors import Problem, Stall
from ppaflow.model.archive import Archive
from ppaflow.rules.facts import Facts
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.state import with_horizons
from ppaflow.rules.upgrade import carried_over
from ppaflow.store.cache import Cache
from ppaflow.store.records import Records
from ppaflow.store.state import Overtaken, StateStore
from ppaflow.store.subscriptions import read_subscription
from ppaflow_operator.access import Access
from ppaflow_operator.engine.engine import Engine
from ppaflow_operator.engine.inbox import Inbox
from ppaflow_operator.engine.queue import NEVER, Item, Kind, Limit
from ppaflow_operator.engine.scope import Config, Scope, logged
from ppaflow_operator.metrics import PASSES
from ppaflow_operator.services import Services, in_parallel
from ppaflow_operator.subscription.conditions import status_of
from ppaflow_operator.subscription.configure import Setup, read_token, set_up
from ppaflow_operator.subscription.status import StatusWriter
from ppaflow_operator.webhook.finalizer import bare, finalize
from ppaflow_operator.webhook.routes import RouteTable
from ppaflow_operator.webhook.upkeep import Upkeep

LONGEST_SLEEP = timedelta(seconds=30)
REREAD_SECRETS = timedelta(seconds=30)
"""The operator may not watch Secrets, so this is how soon it sees a rotation."""
CONFIGURE = Item(Kind.CONFIGURE)
WEBHOOK_TURNS = {"registration": (6, 2), "deliveries": (3, 1), "misses": (1, 0)}
"""As the sweeps take turns."""


class Controller:
    def __init__(
        self, services: Services, routes: RouteTable, namespace: str, name: str, first_sweep: datetime
    ) -> None:
        self.services = services
        self.namespace = namespace
        self.name = name
        self.inbox = Inbox(services.clock)
        self.subscription: PPASubscription | None = None
        """None if it is gone, or cannot be read."""
        self.engine: Engine | None = None
        self.webhook: Upkeep | None = None
        self._routes = routes
        self._status = StatusWriter(services, self.inbox)
        self._setup = Setup()
        self._upkeep: asyncio.Task[None] | None = None
        self._first_sweep = first_sweep

    async def run(self) -> None:
        """Returns when the subscription is gone and nothing of it is left to do."""
        failures = 0
        try:
            while True:
                try:
                    await self.step()
                    if self._is_finished():
                        return
                    await self._wait()
                    failures = 0
                except Exception as error:
                    await self._report(error)
                    await asyncio.sleep(backoff(failures := failures + 1, 0.1, 10))
        finally:
            await self.drop_engine()

    async def step(self) -> None:
        """After an exception nothing is lost: the next step takes up what this one left."""
        self.inbox.queue.changed.clear()
        # A step that writes no status, as after a deletion, must not leave one due for ever.
        self._status.due = None
        try:
            if self.inbox.queue.take(Kind.CONFIGURE) or self.inbox.is_edited:
                try:
                    await self._configure()
                except Problem as problem:
                    # What has started is still seen to its end.
                    if self.engine and not isinstance(problem, Overtaken):
                        await self.engine.step()
                    raise
            if self.engine and self.webhook:
                self._see_to_webhook(self.engine.scope, self.webhook)
                with self.services.events.paused():
                    await self.engine.step()
        except Overtaken:
            await self.drop_engine()
            raise
        # Ready speaks for the webhook too, so it waits for the first look at that.
        if self.subscription and self.engine and self.webhook and not (self._upkeep and self.webhook.is_new):
            await self._status.write(status_of(self.engine, self._setup, self.webhook))

    def next_due(self) -> datetime:
        queue = self.inbox.queue
        due = [self.services.clock() + LONGEST_SLEEP, self._status.due or NEVER, queue.due(Kind.CONFIGURE)]
        if self.engine:
            due += [self.engine.next_due(), queue.due(Kind.WEBHOOK, self._webhook_limit(self.engine.scope))]
        return min(due)

    async def drop_engine(self) -> None:
        engine, self.engine = self.engine, None
        if engine:
            await engine.close()
            self.inbox.start_over()
            self.inbox.queue.add(CONFIGURE)

    def _is_finished(self) -> bool:
        inbox = self.inbox
        is_running = self.engine and (self.engine.scope.cache.running or self.engine.scope.tasks)
        # The watch will not tell of its deliveries again, should the subscription come back.
        return not (inbox.subscription or inbox.deliveries or inbox.queue.changed.is_set() or is_running)

    async def _wait(self) -> None:
        is_starting = self.engine and self.engine.is_about_to_start()
        with suppress(TimeoutError), self.services.events.paused() if is_starting else nullcontext():
            async with asyncio.timeout(max((self.next_due() - self.services.clock()).total_seconds(), 0)):
                await self.inbox.queue.changed.wait()
        await asyncio.sleep(0)

    async def _report(self, error: Exception) -> None:
        """It raises nothing, or the subscription would be left without a controller."""
        problem = logged(error, namespace=self.namespace, subscription=self.name)
        PASSES.labels("error" if problem.reason == "InternalError" else "retry").inc()
        try:
            if isinstance(problem, Stall):
                await self._status.write_failure(problem)
        except Exception as failure:
            logged(failure, namespace=self.namespace, subscription=self.name)

    async def _configure(self) -> None:
        inbox, kube = self.inbox, self.services.kube
        # Until it has been configured, a failure here must bring the next step back.
        inbox.queue.add(CONFIGURE)
        # A watch may not have listed it yet, and for a while leaves out fields that its CRD has just gained.
        while inbox.is_edited or not self.subscription:
            edits, found = inbox.edits, await kube.get(PPASubscription.resource, self.namespace, self.name)
            if inbox.edits == edits:
                inbox.put_subscription(found)
                break
        body, seen_at, edits = inbox.subscription, inbox.seen_at, inbox.edits
        if inbox.is_edited or not self.subscription:
            self.subscription = None
            if self.engine:
                self.engine.scope.config = Config(self.engine.scope.config.subscription)
            if not body or "deletionTimestamp" in body["metadata"]:
                await self._leave(bare(body) if body else None)
            else:
                try:
                    self.subscription = await read_subscription(kube, body)
                except Stall as problem:
                    await self._status.write_failure(problem)
        if self.subscription:
            await self._follow(self.subscription, seen_at)
        inbox.configured = edits
        inbox.queue.drop(CONFIGURE)
        if body and "deletionTimestamp" not in body["metadata"]:
            self._configure_again()

    def _configure_again(self) -> None:
        queue, wait = self.inbox.queue, REREAD_SECRETS
        if self.subscription:
            wait = min(wait, parse_duration(self.subscription.spec.sweep_interval))
        if self._setup.problems or not self.subscription:
            queue.retry(CONFIGURE, None, longest=min(wait.total_seconds(), 10))
        else:
            queue.succeeded(CONFIGURE)
            # Subscriptions that began together would otherwise hold up a delivery together, twice a minute.
            queue.add(CONFIGURE, at=self.services.clock() + wait * random.uniform(0.7, 1))

    async def _follow(self, subscription: PPASubscription, seen_at: datetime) -> None:
        if self.engine and self.engine.scope.config.subscription.metadata.uid != subscription.metadata.uid:
            await self.drop_engine()
        engine = self.engine = self.engine or await self._open(subscription, seen_at)
        scope, setup = engine.scope, await set_up(self.services, self._routes, subscription, self._setup)
        if pipeline := setup.pipeline:
            # Horizons are stored before the first decision, and dated when the edit was seen.
            is_first = subscription.metadata.generation == 1 and not (
                scope.state.value.horizons or scope.state.value.cursor
            )
            await scope.state.change(lambda old: with_horizons(old, pipeline, old.started_at if is_first else seen_at))
            await _carry_over(scope, pipeline, setup)
        self._setup = setup
        scope.access.use(setup.token, parse_duration(subscription.spec.sweep_interval))
        engine.configure(Config(subscription, pipeline, setup.series, setup.blocked))
        if (
            self.webhook
            and pipeline
            and self.webhook.configure(subscription, setup.token, setup.secret, pipeline.event_types)
        ):
            self.inbox.queue.succeeded(item := Item(Kind.WEBHOOK, None, "registration"))
            self.inbox.queue.add(item)

    async def _open(self, subscription: PPASubscription, seen_at: datetime) -> Engine:
        services, archive = self.services, Archive.parse(subscription.spec.archive)
        records = Records(services.kube, self.namespace, self.name, str(archive))
        state = await StateStore.open(records, subscription, seen_at)
        self.webhook = Upkeep(services, state, subscription)
        cache, access = Cache(records, services.clock), Access(services, archive)
        self.inbox.queue.add(Item(Kind.WEBHOOK, None, "deliveries"), at=self._first_sweep)
        return Engine(
            Scope(services, self.inbox, cache, state, access, self.webhook.health, Config(subscription)),
            self._first_sweep,
        )

    def _webhook_limit(self, scope: Scope) -> Limit:
        can_begin = scope.config.pipeline and scope.access.token and not self._upkeep
        # Somebody is waiting for a webhook that is new or was edited.
        ticket = None if self.webhook and self.webhook.is_new else scope.ticket
        return Limit(scope.access.resting_until if can_begin else NEVER, ticket=ticket)

    def _see_to_webhook(self, scope: Scope, webhook: Upkeep) -> None:
        """In the background: trouble with the webhook stops no stage."""
        queue = scope.queue

        async def keep(items: list[Item]) -> None:
            for item in items:
                try:
                    if await webhook.keep(item.what, scope.access.reader(lane="webhook")):
                        queue.succeeded(item)
                    else:
                        queue.retry(Item(Kind.WEBHOOK, None, "registration"), None, longest=300)
                except Exception as error:
                    scope.fail(item, error)

        due = queue.take(Kind.WEBHOOK, self._webhook_limit(scope))
        for name, turn in WEBHOOK_TURNS.items() if scope.config.subscription.spec.webhook else ():
            queue.add(
                Item(Kind.WEBHOOK, None, name), at=scope.next_turn(scope.config.sweep_interval.total_seconds(), *turn)
            )
        if items := [item for name in WEBHOOK_TURNS if (item := Item(Kind.WEBHOOK, None, name)) in due]:
            self._upkeep = scope.spawn(keep(items), then=lambda: setattr(self, "_upkeep", None))

    async def _leave(self, subscription: PPASubscription | None) -> None:
        state = self.engine.scope.state if self.engine else None
        if self._upkeep:
            self._upkeep.cancel()
        if subscription:
            # When a namespace is deleted, its Secrets may go first, so the last token that was read is tried first.
            token = self._setup.token
            await finalize(self.services, subscription, token, read_token, state.bookmarks.webhook if state else None)
        await self._routes.remove(route_key(self.namespace, self.name))
        if state and not state.value.deleted_at:
            # If its namespace is going, so is the ConfigMap.
            with suppress(Overtaken):
                await state.change(lambda old: old.but(deleted_at=self.services.clock()))


async def _carry_over(scope: Scope, pipeline: Pipeline, setup: Setup) -> None:
    """Once, for what 0.1.0 stored."""
    cache, state = scope.cache, scope.state.value
    if state.exact_groups:
        return
    records = [each async for each in cache.records.each(PackageRelease)]
    runs = [each async for each in cache.records.each(StageRun)]
    await cache.load({None, *(each.spec.package for each in records), *(run.spec.package for run in runs)})
    # Writing a run adds the copy of its status that outlasts a restore.
    await in_parallel(cache.save_run(run, run.status, run.done) for run in runs if run.status.queued_at)
    facts = Facts(pipeline, state, setup.series, cache.histories, scope.services.clock())
    for run, status, _ in carried_over(facts, cache.records.namespace, records):
        await cache.save_run(run, status, done=True)
    await scope.state.change(lambda old: old.but(exact_groups=True))
