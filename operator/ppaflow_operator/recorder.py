"""The writes that no stage waits for: PackageReleases, the status of events, and finished Jobs' TTLs."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import islice

from ppaflow.api.base import dated
from ppaflow.api.event import EventStatus, PackageUploadEvent
from ppaflow.api.release import Release, ReleaseFacts, ReleaseKey, ReleasePhase, ReleaseStatus
from ppaflow.kube import NotFound
from ppaflow.names import DONE_LABEL
from ppaflow.rules import progress
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.status import ACTIVE
from ppaflow_operator.announcer import PATIENCE
from ppaflow_operator.audit import Audit
from ppaflow_operator.desk import Desk
from ppaflow_operator.job_cleanup import give_ttls
from ppaflow_operator.ledger import NO_MANAGED_FIELDS
from ppaflow_operator.metrics import EVENTS_PROCESSED
from ppaflow_operator.services import in_parallel

MAX_LINKED_RUNS = 20
BATCH = 64


class Recorder:
    def __init__(self, desk: Desk, audit: Audit) -> None:
        self._desk = desk
        self._services = desk.services
        self._ledger = desk.ledger
        self._audit = audit

    async def catch_up(self, pipeline: Pipeline, may_give_way: bool) -> None:
        """Between batches it gives way to whatever may start a stage, for as long as PATIENCE."""
        desk, agenda, inbox, now = self._desk, self._desk.agenda, self._desk.inbox, self._services.clock()
        agenda.behind_since = agenda.behind_since or now
        is_patient = abs(now - agenda.behind_since).total_seconds() < PATIENCE
        # A release that a run may still rest on stays open, so that a restart comes back to it.
        waiting = {key.package for key in agenda.recheck} & agenda.decided
        held = agenda.timed | {key for package in waiting for key in desk.open_releases(package)}
        while agenda.decided or agenda.statuses or inbox.spent_jobs:
            if is_patient and (may_give_way or not agenda.decided) and self._has_stages_to_start():
                return
            if packages := set(islice(agenda.decided, BATCH)):
                await self._save_releases(pipeline, packages, held)
            elif names := list(islice(agenda.statuses, BATCH)):
                await self._save_events({name: agenda.statuses.pop(name) for name in names})
            else:
                names = list(islice(inbox.spent_jobs, BATCH))
                await give_ttls(self._services.kube, desk.subscription.namespace, inbox, names)
        desk.polls.keep_only(self._ledger.release)
        agenda.behind_since = None

    def _has_stages_to_start(self) -> bool:
        desk = self._desk
        has_deliveries = len(desk.inbox.events) > len(desk.agenda.statuses) and not desk.access.is_resting
        return has_deliveries or desk.inbox.has_ended_jobs()

    async def _save_releases(
        self, pipeline: Pipeline, packages: Collection[str | None], held: Collection[ReleaseKey]
    ) -> None:
        agenda = self._desk.agenda
        await self._ledger.load(packages)
        writes = [write for package in packages for write in self._review(pipeline, package, held)]
        await in_parallel(self._save_release(pipeline, release, done) for release, done in writes)
        agenda.decided.difference_update(packages)
        agenda.unsaved = {key for key in agenda.unsaved if key.package not in packages}

    def _review(
        self, pipeline: Pipeline, package: str | None, held: Collection[ReleaseKey]
    ) -> Iterable[tuple[Release, bool]]:
        """Schedules the package's polls, and yields each release to write with whether it is done.

        A new version can reopen the one that it will supersede, so the active ones are looked over too.
        """
        now, stored, unsaved = self._services.clock(), self._ledger.stored, self._desk.agenda.unsaved
        releases = self._ledger.histories[package].releases.values()
        still_open = set(self._desk.open_releases(package))
        active = [release for release in releases if release.source.status in ACTIVE]
        for release in releases:
            key = release.key
            if key in still_open or release.source.status in ACTIVE:
                interval = None if pipeline.whole.refusal(*key) else progress.poll_interval(release, active, now)
                self._desk.polls.schedule(key, interval)
                done = not interval and key not in held
                if key in unsaved or key not in stored or stored[key].done != done:
                    yield release, done

    async def _save_release(self, pipeline: Pipeline, release: Release, done: bool) -> None:
        old = self._ledger.stored.get(release.key)
        conditions = progress.conditions(release, pipeline.whole)
        status = ReleaseStatus(
            **{name: getattr(release, name) for name in ReleaseFacts.model_fields},
            phase=progress.phase(release, pipeline.whole),
            conditions=dated(conditions, old.status.conditions if old else (), self._services.clock()),
        )
        if old and old.done == done and old.status == status:
            return
        self._audit.found(old.status if old else None, release)
        saved = await self._ledger.save_release(release.key, status, done)
        if status.phase != (old.status.phase if old else ReleasePhase.BUILDING):
            is_trouble = status.phase in (ReleasePhase.FAILED, ReleasePhase.BLOCKED)
            self._services.announcer.announce(saved, status.phase, conditions[-1].message, is_trouble)

    async def _save_events(self, statuses: Mapping[str, EventStatus]) -> None:
        inbox = self._desk.inbox

        async def save(name: str, status: EventStatus) -> None:
            if not (event := inbox.events.get(name)):
                return
            status = self._linked(event, status)
            patch = {"metadata": {"labels": {DONE_LABEL: "true"}, **NO_MANAGED_FIELDS}, "status": status.dump()}
            self._audit.arrived(event)
            with suppress(NotFound):
                await self._services.kube.patch(event.resource, event.namespace, name, patch)
            EVENTS_PROCESSED.labels(status.phase).inc()
            inbox.events.pop(name, None)

        await in_parallel(map(save, statuses, statuses.values()))

    def _linked(self, event: PackageUploadEvent, status: EventStatus) -> EventStatus:
        key = ReleaseKey(status.package or "", status.version or "", status.series or "")
        upload = (event.spec.package_upload or "").rpartition("/")[2]
        # A rejected upload is no release, even if the same version was accepted before.
        release = self._ledger.stored.get(key) if status.observed else None
        histories = filter(None, map(self._ledger.histories.get, {None, status.package}))
        runs = [
            run.name
            for history in histories
            for run in history.runs.values()
            if run.spec.upload == upload or (release and key in run.members)
        ]
        return status.but(release=release.name if release else None, runs=tuple(runs[:MAX_LINKED_RUNS]) or None)
