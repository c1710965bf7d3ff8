"""Waiting for the publisher by looking at InRelease, which costs Launchpad's API nothing."""

import asyncio

from ppaflow.api.release import Release, ReleaseKey
from ppaflow.base.errors import Problem
from ppaflow.base.grouping import grouped
from ppaflow.launchpad.apt import NoIndex
from ppaflow.launchpad.publication import read_suite
from ppaflow.model.states import Outcome
from ppaflow.rules import progress
from ppaflow_operator.engine.queue import Item, Kind, Limit
from ppaflow_operator.engine.scope import Scope

LOOK = Item(Kind.INDEX)
LOOK_EVERY = 2.0
LOOK_WHEN_OVERDUE = 30.0


class IndexWatch:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._queue = scope, scope.queue
        self._seen: dict[ReleaseKey, str | None] = {}
        """The releases that await the publisher, each with the digest of its InRelease at the last look."""
        self._is_looking = False

    def follow(self, release: Release) -> None:
        self._seen.setdefault(release.key, None)
        is_overdue = progress.quiet_for(release, self._scope.services.clock()) > progress.PUBLISHER_OVERDUE
        self._queue.add(LOOK, at=self._scope.next_turn(LOOK_WHEN_OVERDUE if is_overdue else LOOK_EVERY))

    def is_free(self, _: Item) -> bool:
        return not self._is_looking

    def start(self, limit: Limit) -> None:
        if self._queue.take(Kind.INDEX, limit):
            self._is_looking = True
            self._scope.spawn(self._look())

    async def _look(self) -> None:
        pipeline = self._scope.config.pipeline
        followed = (key for key in self._seen if pipeline and not pipeline.whole.refusal(*key))
        known = filter(None, map(self._scope.cache.release, followed))
        releases = [each for each in known if progress.awaits_publication(each)]
        self._seen = {each.key: self._seen[each.key] for each in releases}
        try:
            by_series = grouped(releases, lambda each: each.key.series)
            await asyncio.gather(*map(self._compare, by_series, by_series.values()))
        except Exception as error:
            self._scope.fail(LOOK, error)
        else:
            self._queue.succeeded(LOOK)
            for each in releases:
                self.follow(each)
        finally:
            self._is_looking = False

    async def _compare(self, series: str, releases: list[Release]) -> None:
        now = self._scope.services.clock()
        try:
            index = await self._read(series, releases)
        except Problem:
            # The API has to tell, and the read that follows reports what is wrong.
            for each in releases:
                self._queue.add(
                    Item(Kind.POLL, each.key.package, each.key), at=now + progress.publisher_wait(each, now)
                )
            return
        for key in (each.key for each in releases):
            before, self._seen[key] = self._seen.get(key), index
            if before != index:
                # A change is news, as a delivery is. With nothing to compare, it may have come since the last read.
                self._queue.add(Item(Kind.READ if before else Kind.POLL, key.package, key), at=now)

    async def _read(self, series: str, releases: list[Release]) -> str:
        access = self._scope.access
        try:
            suite = await read_suite(access.reader(may_share=True), series, access.info)
        except NoIndex:
            return "none yet"
        # A pass waits only briefly for an index, so what it will need is fetched first.
        changed = (each for each in releases if self._seen.get(each.key) not in (None, suite.digest))
        built = {build.architecture for each in changed for build in progress.having(Outcome.SUCCEEDED, each.builds)}
        await asyncio.gather(*(self._scope.services.launchpad.apt.listed(suite, each) for each in built))
        return suite.digest
