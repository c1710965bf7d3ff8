"""One pass over a batch of packages: read, decide, apply, and read again whatever the decision asks for."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

from ppaflow.api.event import EventPhase, EventStatus, PackageUploadEvent
from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import StageRun
from ppaflow.api.stage import Trigger
from ppaflow.errors import Problem, Stall
from ppaflow.gather.look import Depth, Look
from ppaflow.kube import KUBE_ERRORS
from ppaflow.launchpad.rows import BadRow
from ppaflow.launchpad.webhooks import Webhooks
from ppaflow.rules.deliveries import after_asking, notice_of, without_asking
from ppaflow.rules.facts import Facts
from ppaflow.rules.occurrences import Notice, Waiting
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.plan import Change, Plan, decide
from ppaflow_operator.engine.executor import Executor
from ppaflow_operator.engine.queue import Item, Items, Kind
from ppaflow_operator.engine.scope import Scope
from ppaflow_operator.engine.sweeper import Found
from ppaflow_operator.metrics import PASS_DURATION, PASSES

PARTS = 8
"""A batch that fails is read again in this many parts, to find the package at fault."""
Package = str | None


def unit_of(pipeline: Pipeline, package: Package) -> Package:
    """The packages of a set or a snapshot are decided together, under None."""
    return None if pipeline.is_joint(package) else package


class Pass:
    def __init__(self, scope: Scope, executor: Executor, waiting: dict[Package, list[Waiting]], items: Items) -> None:
        assert scope.config.pipeline
        self._scope, self._cache, self._queue = scope, scope.cache, scope.queue
        self._executor = executor
        self._waiting = waiting
        self._items = items
        self._config, self._pipeline = scope.config, scope.config.pipeline
        self._packages = {item.package for item in items}
        self.units = {unit_of(self._pipeline, package) for package in self._packages}
        self._fresh: set[ReleaseKey] = set()
        """The releases that this pass has read in full."""
        self._events: dict[Item, PackageUploadEvent] = {}
        self._statuses: dict[Item, EventStatus] = {}
        self._notices: list[Notice] = []
        self._settled: dict[Package, set[ReleaseKey]] = {}
        """The packages for which all is decided, each with the releases that must stay open all the same."""
        self._failed: dict[Package, Exception] = {}
        self._unwritten: dict[str, StageRun] = {}
        """The runs that could not be written, as they were meant to be."""

    async def run(self) -> None:
        try:
            with PASS_DURATION.time():
                await self._open_deliveries()
                await self._read(
                    {i: v for i, v in self._items.items() if i.kind is not Kind.DECIDE and i not in self._statuses}
                )
                await self._settle()
        except Exception as error:
            self._failed |= dict.fromkeys(self._packages, error)
            self._settled.clear()
            for item in (each for each in self._items if each.kind in (Kind.READ, Kind.POLL)):
                self._scope.fail(item._replace(kind=Kind.READ), error, self._items[item])
        self._hand_over()

    async def _open_deliveries(self) -> None:
        """Settles those that Launchpad need not, or cannot, be asked about."""
        for package in self._packages & self._cache.unreadable.keys():
            self._cache.forget(package)
        for item in [each for each in self._items if each.kind is Kind.DELIVERY]:
            if not (body := self._scope.inbox.deliveries.get(item.what)):
                del self._items[item]
                continue
            try:
                event = self._events[item] = PackageUploadEvent.model_validate(body)
                status = without_asking(event, self._pipeline)
            except ValueError:
                message = "This version of ppaflow cannot read it. A sweep finds what it was about."
                self._statuses[item] = EventStatus(phase=EventPhase.IGNORED, reason="Unreadable", message=message)
                self._scope.listener.count_miss("Unreadable", f"delivery {item.what}")
                continue
            if status:
                self._statuses[item] = status
                self._notices += await self._notice(event)

    async def _notice(self, event: PackageUploadEvent) -> list[Notice]:
        """A rejection that was retried for hours is dated by Launchpad's record of it, where that can be read."""
        spec, hook, access = event.spec, self._scope.listener.hook, self._scope.access
        if not (notice := notice_of(event)) or spec.archive != access.archive.path:
            return []
        if hook and spec.delivery_id.isdigit() and not spec.recovered:
            with suppress(Problem):
                delivery = await Webhooks(access.reader()).delivery(hook, int(spec.delivery_id))
                if delivery and delivery.payload.get("package_upload") == spec.package_upload:
                    return [notice._replace(time=delivery.created_at)]
        return [notice]

    async def _read(self, items: Items, may_split: bool = True) -> None:
        """A stage starts as soon as what it rests on is known, which may be well before the rest."""
        scope, access = self._scope, self._scope.access
        if not items:
            return None
        events = {item: self._events[item] for item in items if item.kind is Kind.DELIVERY}
        swept = {
            item.what: found.current_rows(self._cache) for item, found in items.items() if isinstance(found, Found)
        }
        keys = {item.what for item in items if item not in events} - swept.keys()
        is_retry = items.keys() <= self._queue.faults().keys()
        may_share = all(item.kind is Kind.POLL or found for item, found in items.items())
        reader = access.reader(may_share=may_share, lane="retries" if is_retry or not may_split else "")
        look = Look(reader, self._cache, self._pipeline, self._config.series, scope.state.value.floor, access.info)
        verified = asyncio.ensure_future(scope.state.verify())
        try:
            async for depth in look.read(keys, list(events.values()), swept):
                await verified
                self._packages.update(key.package for key in look.keys)
                await self._start_early(look.keys, depth)
            await verified
        except KUBE_ERRORS:
            raise
        except Problem as problem:
            # What was read in part must be read again, even if its delivery now looks like no news.
            partial = {Item(Kind.READ, key.package, key): None for key in look.keys & self._cache.unsaved}
            return await self._isolate(partial | items, problem, may_split)
        finally:
            verified.cancel()
        access.answered(bool(look.keys))
        self._fresh |= look.keys | keys
        for key in look.keys:
            self._queue.drop(Item(Kind.POLL, key.package, key))
        for item in items:
            self._queue.succeeded(item)
        self._statuses |= {
            i: after_asking(event, self._pipeline, look.sightings[i.what]) for i, event in events.items()
        }
        return None

    async def _isolate(self, items: Items, problem: Problem, may_split: bool) -> None:
        """If the archive itself answers, the fault is some package's, and the others must not wait for it."""
        packages = list({item.package for item in items})
        if isinstance(problem, BadRow) and problem.package in packages and len(packages) > 1:
            await self._isolate({i: v for i, v in items.items() if i.package == problem.package}, problem, False)
            return await self._read({i: v for i, v in items.items() if i.package != problem.package}, may_split)
        is_archives = may_split and not await self._scope.access.is_sound()
        if may_split and not is_archives and len(packages) > 1:
            parts = [set(packages[start::PARTS]) for start in range(PARTS)]
            await asyncio.gather(
                *(self._read({i: v for i, v in items.items() if i.package in p}, False) for p in parts)
            )
            return None
        for item, value in items.items():
            self._events.pop(item, None)
            item, value = (item._replace(kind=Kind.READ), None) if item.kind is Kind.POLL else (item, value)
            if is_archives:
                self._queue.add(item, value)
            else:
                self._scope.fail(item, problem, value)

    async def _start_early(self, keys: set[ReleaseKey], depth: Depth) -> None:
        """On partial facts only starts are safe, and never `Stalled`. All the rest waits for the last depth."""
        only = Trigger.SOURCE_ACCEPTED if depth is Depth.SOURCE else None
        if depth is not Depth.PUBLICATION and (only is None or only in self._pipeline.triggers):
            async with self._executor.lock:
                packages = await self._load({key.package for key in keys})
                facts, plan = self._plan(packages, self._fresh | keys, only)
                await self._apply(
                    facts, [c for c in plan.changes if c.start and c.run.spec.trigger is not Trigger.STALLED]
                )

    async def _settle(self) -> None:
        """Each round settles at least one stage, so a package that needs many more than that never will."""
        unsettled = set(self._packages)
        for _ in range(3 * len(self._pipeline.steps) + 10):
            async with self._executor.lock:
                packages = await self._load(unsettled)
                ended = [run for run in self._cache.open_runs(packages) if run.phase.final]
                facts, plan = self._plan(packages, self._fresh)
                changed = await self._apply(facts, plan.changes)
            reads = {Item(Kind.READ, key.package, key): None for key in plan.recheck | self._wanted_groups(packages)}
            open_units = {unit_of(self._pipeline, package) for package in (*changed, *(i.package for i in reads))}
            await self._conclude({p for p in packages if unit_of(self._pipeline, p) not in open_units}, plan, ended)
            for item in reads if self._scope.access.is_resting else ():
                self._queue.add(item)
            reads = {item: None for item in reads if item not in self._queue or item not in self._queue.faults()}
            await self._read({} if self._scope.access.is_resting else reads)
            answered = {item.package for item in reads if item.what in self._fresh}
            unsettled = (
                changed
                | answered
                | (self._packages - self._settled.keys() - packages - self._failed.keys())
                & {key.package for key in self._fresh}
            )
            if not unsettled:
                return
        problem = Stall("Unsettled", "Its runs keep changing, and the decision never settles.")
        self._failed |= dict.fromkeys(unsettled, problem)

    def _wanted_groups(self, packages: Iterable[Package]) -> set[ReleaseKey]:
        """A request may name a base version of which nothing is recorded."""
        return {
            ReleaseKey(package, run.spec.version, "")
            for run in self._cache.open_runs(packages)
            if run.spec.requested_by and run.spec.version and not (run.spec.series or run.members or run.phase.final)
            for package in ([run.spec.package] if run.spec.package else self._pipeline.set_packages)
        } - self._fresh

    async def _load(self, packages: set[Package]) -> set[Package]:
        """Returns those of them, and of the packages that go with them, that can be decided."""
        cache, pipeline, packages = self._cache, self._pipeline, set(packages)
        # A set's runs are stored under None, and share lanes with any package's, also after `per` was edited.
        await cache.load({None, *packages})
        if any(map(pipeline.is_joint, packages)):
            packages |= {None, *pipeline.set_packages, *filter(pipeline.is_joint, cache.histories)}
        packages.update(key.package for run in cache.open_runs(packages & {None}) for key in run.members)
        await cache.load(packages)
        for package in packages & cache.unreadable.keys():
            # A group must not form without it.
            self._failed |= dict.fromkeys({package, unit_of(pipeline, package)}, cache.unreadable[package])
        self._packages |= packages
        for package in packages:
            self._settled.pop(package, None)
        return packages - cache.unreadable.keys()

    def _plan(self, packages: set[Package], fresh: set[ReleaseKey], only: Trigger | None = None) -> tuple[Facts, Plan]:
        scope, config = self._scope, self._config
        busy, now = self._executor.occupied(), scope.services.clock()
        facts = Facts(
            self._pipeline, scope.state.value, config.series, self._cache.histories, now, fresh, busy, config.blocked
        )

        def plan(some: Collection[Package]) -> Plan:
            releases = [key for package in some for key in self._cache.open_releases(package)]
            notices = [notice for notice in self._notices if notice.package in some]
            return decide(facts, config.subscription.namespace, some, releases, notices, only)

        with suppress(Exception):
            return facts, plan(packages)
        # Whatever trips the rules up in one package must not hold up the others.
        units = defaultdict(set)
        for package in packages:
            units[unit_of(self._pipeline, package)].add(package)
        for some in units.values():
            try:
                plan(some)
            except Exception as error:
                self._failed |= dict.fromkeys(some, error)
                packages -= some
        return facts, plan(packages)

    async def _apply(self, facts: Facts, changes: Iterable[Change]) -> set[Package]:
        """Returns the packages that have to be decided again."""
        is_set_unreadable = any(map(self._pipeline.is_joint, self._cache.unreadable))
        wanted = [
            change
            for change in changes
            if change.run.name not in self._unwritten and (change.run.spec.package or not is_set_unreadable)
        ]
        changed, failed = await self._executor.apply(self._config, facts, wanted)
        for (run, status, _), error in failed:
            self._failed[run.spec.package] = error
            self._unwritten[run.name] = run.but(status=status)
        return changed

    async def _conclude(self, packages: set[Package], plan: Plan, ended: list[StageRun]) -> None:
        self._settled |= {package: set() for package in packages}
        for key in plan.timed:
            self._settled.get(key.package, set()).add(key)
        for package in packages:
            self._waiting.pop(package, None)
            if package in plan.wake:
                self._queue.add(Item(Kind.DECIDE, package), at=plan.wake[package])
        for group in plan.waiting:
            if group.key.package in packages:
                self._waiting.setdefault(group.key.package, []).append(group)
        # A failure, a retry or a copy within the PPA is done once all that follows from it is stored.
        failed = {unit_of(self._pipeline, package) for package in self._failed}
        closing = (
            r for r in ended if r.spec.package in packages and unit_of(self._pipeline, r.spec.package) not in failed
        )
        self._failed |= await self._executor.close_runs(closing, packages)

    def _hand_over(self) -> None:
        """Leaves the rest to the recorder. What is unfinished stays open, so that a restart comes back to it."""
        cache, queue, now = self._cache, self._queue, self._scope.services.clock()
        unwritten = {key for run in self._unwritten.values() for key in run.members}
        for package in self._packages:
            if package in self._failed:
                self._scope.fail(Item(Kind.DECIDE, package), self._failed[package])
            else:
                queue.succeeded(Item(Kind.DECIDE, package))
            if (
                package in cache.histories
                and package not in cache.unreadable
                and (keys := cache.open_releases(package))
            ):
                held = self._settled[package] | unwritten if package in self._settled else set(keys)
                queue.add(Item(Kind.RECORD, package), held, now)
        for item in (each for each in self._items if each.kind is Kind.DELIVERY):
            status = self._statuses.get(item)
            self._scope.inbox.unchecked.discard(item.what)
            about = (status and status.package) or item.package
            if error := self._failed.get(about) or (
                item not in queue and not status and self._failed.get(item.package)
            ):
                self._scope.fail(item, error)
            elif status and any(notice.package == about for notice in self._notices) and about not in self._settled:
                queue.retry(item, None)
            elif status:
                queue.add(Item(Kind.EVENT, about, item.what), status, now)
        PASSES.labels("retry" if self._failed else "ok").inc()
