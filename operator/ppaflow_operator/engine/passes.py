"""One pass over a batch of packages: read, decide, apply, and read again whatever the decision asks for."""

import asyncio
from collections.abc import Iterable

from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import StageRun
from ppaflow.api.stage import Trigger
from ppaflow.base.errors import Problem, Stall
from ppaflow.gather.look import Depth, Look
from ppaflow.kube import KUBE_ERRORS, Conflict
from ppaflow.launchpad.rows import BadRow
from ppaflow.rules.deliveries import after_asking
from ppaflow.rules.facts import Facts
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.plan import Plan, decide
from ppaflow_operator.engine.deliveries import Deliveries
from ppaflow_operator.engine.executor import Executor
from ppaflow_operator.engine.found import Found
from ppaflow_operator.engine.queue import Item, Items, Kind
from ppaflow_operator.engine.read_ahead import ReadAhead
from ppaflow_operator.engine.scope import Scope
from ppaflow_operator.metrics import PASS_DURATION, PASSES

Package = str | None


def unit_of(pipeline: Pipeline, package: Package) -> Package:
    """The packages of a set or a snapshot are decided together, under None."""
    return None if pipeline.is_joint(package) else package


class Pass:
    def __init__(self, scope: Scope, executor: Executor, items: Items, ahead: ReadAhead | None) -> None:
        assert scope.config.pipeline
        self._scope, self._cache, self._queue = scope, scope.cache, scope.queue
        self._config, self._pipeline = scope.config, scope.config.pipeline
        self._executor = executor
        self._items = items
        self._ahead = ahead
        self._deliveries = Deliveries(scope, self._pipeline)
        self._packages = {item.package for item in items}
        self._touched = set(self._packages)
        """Those of them that are not there just for a set or a snapshot."""
        self._fresh: set[ReleaseKey] = set()
        """The releases that this pass has read in full."""
        self._settled: dict[Package, set[ReleaseKey]] = {}
        """The packages for which all is decided, each with the releases that must stay open all the same."""
        self._failed: dict[Package, Exception] = {}
        self._unwritten: dict[str, StageRun] = {}

    async def run(self) -> None:
        try:
            with PASS_DURATION.time():
                for package in self._packages & self._cache.unreadable.keys():
                    self._cache.forget(package)
                # The gauges count what is loaded, and must not wait for Launchpad.
                await self._cache.load(item.package for item in self._items if item.kind is Kind.DECIDE)
                for item in self._items:
                    if item.kind is Kind.DELIVERY:
                        await self._deliveries.open(item)
                keys = {item: found for item, found in self._items.items() if isinstance(item.what, ReleaseKey)}
                await self._read(keys | dict.fromkeys(self._deliveries.unasked))
                await self._settle()
        except Exception as error:
            self._settled.clear()
            self._deliveries.statuses.clear()
            self._retry(self._items, error)
        self._hand_over()

    async def _read(self, items: Items) -> None:
        """A stage starts as soon as what it rests on is known, which may be well before the rest."""
        scope, access, deliveries = self._scope, self._scope.access, self._deliveries
        if not items:
            return
        events = {item: deliveries.unasked[item] for item in items if item.kind is Kind.DELIVERY}
        finds = {item.what: found for item, found in items.items() if isinstance(found, Found)}
        keys = {item.what for item in items if item not in events} - finds.keys()
        known = await self._ahead.rows(keys, events.values()) if self._ahead else {}
        known |= {key: found.current_rows(self._cache) for key, found in finds.items()}
        # A delivery or a recheck shares no answer, and a retry's failures do not slow the others down.
        may_share = all(item.kind is Kind.POLL or found for item, found in items.items())
        reader = access.reader(
            may_share=may_share, lane="retries" if items.keys() <= self._queue.faults().keys() else ""
        )
        look = Look(reader, self._cache, self._pipeline, self._config.series, scope.state.value.floor, access.info)
        verified = asyncio.ensure_future(scope.state.verify())
        try:
            async for depth in look.read(keys, list(events.values()), known):
                await verified
                self._touched.update(key.package for key in look.keys)
                self._packages |= self._touched
                await self._start_early(look.keys, depth)
            await verified
        except Problem as problem:
            # What was read in part must be read again, even if its delivery now looks like no news.
            items = {Item(Kind.READ, key.package, key): None for key in look.keys & self._cache.unsaved} | items
            is_ours = isinstance(problem, (BadRow, *KUBE_ERRORS)) or await access.is_sound()
            self._retry(items, problem if is_ours else None)
            return
        finally:
            verified.cancel()
        access.answered(bool(look.keys))
        self._fresh |= look.keys | keys
        for key in look.keys:
            self._queue.drop(Item(Kind.POLL, key.package, key))
            if self._queue.is_backing_off(failed := Item(Kind.READ, key.package, key)):
                self._queue.succeeded(failed)
                self._queue.add(failed)
        for item in items.keys() - events.keys():
            self._queue.succeeded(item)
        for item, event in events.items():
            deliveries.statuses[item] = after_asking(event, self._pipeline, look.sightings[item.what])

    def _retry(self, items: Items, error: Exception | None) -> None:
        """With no `error`, the whole archive is at fault. A batch's failure is nobody's until it has been split."""
        packages = {item.package for item in items}
        culprit = error.package if isinstance(error, BadRow) and error.package in packages else None
        for item, value in items.items():
            if error is None or culprit not in (None, item.package):
                self._queue.add(item, value)
            else:
                item = item._replace(kind=Kind.READ) if item.kind is Kind.POLL else item
                self._scope.fail(item, error, value, is_known=bool(culprit) or len(packages) == 1)

    async def _start_early(self, keys: set[ReleaseKey], depth: Depth) -> None:
        """On partial facts only starts are safe, and never `Stalled`. All the rest waits for the last depth."""
        only = Trigger.SOURCE_ACCEPTED if depth is Depth.SOURCE else None
        if depth is not Depth.PUBLICATION and (only is None or only in self._pipeline.triggers):
            await self._decide({key.package for key in keys}, self._fresh | keys, only, starts_only=True)

    async def _settle(self) -> None:
        """Each round settles at least one stage, so a package that needs many more than that never will."""
        unsettled = set(self._packages)
        for _ in range(3 * len(self._pipeline.steps) + 10):
            wanted, unsettled = await self._decide(unsettled, self._fresh)
            reads: Items = {Item(Kind.READ, key.package, key): None for key in wanted}
            if self._scope.access.is_resting:
                self._retry(reads, None)
            else:
                await self._read({item: None for item in reads if not self._queue.is_backing_off(item)})
            unsettled |= {key.package for key in wanted & self._fresh}
            if not unsettled:
                return
        self._failed |= dict.fromkeys(unsettled, Stall("Unsettled", "Its decision never settles."))

    async def _decide(
        self, packages: set[Package], fresh: set[ReleaseKey], only: Trigger | None = None, starts_only: bool = False
    ) -> tuple[set[ReleaseKey], set[Package]]:
        """Decides and applies. Returns what the decision wants read, and the packages whose runs have changed."""
        scope, cache, config = self._scope, self._cache, self._config
        async with self._executor.lock:
            await self._executor.slots.load()
            packages = await self._load(packages)
            if scope.has_outdated(config):
                raise Conflict("Edited", "The subscription was edited meanwhile.")
            open_runs, now, busy = cache.open_runs(packages), scope.services.clock(), self._executor.occupied()
            facts = Facts(
                self._pipeline,
                scope.state.value,
                config.series,
                cache.histories,
                now,
                fresh,
                busy,
                config.blocked,
                self._executor.held.holds(),
                self._executor.slots.count(),
            )
            releases = [key for package in packages for key in cache.open_releases(package)]
            notices = [notice for notice in self._deliveries.notices if notice.package in packages]
            touched = self._touched | {item.package for item in self._queue.faults()}
            plan = decide(facts, config.subscription.namespace, packages, releases, notices, only, packages - touched)
            # A group must not form without a package that cannot be read.
            has_gap = any(map(self._pipeline.is_joint, cache.unreadable))
            changes = [
                change
                for change in plan.changes
                if change.run.name not in self._unwritten
                and (change.run.spec.package or not has_gap)
                and (not starts_only or (change.start and change.run.spec.trigger is not Trigger.STALLED))
            ]
            changed, failed = await self._executor.apply(config, facts, changes)
        self._touched |= changed
        for (run, status, _), error in failed:
            self._failed[run.spec.package], self._unwritten[run.name] = error, run.but(status=status)
        wanted = plan.recheck | (self._requested_groups(open_runs) - fresh)
        if not starts_only:
            unsettled = self._units({*changed, *cache.unreadable, *(key.package for key in wanted)})
            await self._conclude(packages, plan, unsettled, [run for run in open_runs if run.phase.final])
        return wanted, changed

    async def _load(self, packages: set[Package]) -> set[Package]:
        """Returns those of them, and of the packages that go with them, that can be decided."""
        cache, pipeline, packages = self._cache, self._pipeline, set(packages)
        # A set's runs are stored under None, and share lanes with any package's, also after `per` was edited.
        await cache.load({None, *packages})
        if any(map(pipeline.is_joint, packages)):
            packages |= {None, *pipeline.set_packages, *filter(pipeline.is_joint, cache.histories)}
        packages.update(key.package for run in cache.open_runs(packages & {None}) for key in run.members)
        await cache.load(packages)
        self._packages |= packages
        self._failed |= {package: cache.unreadable[package] for package in packages & cache.unreadable.keys()}
        return packages - cache.unreadable.keys()

    def _units(self, packages: Iterable[Package]) -> set[Package]:
        return {unit_of(self._pipeline, package) for package in packages}

    def _requested_groups(self, runs: Iterable[StageRun]) -> set[ReleaseKey]:
        """A request may name a base version of which nothing is recorded."""
        return {
            ReleaseKey(package, run.spec.version, "")
            for run in runs
            if run.spec.requested_by and run.spec.version and not (run.spec.series or run.members or run.phase.final)
            for package in ([run.spec.package] if run.spec.package else self._pipeline.set_packages)
        }

    async def _conclude(
        self, packages: set[Package], plan: Plan, unsettled: set[Package], ended: list[StageRun]
    ) -> None:
        for package in packages:
            self._settled.pop(package, None)
            if unit_of(self._pipeline, package) not in unsettled:
                self._settled[package] = set()
            if package in plan.wake:
                self._queue.add(Item(Kind.DECIDE, package), at=plan.wake[package])
        for key in plan.timed:
            self._settled.get(key.package, set()).add(key)
        self._scope.waiting = [each for each in self._scope.waiting if each.key.package not in packages] + plan.waiting
        # A failure, a retry or a copy within the PPA is done once all that follows from it is stored.
        unsettled |= self._units(self._failed)
        closing = [run for run in ended if unit_of(self._pipeline, run.spec.package) not in unsettled]
        self._failed |= await self._executor.close_runs(closing, packages)

    def _hand_over(self) -> None:
        """Leaves the rest to the recorder. What is unfinished stays open, so that a restart comes back to it."""
        cache, queue, now = self._cache, self._queue, self._scope.services.clock()
        unwritten = {key for run in self._unwritten.values() for key in run.members}
        for package in self._packages:
            if error := self._failed.get(package):
                self._scope.fail(Item(Kind.DECIDE, package), error)
            elif package in self._settled:
                queue.succeeded(Item(Kind.DECIDE, package))
            if (
                package in cache.histories
                and package not in cache.unreadable
                and (keys := cache.open_releases(package))
            ):
                held = self._settled[package] | unwritten if package in self._settled else set(keys)
                queue.add(Item(Kind.RECORD, package), held, now)
        self._scope.inbox.unchecked.difference_update(item.what for item in self._items)
        for item, status in self._deliveries.statuses.items():
            if error := self._failed.get(package := status.package or item.package):
                self._scope.fail(item, error)
            else:
                queue.succeeded(item)
                queue.add(Item(Kind.EVENT, package, item.what), status, now)
        PASSES.labels("retry" if self._failed else "ok").inc()
