"""What becomes of a delivery: the phase and the reason that the journal shows for it."""

from datetime import datetime
from typing import NamedTuple

from ppaflow.api.event import EventKind, EventPhase, EventStatus, PackageUploadEvent
from ppaflow.api.release import ReleaseKey
from ppaflow.model.states import BUILD_STATES, UPLOAD_STATES, can_follow, name_of
from ppaflow.rules.occurrences import Notice
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.triggers import UPLOAD_TRIGGERS


class Sighting(NamedTuple):
    """What Launchpad showed of the thing that a delivery points at."""

    key: ReleaseKey | None
    architecture: str | None
    state: str


def _upload(event: PackageUploadEvent) -> tuple[str, int]:
    _, _, series, _, upload = (event.spec.package_upload or "").split("/")
    return series, int(upload)


def claimed_key(event: PackageUploadEvent) -> ReleaseKey | None:
    spec = event.spec
    if spec.event is EventKind.SOURCE and spec.package_name and spec.package_version:
        return ReleaseKey(spec.package_name, spec.package_version, _upload(event)[0])
    return None


def notice_of(event: PackageUploadEvent, time: datetime | None = None) -> Notice | None:
    spec = event.spec
    trigger = UPLOAD_TRIGGERS.get(name_of(UPLOAD_STATES, spec.status or "") or "")
    if not (trigger and spec.package_upload):
        return None
    series, upload = _upload(event)
    return Notice(trigger, upload, time or spec.received_at, spec.package_name, spec.package_version, series)


def without_asking(event: PackageUploadEvent, pipeline: Pipeline) -> EventStatus | None:
    """The status of a delivery that Launchpad need not, or cannot, be asked about."""
    spec = event.spec
    if not (spec.build or spec.package_upload):
        return _status(event, EventPhase.PROCESSED, "Ping", "The webhook reaches ppaflow and its secret is right.")
    if spec.archive != pipeline.archive.path:
        return _status(event, EventPhase.IGNORED, "OtherArchive", f"The subscription now follows {pipeline.archive}.")
    key = claimed_key(event)
    if refusal := pipeline.whole.refusal(*(key or (spec.package_name,))):
        return _status(event, EventPhase.IGNORED, "FilteredOut", f"{refusal}.")
    if notice := notice_of(event):
        message = "Launchpad's API cannot show this, so it rests on the signature."
        return _status(event, EventPhase.PROCESSED, notice.trigger, message).but(series=notice.series)
    return None


def after_asking(event: PackageUploadEvent, pipeline: Pipeline, seen: Sighting | None) -> EventStatus:
    if seen is None:
        thing = claimed_key(event) or ("build" if event.spec.build else "upload")
        message = f"Launchpad shows no such {thing} in {pipeline.archive}."
        return _status(event, EventPhase.UNCONFIRMED, "NotInLaunchpad", message).but(observed="Not found")
    phase, reason, message = _compared(event, seen.state)
    if seen.key and (refusal := pipeline.whole.refusal(*seen.key, seen.architecture)):
        phase, reason, message = EventPhase.IGNORED, "FilteredOut", f"{refusal}."
    status = _status(event, phase, reason, message).but(observed=seen.state, architecture=seen.architecture)
    return status.but(**seen.key._asdict()) if seen.key else status


def _compared(event: PackageUploadEvent, observed: str) -> tuple[EventPhase, str, str]:
    states = BUILD_STATES if event.spec.build else UPLOAD_STATES
    reported = name_of(states, event.spec.status or "")
    # An accepted source is confirmed by its publication, whatever has become of that.
    shown = "DONE" if claimed_key(event) else name_of(states, observed)
    if not (reported and shown):
        unknown = observed if reported else event.spec.status
        return EventPhase.PROCESSED, "UnknownStatus", f"The status {unknown} is not known. Launchpad shows {observed}."
    if not can_follow(states, reported, shown):
        return EventPhase.UNCONFIRMED, "Contradicted", f"Launchpad shows {observed}, which cannot follow {reported}."
    if states[reported].outcome is not states[shown].outcome:
        return EventPhase.PROCESSED, "Overtaken", f"It has since become {observed}, and that is what counts."
    return EventPhase.PROCESSED, "Confirmed", f"Launchpad shows {observed}."


def _status(event: PackageUploadEvent, phase: EventPhase, reason: str, message: str) -> EventStatus:
    spec = event.spec
    return EventStatus(
        phase=phase, reason=reason, message=message, package=spec.package_name, version=spec.package_version
    )
