"""Following one subscription's archive: what is due, and in what order."""

import random
from datetime import datetime, timedelta
from typing import Self

from ppaflow.api.release import PackageRelease
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.api.subscription import PPASubscription, SubscriptionStatus, WaitingGroup
from ppaflow.launchpad.archive import Archive
from ppaflow.names import NOT_DONE
from ppaflow.records import Records
from ppaflow.routes import webhook_path
from ppaflow.rules.facts import Facts
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.series import SeriesTable
from ppaflow.rules.state import with_horizons
from ppaflow.rules.status import ACTIVE
from ppaflow.rules.upgrade import carried_over
from ppaflow_operator.access import Access
from ppaflow_operator.audit import Audit
from ppaflow_operator.conditions import reachability, readiness
from ppaflow_operator.desk import Desk
from ppaflow_operator.inbox import Inbox
from ppaflow_operator.job_cleanup import give_ttls
from ppaflow_operator.ledger import Ledger
from ppaflow_operator.memory import Memory
from ppaflow_operator.polls import Polls
from ppaflow_operator.reconcile import Reconciler
from ppaflow_operator.registration import Registration
from ppaflow_operator.retention import Retention
from ppaflow_operator.runner import Runner
from ppaflow_operator.services import Services, in_parallel
from ppaflow_operator.setup import set_up
from ppaflow_operator.sweeper import Sweeper

REREAD_SECRETS = timedelta(seconds=30)
"""The operator may not watch Secrets, so this is how soon it sees a rotation."""
RECALL_EVERY = timedelta(minutes=10)
FIRST_REPAIR = timedelta(seconds=1)
LONGEST_REPAIR = timedelta(seconds=10)


class Follower:
    def __init__(self, desk: Desk) -> None:
        services, memory = desk.services, desk.memory
        self.desk = desk
        self.runner = Runner(services, desk.inbox, desk.ledger, desk.access)
        self.audit = Audit(services, memory, desk.subscription)
        self.retention = Retention(services, desk.inbox, desk.ledger, memory)
        self._clock = services.clock
        self._sweeper = Sweeper(services.clock, memory, desk.subscription)
        self._registration = Registration(services, memory)
        self._reconciler = Reconciler(desk, self.runner, self._sweeper, self.audit)
        self._setup_due = self._recall_due = services.clock()
        self._repair_after = FIRST_REPAIR

    @classmethod
    async def open(cls, services: Services, inbox: Inbox, subscription: PPASubscription, first_sweep: datetime) -> Self:
        archive = Archive.parse(subscription.spec.archive)
        records = Records(services.kube, subscription.namespace, subscription.name, str(archive))
        memory = await Memory.open(records, subscription, inbox.seen_at)
        ledger, access = Ledger(records, services.clock), Access(services, archive)
        follower = cls(Desk(services, inbox, subscription, ledger, memory, access, Polls(services.clock)))
        if memory.state.cursor:
            follower._sweeper.due = follower._recall_due = first_sweep
        return follower

    async def close(self) -> None:
        await self.retention.close()
        await self.runner.close()

    async def step(self, subscription: PPASubscription) -> None:
        desk = self.desk
        if subscription is not desk.subscription or self._clock() >= self._setup_due:
            await self._set_up(subscription)
        if self._clock() >= self._recall_due:
            await self._recall_open_work()
        if (pipeline := desk.setup.pipeline) is None:
            await self.wind_down()
            return
        with desk.services.announcer.giving_way():
            await self._catch_up_with_runs()
            await self._reconciler.make_pass(pipeline)
        if not desk.access.is_resting:
            await self._see_to_webhook()
        await self.retention.step(pipeline)
        desk.ledger.evict_idle(lambda package: bool(pipeline.snapshots) and pipeline.is_joint(package))

    async def wind_down(self) -> None:
        """Sees to what has started. This goes on when the spec is wrong, or the subscription gone."""
        await self._catch_up_with_runs()
        inbox = self.desk.inbox
        await give_ttls(self.desk.services.kube, self.desk.subscription.namespace, inbox, list(inbox.spent_jobs))

    async def _set_up(self, subscription: PPASubscription) -> None:
        desk, before = self.desk, self.desk.setup
        setup = await set_up(desk.services, subscription, before)
        if pipeline := setup.pipeline:
            state = desk.memory.state
            is_first = subscription.metadata.generation == 1 and not state.horizons and not state.cursor
            await desk.memory.save(with_horizons(state, pipeline, state.started_at if is_first else desk.inbox.seen_at))
            await self._carry_over(pipeline, setup.series)
            if (pipeline, setup.blocked) != (before.pipeline, before.blocked):
                desk.inbox.packages.update(desk.ledger.histories)
                # A release that failed long ago can still stall under a new stage.
                stored = desk.ledger.stored.items()
                desk.agenda.unsaved.update(key for key, each in stored if each.status.source.status in ACTIVE)
            self.audit.expect(pipeline.event_types if setup.secret else (), subscription)
        desk.subscription, desk.setup = subscription, setup
        desk.access.use(setup.token)
        self._sweeper.follow(subscription)
        self._repair_after = min(self._repair_after * 2, LONGEST_REPAIR) if setup.problems else FIRST_REPAIR
        wait = min(self._repair_after if setup.problems else REREAD_SECRETS, self._sweeper.interval)
        # Subscriptions that began together would otherwise hold up a delivery together, twice a minute.
        self._setup_due = self._clock() + wait * random.uniform(0.7, 1)

    async def _carry_over(self, pipeline: Pipeline, series: SeriesTable) -> None:
        desk, state = self.desk, self.desk.memory.state
        if state.exact_groups:
            return
        records = [each async for each in desk.ledger.records.each(PackageRelease)]
        await desk.ledger.load({None, *(each.spec.package for each in records)})
        facts = Facts(pipeline, state, series, desk.ledger.histories, self._clock())
        for run, status, _ in carried_over(facts, desk.subscription.namespace, records):
            await desk.ledger.save_run(run, status, done=True)
        await desk.memory.save(state.but(exact_groups=True))

    async def _recall_open_work(self) -> None:
        """No watch shows releases, or runs that have started. Another operator may have left some."""
        desk, ledger = self.desk, self.desk.ledger
        for body in await ledger.records.unparsed(StageRun, NOT_DONE):
            desk.inbox.runs.setdefault(body["metadata"]["name"], body)
        for release in await ledger.records.cached(PackageRelease, NOT_DONE):
            if release.key not in ledger.stored:
                if release.spec.package in ledger.histories:
                    ledger.stored[release.key] = release
                    ledger.observe(ledger.release(release.key) or release.release)
                desk.agenda.unsaved.add(release.key)
        self._recall_due = self._clock() + RECALL_EVERY

    async def _catch_up_with_runs(self) -> None:
        """Takes in what others have written, and records the outcome of what has started."""
        inbox, ledger = self.desk.inbox, self.desk.ledger
        changes = dict(inbox.runs)
        changed = await ledger.take(filter(None, changes.values()))
        left = (ledger.run(name) for name, body in changes.items() if body is None)
        unsure = {run.name for run in left if run and run.phase is RunPhase.WAITING} | ledger.doubtful
        unsure -= self.runner.busy.keys()
        changed += filter(None, map(ledger.run, unsure))
        changed += filter(None, await in_parallel(map(ledger.refresh, unsure)))
        inbox.packages.update(run.spec.package for run in changed)
        inbox.runs = {name: body for name, body in inbox.runs.items() if changes.get(name, ...) is not body}
        await ledger.load(inbox.packages)
        await self.runner.resolve(self.desk.subscription, self.desk.setup.pipeline)

    async def _see_to_webhook(self) -> None:
        desk, registration = self.desk, self._registration
        reader = desk.access.reader()
        with desk.access.watching():
            await registration.keep(reader, desk.subscription, desk.setup, self._sweeper.take("webhook"))
            await self.audit.run(reader, registration.hook, self._sweeper.take("deliveries"))
        if self.audit.secret_refused:
            self.audit.secret_refused = False
            registration.forget_secret()

    def next_due(self) -> datetime:
        desk, agenda = self.desk, self.desk.agenda
        due = [self._setup_due, self._recall_due, self.runner.next_due()]
        if desk.setup.pipeline:
            due += [agenda.behind_since, self.retention.due, *agenda.wake.values()]
        if desk.setup.pipeline and desk.setup.token:
            reads = [self._sweeper.due, desk.polls.next_due(), self._registration.due]
            if desk.inbox.events or agenda.recheck or agenda.groups or agenda.unsaved:
                reads.append(self._clock())
            due.append(max(min(filter(None, reads)), desk.access.resting_until))
        return min(filter(None, due))

    def status(self) -> SubscriptionStatus:
        desk, subscription, pipeline = self.desk, self.desk.subscription, self.desk.setup.pipeline
        webhook = self._registration.trouble or self.audit.condition()
        return SubscriptionStatus(
            conditions=(*readiness(desk, self._registration.problem), webhook, reachability(desk)),
            webhook_path=webhook_path(subscription.namespace, subscription.name) if subscription.spec.webhook else None,
            event_types=pipeline.event_types if pipeline else None,
            last_sweep_time=self._sweeper.last,
            last_delivery_time=self.audit.last_delivery,
            waiting_groups=tuple(
                WaitingGroup(stage=key.stage, subject=key._replace(members=()).subject, message=message)
                for key, message, *_ in sorted(desk.agenda.waiting, key=lambda each: str(each.key[:3]))[:50]
            )
            or None,
        )
