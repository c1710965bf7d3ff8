"""Following one subscription's archive: what is due, in what order, and what to say about it."""

from datetime import datetime, timedelta

from ppaflow.api.base import Condition, condition
from ppaflow.api.release import PackageRelease
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.api.subscription import PPASubscription, SubscriptionStatus
from ppaflow.errors import Problem, Retry
from ppaflow.launchpad.archive import Archive
from ppaflow.names import NOT_DONE
from ppaflow.records import Records
from ppaflow.routes import webhook_path
from ppaflow.rules.state import with_horizons
from ppaflow.rules.status import ACTIVE
from ppaflow_operator.access import Access
from ppaflow_operator.agenda import Agenda
from ppaflow_operator.audit import Audit
from ppaflow_operator.inbox import Inbox
from ppaflow_operator.ledger import Ledger
from ppaflow_operator.memory import Memory
from ppaflow_operator.reconcile import Pass
from ppaflow_operator.recorder import Recorder
from ppaflow_operator.registration import Registration
from ppaflow_operator.retention import Retention
from ppaflow_operator.runner import Runner
from ppaflow_operator.services import Services, in_parallel
from ppaflow_operator.setup import Setup, set_up
from ppaflow_operator.sweeper import Sweeper

REREAD_SECRETS = timedelta(seconds=30)
"""The operator may not watch Secrets, so this is how soon it sees a rotation."""
RECALL_EVERY = timedelta(minutes=10)
FIRST_REPAIR = timedelta(seconds=1)
LONGEST_REPAIR = timedelta(seconds=10)


class Follower:
    """All that it holds can be rebuilt from the cluster and Launchpad."""

    def __init__(
        self, services: Services, inbox: Inbox, subscription: PPASubscription, ledger: Ledger, memory: Memory
    ) -> None:
        self.services = services
        self.inbox = inbox
        self.subscription = subscription
        self.ledger = ledger
        self.memory = memory
        self.setup = Setup()
        self.agenda = Agenda()
        self.access = Access(services, Archive.parse(subscription.spec.archive))
        self.runner = Runner(services, inbox, ledger, self.access)
        self.audit = Audit(services, memory, subscription)
        self.recorder = Recorder(services, ledger, self.audit)
        self.sweeper = Sweeper(services.clock, memory, subscription)
        self.registration = Registration(services, memory)
        self.retention = Retention(services, inbox, ledger, memory)
        self._setup_due = self._recall_due = services.clock()
        self._repair_after = FIRST_REPAIR

    @classmethod
    async def open(
        cls, services: Services, inbox: Inbox, subscription: PPASubscription, first_sweep: datetime
    ) -> "Follower":
        archive = str(Archive.parse(subscription.spec.archive))
        records = Records(services.kube, subscription.namespace, subscription.name, archive)
        memory = await Memory.open(records, subscription, inbox.seen_at)
        follower = cls(services, inbox, subscription, Ledger(records, services.clock), memory)
        if memory.state.cursor:
            follower.sweeper.due = first_sweep
        return follower

    async def _recall_open_work(self) -> None:
        """No watch shows releases, or runs that have started. Another operator may have left some."""
        records, ledger = self.ledger.records, self.ledger
        for body in await records.unparsed(StageRun, NOT_DONE):
            self.inbox.runs.setdefault(body["metadata"]["name"], body)
        for release in await records.cached(PackageRelease, NOT_DONE):
            if release.key not in ledger.stored:
                if release.spec.package in ledger.histories:
                    ledger.stored[release.key] = release
                    ledger.observe(ledger.release(release.key) or release.release)
                self.agenda.unsaved.add(release.key)
        self._recall_due = self.services.clock() + RECALL_EVERY

    async def close(self) -> None:
        await self.retention.close()
        await self.runner.close()

    async def step(self, subscription: PPASubscription) -> None:
        if subscription is not self.subscription or self.services.clock() >= self._setup_due:
            await self._set_up(subscription)
        if self.services.clock() >= self._recall_due:
            await self._recall_open_work()
        await self.wind_down()
        if (pipeline := self.setup.pipeline) is None:
            return
        await Pass(self, pipeline).run()
        if self.setup.token and not self.access.is_resting:
            reader = self.access.reader()
            with self.access.watching():
                await self.registration.keep(reader, subscription, self.setup, self.sweeper.take("webhook"))
                await self.audit.run(reader, self.registration.hook, self.sweeper.take("deliveries"))
            if self.audit.secret_refused:
                self.audit.secret_refused = False
                self.registration.forget_secret()
        await self.retention.step(pipeline)
        self.ledger.evict_idle()

    async def wind_down(self) -> None:
        """Records the outcome of what has started. This goes on when the spec is wrong, or the subscription gone."""
        inbox, ledger = self.inbox, self.ledger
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
        await self.runner.resolve(self.subscription, self.setup.pipeline)

    async def _set_up(self, subscription: PPASubscription) -> None:
        before = self.setup
        setup = await set_up(self.services, subscription, before)
        if pipeline := setup.pipeline:
            state = self.memory.state
            is_first = subscription.metadata.generation == 1 and not state.horizons and not state.cursor
            await self.memory.save(with_horizons(state, pipeline, state.started_at if is_first else self.inbox.seen_at))
            if (pipeline, setup.blocked) != (before.pipeline, before.blocked):
                self.inbox.packages.update(self.ledger.histories)
                # A release that failed long ago can still stall under a new stage.
                stored = self.ledger.stored.items()
                self.agenda.unsaved.update(key for key, each in stored if each.status.source.status in ACTIVE)
            self.audit.expect(pipeline.event_types if setup.secret else (), subscription)
        self.subscription, self.setup = subscription, setup
        self.access.use(setup.token)
        self.sweeper.follow(subscription)
        self._repair_after = min(self._repair_after * 2, LONGEST_REPAIR) if setup.problems else FIRST_REPAIR
        wait = min(self._repair_after if setup.problems else REREAD_SECRETS, self.sweeper.interval)
        self._setup_due = self.services.clock() + wait

    def next_due(self) -> datetime:
        due = [self._setup_due, self.runner.next_due()]
        if self.setup.pipeline:
            due += [self.agenda.behind_since, self.retention.due, *self.agenda.wake.values()]
        if self.setup.pipeline and self.setup.token:
            reads = [self.sweeper.due, self.recorder.next_poll(), self.registration.due]
            if self.inbox.events or self.agenda.recheck or self.agenda.groups or self.agenda.unsaved:
                reads.append(self.services.clock())
            due.append(max(min(filter(None, reads)), self.access.resting_until))
        return min(filter(None, due))

    def status(self) -> SubscriptionStatus:
        subscription, pipeline = self.subscription, self.setup.pipeline
        webhook = self.registration.trouble or self.audit.condition()
        return SubscriptionStatus(
            conditions=(*self._readiness(), webhook, self._reachability()),
            webhook_path=webhook_path(subscription.namespace, subscription.name) if subscription.spec.webhook else None,
            event_types=pipeline.event_types if pipeline else None,
            last_sweep_time=self.sweeper.last,
            last_delivery_time=self.audit.last_delivery,
        )

    def _readiness(self) -> list[Condition]:
        """Flux reads Reconciling and Stalled rather than Ready."""
        has_swept = self.memory.state.cursor is not None
        problems: list[Problem | None] = [*self.setup.problems, self.access.problem, self.registration.problem]
        # An outage is Launchpad's trouble, not the subscription's, once that has been seen to work.
        if problem := next((each for each in problems if each and not (has_swept and isinstance(each, Retry))), None):
            state = "Reconciling" if isinstance(problem, Retry) else "Stalled"
            return [condition(name, name == state, problem.reason, problem.message) for name in ("Ready", state)]
        if not has_swept or not self.setup.pipeline:
            message = "Waiting for Launchpad's first answers."
            return [condition(name, name != "Ready", "FirstSweep", message) for name in ("Ready", "Reconciling")]
        if self.subscription.spec.suspend:
            return [condition("Ready", True, "Suspended", "Deliveries are stored, and no stage starts.")]
        return [
            condition(
                "Ready", True, "Following", f"Following {self.access.archive} in {self.subscription.spec.mode} mode."
            )
        ]

    def _reachability(self) -> Condition:
        outage = next((each for each in self.setup.problems if isinstance(each, Retry)), None)
        if problem := self.access.problem or outage:
            return condition("LaunchpadReachable", False, problem.reason, problem.message)
        if self.memory.state.cursor and self.setup.token:
            return condition("LaunchpadReachable", True, "Answering", "Launchpad answers.")
        return condition("LaunchpadReachable", None, "NotAsked", "Launchpad is not being asked.")
