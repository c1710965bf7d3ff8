"""From deliveries, a sweep's finds and polls to the releases that they are about, as they are now."""

import asyncio
from collections.abc import Collection, Iterable, Sequence

from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import Release, ReleaseKey
from ppaflow.api.stage import Trigger
from ppaflow.launchpad.publication import was_installable
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import link_id
from ppaflow.launchpad.survey import FEW, Survey, needs_builds
from ppaflow.launchpad.sweep import Swept
from ppaflow.rules.deliveries import Sighting, claimed_key
from ppaflow.rules.facts import listing_of
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.retention import flagged, is_below
from ppaflow.rules.schemes import Scheme
from ppaflow.rules.series import SeriesTable
from ppaflow.rules.status import ACTIVE, REMOVED, Outcome, build_outcome
from ppaflow_operator.ledger import Ledger
from ppaflow_operator.memory import Memory


class Look:
    """One batch of reads. `begin` finds the sources; the caller goes on with `survey`."""

    def __init__(self, reader: Reader, ledger: Ledger, memory: Memory, pipeline: Pipeline, series: SeriesTable) -> None:
        self._reader = reader
        self._ledger = ledger
        self._memory = memory
        self._pipeline = pipeline
        self._scheme = Scheme(series, pipeline.spec.series_suffix)
        self.survey = Survey(reader, ())
        self.has_asked = False
        self.keys: set[ReleaseKey] = set()
        """Every release that was asked about, found or not."""
        self.sightings: dict[str, Sighting | None] = {}
        """What each event turned out to be about."""

    async def begin(
        self,
        keys: Collection[ReleaseKey],
        events: Sequence[PackageUploadEvent] = (),
        swept: Swept | None = None,
        groups: Collection[ReleaseKey] = (),
    ) -> list[Release]:
        """`groups` are base versions, with no series, whose members are wanted."""
        self.sightings = {event.name: seen for event in events if (seen := self._already_seen(event))}
        events = [event for event in events if event.name not in self.sightings]
        listings = {key for key in keys if not key.version}
        self.keys = (set(keys) - listings) | await self._news(swept)
        named = {event.spec.package_name for event in events if event.spec.package_name}
        packages = named | {key.package for key in (*self.keys, *groups, *listings)}
        if not events and not packages:
            return []
        self.has_asked = True
        survey = self.survey = Survey(self._reader, packages)
        survey.learn(swept.sources if swept else ())
        unsettled = (key for key in self.keys if not (known := self._ledger.release(key)) or needs_builds(known))
        survey.prefetch(
            sources=named | {key.package for key in self.keys if not survey.source(key)},
            builds=named | {key.package for key in unsettled},
        )
        # The survey keeps these for later, so that rechecking a published release also waits for Launchpad once.
        rechecked = map(self._ledger.release, self.keys if Trigger.PUBLISHED in self._pipeline.triggers else ())
        binaries = survey.binaries([each for each in rechecked if each and was_installable(each)])
        await asyncio.gather(self._ledger.load(packages), self._memory.verify(), self._sight(events), binaries)

        claimed = {event.name: key for event in events if (key := claimed_key(event))}
        sighted = {seen.key for event in events if (seen := self.sightings.get(event.name)) and seen.key}
        self.keys |= {key for key in (*claimed.values(), *sighted) if self._follows(key)}
        listings = await self._list(listings, packages)
        releases = await self._releases(self.keys)
        # A sweep's overlap, or a replay, leads to what was pruned. Only a run that asks brings such a record back.
        floor = self._memory.state.floor
        pruned = {each.key for each in releases if is_below(each.source, floor) and not self._ledger.release(each.key)}
        self.keys -= pruned - set(keys)
        releases = [each for each in releases if each.key in self.keys]
        for name, key in claimed.items():
            source = survey.source(key)
            self.sightings[name] = Sighting(key, None, source.status) if source else None
        releases = await self._with_history(releases, groups)
        self.keys |= listings
        return releases

    async def _list(self, wanted: set[ReleaseKey], packages: set[str]) -> set[ReleaseKey]:
        """Adds to `keys` whatever a listing shows to differ from the records. Returns the listings that are whole."""
        survey, ledger = self.survey, self._ledger
        if not any(step.selector.grouped for step in self._pipeline.steps.values()):
            return wanted
        is_all = listing_of(None) in wanted
        # One or two packages are listed by name anyway.
        names = {key.package for key in wanted} | (packages if len(packages) <= FEW else set())
        await survey.read_active(None if is_all else names)
        whole = {name for name in packages if survey.knows_active(name)}
        if is_all:
            whole |= {
                name for name in (*survey.publications, *ledger.histories) if name and self._pipeline.is_joint(name)
            }
        await ledger.load(whole)
        for package in whole:
            for key in {*survey.publications[package], *ledger.histories[package].releases}:
                now, known = survey.source(key), ledger.release(key)
                is_active = any(each and each.status in ACTIVE for each in (now, known and known.source))
                if is_active and now != (known and known.source) and self._follows(key):
                    self.keys.add(key)
        return wanted | set(map(listing_of, whole - {"*"}))

    def _follows(self, key: ReleaseKey) -> bool:
        return not self._pipeline.whole.refusal(*key)

    async def _releases(self, keys: Collection[ReleaseKey]) -> list[Release]:
        await self._ledger.load({key.package for key in keys})
        known = {key: release for key in keys if (release := self._ledger.release(key))}
        return await self.survey.releases(keys, known)

    def _already_seen(self, event: PackageUploadEvent) -> Sighting | None:
        """An upload or a successful build that an earlier batch has found cannot be news."""
        spec = event.spec
        history = self._ledger.histories.get(spec.package_name)
        for release in history.releases.values() if history else ():
            if release.key == claimed_key(event) and release.source.upload == link_id(spec.package_upload or "0"):
                return Sighting(release.key, None, release.source.status)
            for build in release.builds if spec.build else ():
                if build.id == link_id(spec.build or "0") and build_outcome(build.state) is Outcome.SUCCEEDED:
                    return Sighting(release.key, build.architecture, build.state)
        return None

    async def _news(self, swept: Swept | None) -> set[ReleaseKey]:
        """A sweep overlaps the one before, so much of what it lists is recorded already."""
        if not swept:
            return set()
        # A record that match has since come to leave out must still learn of its removal, or it is never pruned.
        sources = [row for row in swept.sources if self._follows(row.key) or row.source.status in REMOVED]
        builds = [row for row in swept.builds if self._follows(row.key)]
        await self._ledger.load({row.key.package for row in sources} | {row.key.package for row in builds})
        keys = set()
        for key, source in sources:
            known = self._ledger.release(key)
            if (known.source != source and source.id >= known.source.id) if known else self._follows(key):
                keys.add(key)
        for key, _, _, build in builds:
            known = self._ledger.release(key)
            attempts = [(each.id, each.state, each.started_at) for each in known.builds] if known else []
            if (build.id, build.state, build.started_at) not in attempts:
                keys.add(key)
        return keys

    async def _sight(self, events: Iterable[PackageUploadEvent]) -> None:
        """A build or a binary upload names no version, so Launchpad has to say which release it belongs to."""
        builds = {event.name: event.spec for event in events if event.spec.build}
        uploads = {e.name: e.spec.package_upload for e in events if e.spec.package_upload and not claimed_key(e)}
        build_rows, upload_rows = await asyncio.gather(
            self.survey.builds_by_id({link_id(spec.build or "0"): spec.package_name for spec in builds.values()}),
            self.survey.uploads(set(uploads.values())),
        )
        for name, spec in builds.items():
            row = build_rows.get(link_id(spec.build or "0"))
            self.sightings[name] = Sighting(row.key, row.build.architecture, row.build.state) if row else None
        for name, path in uploads.items():
            upload = upload_rows.get(link_id(path))
            self.sightings[name] = Sighting(upload.key, upload.architecture, upload.status) if upload else None

    async def _with_history(self, releases: list[Release], groups: Collection[ReleaseKey]) -> list[Release]:
        """Adds what groups and recoveries need to know of earlier versions, and marks what was pruned before."""
        floor = self._memory.state.floor
        wide = self._pipeline.needs_predecessors
        new = [release for release in releases if not self._ledger.release(release.key)]
        # Launchpad never takes the same version twice as an upload, so only a copy can bring a pruned one back.
        curious = [release.key for release in new if wide or (floor and release.source.upload is None)]
        if curious or groups:
            await self.survey.read_history([*curious, *groups], self._scheme)
        if wide:
            kin = self._kin([*curious, *groups]) - self.keys
            self.keys |= kin
            releases = releases + await self._releases(kin)
        return [each if self._ledger.release(each.key) else self._flagged(each) for each in releases]

    def _kin(self, keys: Iterable[ReleaseKey]) -> set[ReleaseKey]:
        """The unrecorded uploads of their releases, of the ones before, and of earlier ones that are still active."""
        by_package: dict[str, set[ReleaseKey]] = {}
        for key in keys:
            by_package.setdefault(key.package, set()).add(key)
        kin: set[ReleaseKey] = set()
        for package, some in by_package.items():
            others = [other for other in self.survey.publications[package] if self._follows(other)]
            kin |= self._scheme.with_predecessors(some, others)
            kin.update(other for other in others if (source := self.survey.source(other)) and source.status in ACTIVE)
        return {key for key in kin if not self._ledger.release(key)}

    def _flagged(self, release: Release) -> Release:
        if (floor := self._memory.state.floor) is None:
            return release
        package = release.key.package
        publications = {key: list(sources.values()) for key, sources in self.survey.publications[package].items()}
        return flagged(release, publications, self._ledger.histories[package].releases.values(), floor, self._scheme)
