"""What the cluster and Launchpad know of one version, for one subscription."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import PackageRelease, Release, ReleaseKey
from ppaflow.base.errors import Problem
from ppaflow.base.names import package_selector
from ppaflow.gather.past import look_at
from ppaflow.kube import Refused
from ppaflow.launchpad.assemble import with_binaries
from ppaflow.launchpad.client import Client
from ppaflow.launchpad.session import Token
from ppaflow.launchpad.survey import Survey
from ppaflow.model.series import SeriesTable
from ppaflow.model.states import ACTIVE
from ppaflow.rules.facts import Facts
from ppaflow.rules.schemes import Scheme
from ppaflow.rules.state import State
from ppaflow.rules.version_forms import is_glob, meant_by
from ppaflow.store.cache import Cache
from ppaflow.store.records import histories
from ppaflow_cli import launchpad
from ppaflow_cli.cluster.access import Followed

LAUNCHPAD_SECONDS = 15
MAX_EVENTS = 200


class Version:
    facts: Facts

    def __init__(self, followed: Followed, package: str, version: str | None) -> None:
        self.followed = followed
        self.package = package
        self.version = version
        self.scheme = Scheme(SeriesTable(), followed.spec.series_suffix)
        self.releases: list[Release] = []
        """Those of that version, in any series."""
        self.events: list[PackageUploadEvent] = []
        self.hint = ""
        """If there is no such release, what is nearest."""
        self.has_launchpad = True
        self.notes: list[str] = []

    async def read(self, client: Client, token: Token) -> "Version":
        package, records = self.package, self.followed.records
        cache, survey = Cache(records), Survey(await self.followed.reader(client, token), [package])
        state, *_ = await asyncio.gather(self._state(), cache.load([package, None]), self._find(survey))
        self.notes += [each.message for each in cache.unreadable.values()]
        recorded = dict(cache.histories[package].releases)
        keys = self._choose([*recorded, *survey.publications[package]])
        pipeline, fault = self.followed.pipeline(self.scheme.series)
        self.notes += filter(None, [fault])
        if keys and pipeline.is_joint(package):
            labels = "" if pipeline.snapshots else package_selector(pipeline.set_packages)
            cache.histories = histories(await records.cached(PackageRelease, labels), ()) | cache.histories
        self.facts = self.followed.facts(pipeline, state, self.scheme.series, cache.histories)
        if self.has_launchpad:
            async with self._asking_launchpad():
                await look_at(survey, cache, pipeline, self.scheme.series, self.facts.state.floor, keys)
                cache.observe(await _with_present_binaries(survey, filter(None, map(cache.release, keys))))
        if not self.has_launchpad:
            # A look that was cut short leaves releases without their builds.
            cache.histories[package].releases = recorded
        self.releases = list(filter(None, map(cache.release, keys)))
        typed = [self.version] if self.version and not is_glob(self.version) else []
        await self._read_events({key.version for key in keys} or typed)
        return self

    async def _state(self) -> State | None:
        try:
            return await self.followed.records.state()
        except Refused:
            note = "You may not read ConfigMaps here, so horizons are taken to be the subscription's creation."
            self.notes.append(note)
            return None

    def _choose(self, keys: Iterable[ReleaseKey]) -> list[ReleaseKey]:
        return (meant_by(self.version, keys, self.scheme) or [[]])[-1]

    @asynccontextmanager
    async def _asking_launchpad(self) -> AsyncIterator[None]:
        try:
            async with launchpad.within(LAUNCHPAD_SECONDS):
                yield
        except Problem as problem:
            self.has_launchpad = False
            self.notes.append(f"This rests on the cluster's records alone. {problem.message}")

    async def _find(self, survey: Survey) -> None:
        reader, package, version = survey.reader, self.package, self.version
        async with self._asking_launchpad(), launchpad.explained(reader):
            series, is_whole = await asyncio.gather(reader.client.series(), survey.read_newest(package))
            self.scheme = Scheme(series, self.followed.spec.series_suffix)
            if version and not is_glob(version) and not is_whole:
                await survey.read_history([ReleaseKey(package, version, "")], self.scheme)
            if not self._choose(survey.publications[package]):
                self.hint = await launchpad.absence_hint(reader, package, version)

    async def _read_events(self, versions: Iterable[str]) -> None:
        """Those of these versions, and those of the package that nobody has put a version to."""
        fields = (f"status.package={self.package},status.version={each}" for each in ("", *versions))
        found = await asyncio.gather(*(self.followed.events(each, MAX_EVENTS) for each in fields))
        if any(len(some) == MAX_EVENTS for some in found[1:]):
            self.notes.append(f"Only the last {MAX_EVENTS} deliveries of one version are shown.")
        self.events = [event for some in found for event in some]


async def _with_present_binaries(survey: Survey, releases: Iterable[Release]) -> list[Release]:
    """A look takes a record's word that a release is published, but its binaries can be taken over or deleted."""
    listed = [each for each in releases if each.source.status in ACTIVE and any(b.installable for b in each.builds)]
    rows = await survey.binaries(listed)
    return [with_binaries(each, rows[each.key]) for each in listed]
