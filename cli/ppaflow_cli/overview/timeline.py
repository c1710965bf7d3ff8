"""What happened to a version, in order: in Launchpad, at the receiver and in the stages."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby, zip_longest
from typing import NamedTuple

from ppaflow.api.event import EventKind, EventPhase, PackageUploadEvent
from ppaflow.api.release import Release
from ppaflow.api.run import StageRun
from ppaflow.api.stage import Per
from ppaflow.base.text import listing
from ppaflow.model.states import BUILD_STATES, REMOVED
from ppaflow.rules.attention import State
from ppaflow.rules.progress import dated_by
from ppaflow_cli.output import Screen


class Entry(NamedTuple):
    time: datetime
    source: str
    text: str
    url: str | None = None
    """A build's log."""


def of_release(release: Release) -> Iterator[Entry]:
    source, series = release.source, release.key.series

    def entry(time: datetime | None, text: str, url: str | None = None) -> Entry:
        return Entry(dated_by(release, time), "Launchpad", text, url)

    yield entry(None, f"{series}: {'accepted' if source.upload else 'copied in'}")
    for build in release.builds:
        if build.built_at:
            yield entry(build.built_at, f"{series} {build.architecture}: {build.state}", build.log_url)
    published = sorted((build.published_at, build.architecture) for build in release.builds if build.published_at)
    parts = sorted([*published, *([(source.published_at, "source")] if source.published_at else [])])
    for _, together in groupby(parts, lambda part: part[0].replace(microsecond=0)):
        times, names = zip(*together, strict=True)
        yield entry(max(times), f"{series}: published {listing(sorted(names, key=lambda name: name != 'source'))}")
    if source.status in REMOVED:
        yield entry(source.removed_at, f"{series}: {source.status.lower()}")


def of_event(event: PackageUploadEvent) -> Entry:
    spec, status = event.spec, event.status
    kind = "ping" if spec.event is EventKind.PING else f"{spec.event or spec.event_type} {spec.status}"
    # The series of an upload that was rejected before it had a name may be Launchpad's guess.
    place = " ".join(filter(None, [status.series, status.architecture])) if status.package else ""
    text = f"{spec.delivery_id}: {kind}" + (f", {place}" if place else "") + (" (recovered)" if spec.recovered else "")
    if status.phase is EventPhase.RECEIVED:
        text += ". Not processed yet"
    elif status.phase is not EventPhase.PROCESSED:
        text += f". {status.phase}: {status.message or status.reason}"
    elif status.observed and _is_at_odds(event):
        text += f". Launchpad showed {status.observed}"
    return Entry(spec.received_at, "delivery", text)


def _is_at_odds(event: PackageUploadEvent) -> bool:
    state = BUILD_STATES.get(event.spec.status or "") if event.spec.event is EventKind.BUILD else None
    return state is not None and state.title != event.status.observed


def of_run(run: StageRun) -> Iterator[Entry]:
    status = run.status
    name = " ".join(filter(None, [run.spec.stage, run.spec.series, run.spec.architecture]))
    # A release is in many snapshots.
    name += f" of {run.key.subject}" if run.key.per is Per.SNAPSHOT else ""
    if status.pending_since:
        yield Entry(status.pending_since, "stage", f"{name}: awaiting approval")
    if lapse := status.lapsed_approval:
        yield Entry(lapse.at, "stage", f"{name}: the approval by {lapse.by} lapsed, since {lapse.cause}")
    if (decision := run.spec.approval) and (time := decision.at or status.decided_at):
        why = f": {decision.reason}" if decision.reason else ""
        yield Entry(time, "stage", f"{name}: {'approved' if decision.approved else 'rejected'} by {decision.by}{why}")
    for waiver, seen_at in zip_longest(run.spec.waivers or (), status.waived_at or ()):
        if waiver and (time := waiver.at or seen_at):
            yield Entry(time, "stage", f"{name}: {listing(waiver.passes)} waived by {waiver.by}: {waiver.reason}")
    if (stop := run.spec.cancellation) and (time := stop.at or status.finished_at):
        yield Entry(time, "stage", f"{name}: cancelled by {stop.by}{f': {stop.reason}' if stop.reason else ''}")
    if status.started_at:
        approved = f", approved by {run.spec.approval.by}" if run.spec.approval else ""
        yield Entry(
            status.started_at,
            "stage",
            f"{name}: {'started on request' if run.spec.requested_by else 'started'}{approved}",
        )
    if status.finished_at:
        code = f", with exit code {status.exit_code}" if status.exit_code else ""
        why = f" ({status.reason})" if State.of(run) is State.SKIPPED else ""
        yield Entry(status.finished_at, "stage", f"{name}: {State.of(run)}{why}{code}")


def show(screen: Screen, entries: Sequence[Entry]) -> None:
    for day, some in groupby(entries, lambda entry: entry.time.astimezone(UTC).date()):
        screen.line(f"{day} (UTC)", style="dim")
        rows = ([f"{each.time.astimezone(UTC):%H:%M:%S}", each.source.ljust(9), each.text] for each in some)
        screen.table(rows, indent=2)
