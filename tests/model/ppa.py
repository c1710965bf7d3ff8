"""The simulated PPA, and which triggers hold in it. It reads the simulator's rows and uses none of ppaflow's rules."""

from collections import defaultdict
from datetime import timedelta
from typing import NamedTuple

from ppaflow_sandbox.launchpad import controls
from ppaflow_sandbox.launchpad.errors import Refusal

ARCHIVE = "ppa:acme/nightly"
STAGING = "ppa:acme/staging"
STABLE = "ppa:acme/stable"
PRODUCTION = "ppa:acme/production"
FAILED = ("FAILEDTOBUILD", "CHROOTWAIT", "FAILEDTOUPLOAD", "CANCELLED")
STALL = timedelta(hours=2)
NEVER_MS = 10**9


class Key(NamedTuple):
    """A release, one of its builds, or one attempt of that."""

    package: str
    version: str
    series: str
    architecture: str = ""
    attempt: str = ""

    @property
    def release(self):
        return Key(*self[:3])

    @property
    def build(self):
        return Key(*self[:4])

    def __repr__(self):
        return " ".join(filter(None, self))


def even_if_superseded(fact):
    """What is enough for a run that a person approved or asked for."""
    return f"{fact} (even if superseded)"


def _key(source):
    return Key(source.name, source.version, source.series.name)


def _attempt(key, build):
    return key._replace(architecture=build.architecture, attempt=build.date_started.isoformat())


class Ppa:
    def __init__(self, simulator, clock):
        self._simulator = simulator
        self._clock = clock
        self._archive = simulator.world.ensure_archive("acme", "nightly")
        self._stable = simulator.world.ensure_archive("acme", "stable")
        self._destinations = {STABLE: self._stable, PRODUCTION: simulator.world.ensure_archive("acme", "production")}
        # A queued copy waits for `finish_copies`, not for the real clock.
        controls.apply(simulator, "faults", {"copy_delay_ms": NEVER_MS})
        self.states = [set()]
        """After each change, every (fact, key) that held."""
        self.times = defaultdict(set)
        """Each time that a (fact, key) has had."""

    def change(self, control, key=None, /, **body):
        """Returns the events. Where Launchpad would refuse the change, nothing happens."""
        where = {"from": ARCHIVE, "to": ARCHIVE} if control == "copy" else {"archive": ARCHIVE}
        release = {"package": key.package, "version": key.version, "series": key.series} if key else {}
        self._clock.tick()
        try:
            answer = controls.apply(self._simulator, control, where | release | body)
        except Refusal:
            return []
        self.take_stock()
        return answer["events"]

    def take_stock(self):
        state = {("Promoted", _key(row)) for row in self._stable.sources.by_date}
        for source in self.sources().values():
            for fact, key, time in self._facts(source):
                state.add((fact, key))
                self.times[fact, key].add(time)
        self.states.append(state)

    def finish_copies(self):
        """Runs the queued copies and the destination's publisher. Returns whether there were any."""
        busy = [name for name, archive in self._destinations.items() if archive.queued_copies]
        for name in busy:
            self.change("publish", archive=name)
        return bool(busy)

    def destination_at(self, path):
        return next(name for name, archive in self._destinations.items() if archive.path == path)

    def arrived(self, destination):
        return {_key(row) for row in self._destinations[destination].sources.by_date}

    def listed(self, destination):
        """The releases that apt sees there, in noble."""
        suites = self._destinations[destination].suites.get("noble")
        return {Key(row.release.name, row.release.version, "noble") for row in (suites[0].rows if suites else ())}

    def set_ubuntu(self, packages):
        controls.apply(self._simulator, "ubuntu", {"series": "noble", "architecture": "amd64", "packages": packages})

    def fail_requests(self, rate):
        controls.apply(self._simulator, "faults", {"error_rate": rate})

    def sources(self):
        """The latest publication of each release, the most recent last."""
        return {_key(row): row for row in self._archive.sources.by_date}

    def active(self):
        return [key for key, source in self.sources().items() if source.active]

    def removals(self, key):
        rows = self._archive.versions.get((key.package, key.version), ())
        return [row.date_superseded for row in rows if row.series.name == key.series and not row.active]

    def failed_attempt(self, build_path):
        """What a retry of that build would replace, if it has failed."""
        builds = ((row, build) for row in self._archive.sources.by_date for build in row.builds)
        source, build = next(each for each in builds if each[1].path == build_path)
        return _attempt(_key(source), build) if build.state.name in FAILED else None

    def is_installable_from_stable(self, key):
        return any(_key(row) == key and row.date_published for row in self._stable.sources.by_date)

    def is_newer(self, key, other):
        sources = self.sources()
        is_same_lane = key._replace(version="") == other._replace(version="")
        return is_same_lane and sources[key.release].version_key > sources[other.release].version_key

    def has_failed_up_to(self, key):
        """Whether this version, or a lower one in its series, has ever had a failed build."""
        failed = (other for (fact, other), times in self.times.items() if fact == "BuildFailed" and times)
        return any(other == key or self.is_newer(key, other) for other in failed)

    def _facts(self, source):
        if not source.active:
            yield "Removed", _key(source), source.date_superseded
            yield even_if_superseded("Removed"), _key(source), source.date_superseded
        if source.status.name == "DELETED":
            yield "Deleted", _key(source), source.date_superseded
            if not source.date_published:
                yield "DeletedWhilePending", _key(source), source.date_superseded
            return
        for fact, key, *times in self._progress(source):
            time = max([source.date_created, *filter(None, times)])
            yield even_if_superseded(fact), key, time
            if source.active or fact == "SourceAccepted":
                yield fact, key, time

    def _progress(self, source):
        key = _key(source)
        yield "SourceAccepted", key
        if source.date_published:
            yield "SourcePublished", key, source.date_published
        builds = {*source.builds, *(row.build for row in source.binaries)}
        for build in builds:
            if build.state.name in FAILED:
                yield "BuildFailed", key, build.date_built
                yield "AttemptFailed", _attempt(key, build), build.date_built
            elif build.state.name == "MANUALDEPWAIT":
                yield "BuildBlocked", key, build.date_built
            elif build.state.name == "FULLYBUILT":
                yield "BuildSucceeded", key._replace(architecture=build.architecture), build.date_built
        if builds and all(build.state.name == "FULLYBUILT" for build in builds):
            yield "Built", key, *(build.date_built for build in builds)
            rows = [row for row in source.binaries if self._is_indexed(row) or not source.active]
            if source.date_published and {row.build for row in rows if row.date_published} == builds:
                yield "Published", key, source.date_published, *(row.date_published for row in rows)
                return
        if self._clock() >= source.date_created + STALL:
            yield "Stalled", key, source.date_created + STALL

    def _is_indexed(self, row):
        suites = self._archive.suites.get(row.series.name)
        listed = suites[0].rows if suites and row.status.name == "PUBLISHED" else ()
        return any((each.slot, each.version) == (row.slot, row.version) for each in listed)
