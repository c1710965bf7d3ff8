"""The simulated PPA, and which triggers hold in it. It reads the simulator's rows and uses none of ppaflow's rules."""

from collections import defaultdict
from typing import NamedTuple

from ppaflow_sandbox.launchpad import controls
from ppaflow_sandbox.launchpad.errors import Refusal

ARCHIVE = "ppa:acme/nightly"
STAGING = "ppa:acme/staging"
FAILED = ("FAILEDTOBUILD", "CHROOTWAIT", "FAILEDTOUPLOAD", "CANCELLED")


class Key(NamedTuple):
    package: str
    version: str
    series: str


class Ppa:
    def __init__(self, simulator, clock):
        self._simulator = simulator
        self._clock = clock
        self._archive = simulator.world.ensure_archive("acme", "nightly")
        self.states = [set()]
        """After each change, every (trigger, key) that held."""
        self.times = defaultdict(set)
        """Each time that a (trigger, key) has had."""

    def change(self, control, key=None, /, **body):
        """Returns the events. Where Launchpad would refuse the change, nothing happens."""
        where = {"from": ARCHIVE, "to": ARCHIVE} if control == "copy" else {"archive": ARCHIVE}
        self._clock.tick()
        try:
            answer = controls.apply(self._simulator, control, where | (key._asdict() if key else {}) | body)
        except Refusal:
            return []
        holding = {(name, key): time for key, row in self.sources().items() for name, time in self._triggers(row)}
        self.states.append(set(holding))
        for fact, time in holding.items():
            self.times[fact].add(time)
        return answer["events"]

    def fail_requests(self, rate):
        controls.apply(self._simulator, "faults", {"error_rate": rate})

    def sources(self):
        """The latest publication of each release, the most recent last."""
        return {Key(row.name, row.version, row.series.name): row for row in self._archive.sources.by_date}

    def active(self):
        return [key for key, source in self.sources().items() if source.active]

    def removals(self, key):
        rows = self._archive.versions[key.package, key.version]
        return [row.date_superseded for row in rows if row.series.name == key.series and not row.active]

    def is_newer(self, key, other):
        sources = self.sources()
        is_same_lane = (key.package, key.series) == (other.package, other.series)
        return is_same_lane and sources[key].version_key > sources[other].version_key

    def _triggers(self, source):
        def dated(*times):
            return max([source.date_created, *filter(None, times)])

        builds = {*source.builds, *(row.build for row in source.binaries)}
        is_built = builds and all(build.state.name == "FULLYBUILT" for build in builds)
        if source.status.name == "DELETED":
            yield "Deleted", source.date_superseded
        elif is_built:
            yield "BuiltEvenIfSuperseded", dated(*(build.date_built for build in builds))
        if not source.active:
            yield "Removed", source.date_superseded
            return
        yield "SourceAccepted", source.date_created
        if failed := [build for build in builds if build.state.name in FAILED]:
            yield "BuildFailed", min(dated(build.date_built) for build in failed)
        if is_built:
            yield "Built", dated(*(build.date_built for build in builds))
            rows = [row for row in source.binaries if row.status.name == "PUBLISHED" and self._is_indexed(row)]
            if source.date_published and {row.build for row in rows} == builds:
                yield "Published", dated(source.date_published, *(row.date_published for row in rows))

    def _is_indexed(self, row):
        suites = self._archive.suites.get(row.series.name)
        return suites and any((each.slot, each.version) == (row.slot, row.version) for each in suites[0].rows)
