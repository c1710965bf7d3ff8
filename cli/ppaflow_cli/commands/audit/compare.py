"""The recorded decisions against a fresh reading of Launchpad."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import product
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.reasons import Reason
from ppaflow.api.release import Release
from ppaflow.api.run import RunKey, RunPhase, StageRun
from ppaflow.api.stage import Per, Trigger
from ppaflow.base.clock import stamp
from ppaflow.base.text import listing
from ppaflow.gather.past import Past
from ppaflow.launchpad.client import Client
from ppaflow.launchpad.session import Token
from ppaflow.model.states import ACTIVE, PENDING, PUBLISHED
from ppaflow.rules.compiler import compile_pipeline
from ppaflow.rules.explain import why_no_run
from ppaflow.rules.facts import Facts, History
from ppaflow.rules.judge import judge
from ppaflow.rules.occurrences import evaluate, keys_for, run_of
from ppaflow.rules.retention import is_below
from ppaflow.rules.triggers import TRAITS, Family
from ppaflow.store.records import histories
from ppaflow_cli import launchpad
from ppaflow_cli.cluster import access
from ppaflow_cli.cluster.access import Followed
from ppaflow_cli.cluster.flags import Where
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, count, moment, print_each
from ppaflow_cli.running import Exit

DIFFERENCES = ("Missing", "Unfounded", "Repeated", "Unrecorded")


class Finding(NamedTuple):
    kind: str
    """One of DIFFERENCES; Ended or Unverifiable, which are limits of what Launchpad shows; or Waived or Cancelled."""
    stage: str | None
    subject: str
    message: str


class Audit(NamedTuple):
    followed: Followed
    releases: int
    runs: Sequence[StageRun]
    findings: Sequence[Finding]

    @property
    def differences(self) -> list[Finding]:
        return [each for each in self.findings if each.kind in DIFFERENCES]

    def dump(self) -> Json:
        return {
            "namespace": self.followed.namespace,
            "subscription": self.followed.name,
            "releases": self.releases,
            "runs": Counter(run.phase for run in self.runs),
            "differences": [each._asdict() for each in self.differences],
            "notes": [each._asdict() for each in self.findings if each.kind not in DIFFERENCES],
        }


async def audit(where: Where, since: datetime, token: Token, output: Format) -> Exit:
    async with access.connect(where) as cluster, launchpad.connect() as client:
        audits = [await _audit(each, client, token, since) for each in await cluster.some_subscriptions()]
    print_each(audits, partial(_show, since=since), output, "subscriptions", since=since)
    return Exit.FAILED if cluster.unreadable or any(each.differences for each in audits) else Exit.OK


async def _audit(followed: Followed, client: Client, token: Token, since: datetime) -> Audit:
    reader, series = await followed.reader(client, token), await client.series()
    pipeline = compile_pipeline(followed.spec, series)
    cache, facts = await followed.everything(pipeline, series)
    recorded = {key: each for history in cache.histories.values() for key, each in history.releases.items()}
    runs = [run for history in cache.histories.values() for run in history.runs.values()]
    recent = [run for run in runs if (run.status.queued_at or since) >= since]
    # A build of an old upload can be retried at any time.
    unfinished = (key for key, each in recorded.items() if _is_unfinished(each) and not pipeline.whole.refusal(*key))
    past, start = Past(reader, pipeline), max(since, facts.state.started_at)
    async with launchpad.explained(reader):
        await past.since(start)
    await past.read(series, cache, facts.state.floor, {*unfinished, *(key for run in recent for key in run.members)})
    lasting = defaultdict(History, histories((), runs))
    present = {key: each for key, each in recorded.items() if cache.release(key)}
    for key, each in (present | await past.reached()).items():
        lasting[key.package].releases[key] = _unremoved(each)
    once = replace(facts, histories=lasting)
    new = [each for each in past.now.values() if each.source.created_at >= start]
    findings = [
        *_missing(followed, facts, once, past.now.values(), since),
        *(Finding(kind, r.spec.stage, r.key.subject, why) for r in recent for kind, why in _unfounded(facts, once, r)),
        *_repeated(runs, recent),
        *(each for run in recent for each in _overruled(run)),
        *(each for release in new if release.key not in recorded for each in _unrecorded(followed, facts, release)),
    ]
    return Audit(followed, len(new), recent, list(dict.fromkeys(findings)))


def _is_unfinished(release: Release) -> bool:
    return release.source.status in ACTIVE and not all(build.installable for build in release.builds)


def _unremoved(release: Release) -> Release:
    """As far as it ever got."""
    return release.but(source=release.source.but(status=PUBLISHED if release.source.published_at else PENDING))


def _lateness(followed: Followed, time: datetime) -> str:
    swept = followed.subscription.status.last_sweep_time
    return "" if swept and swept > time else " No sweep has finished since."


def _missing(
    followed: Followed, facts: Facts, once: Facts, releases: Iterable[Release], since: datetime
) -> Iterator[Finding]:
    kept = (each for each in releases if not is_below(each.source, facts.state.floor))
    for release, step in product(kept, facts.pipeline.steps.values()):
        is_success = step.selector.family is Family.SUCCESS and step.selector.per is not Per.SNAPSHOT
        is_ended = release.source.status not in ACTIVE and is_success
        view = once if is_ended else facts
        seen = view.release(release.key) or release
        for key in (key for key in keys_for(view, step, seen) if not run_of(view, step, key)):
            why = why_no_run(view, step, key, seen)
            if not why.is_due or not (time := why.verdict.time) or time < since:
                continue
            held = f"{step.selector.trigger} since {stamp(time)}"
            if is_ended:
                message = f"{held}, but {release.source.status.lower()} before the operator acted on it."
                yield Finding("Ended", step.name, key.subject, message)
            else:
                message = f"{held}, but there is no run.{_lateness(followed, time)}"
                yield Finding("Missing", step.name, key.subject, message)


def _unfounded(facts: Facts, once: Facts, run: StageRun) -> Iterator[tuple[str, str]]:
    """The kind and the message of each finding."""
    trigger, step = run.spec.trigger, facts.pipeline.steps.get(run.spec.stage)
    if not trigger or not (run.status.started_at or run.phase is RunPhase.SHADOWED):
        return
    family = TRAITS[trigger].family
    if family is Family.UPLOAD:
        yield "Unverifiable", "Launchpad's API does not show such uploads."
    if family in (Family.UPLOAD, Family.RUN):
        return
    epochs = facts.state.horizons.get(run.spec.stage, ())
    for member in run.members:
        if not (release := once.release(member)):
            yield "Unfounded", f"Launchpad shows no {member}."
            continue
        # The stage as it was then; what a recovery recovered from, Launchpad has forgotten.
        selector = next((e.selector for e in epochs if e.since <= (run.status.queued_at or facts.now)), None)
        if not selector or not step:
            yield "Unverifiable", "The stage has changed or gone since."
            return
        selector = selector.but(trigger=Trigger.BUILT if trigger is Trigger.RECOVERED else trigger)
        view = facts if trigger is Trigger.REMOVED else once
        retrying = step if step.stage.retry_build else None
        verdict = judge(view, selector, view.release(member) or release, run.spec.architecture, retrying=retrying)
        # A published release stalls while its group waits.
        still_waits = selector.after and evaluate(facts, step, selector, RunKey(step.name, *member)).holds
        if not (verdict.holds or still_waits):
            # Only success is final: a failure may have been retried, and a deleted version copied back.
            kind = "Unfounded" if family is Family.SUCCESS else "Ended"
            yield kind, f"{run.phase}, but not {trigger} now. {verdict.message}"


def _repeated(runs: Sequence[StageRun], recent: Sequence[StageRun]) -> Iterator[Finding]:
    times = Counter((run.key, run.members) for run in runs if not run.spec.requested_by)
    for run in recent:
        if (number := times[run.key, run.members]) > 1:
            yield Finding("Repeated", run.spec.stage, run.key.subject, f"{number} runs, and nobody asked.")


def _overruled(run: StageRun) -> Iterator[Finding]:
    for waiver in run.spec.waivers or ():
        message = f"{waiver.by} let it pass {listing(waiver.passes)}: {waiver.reason}"
        yield Finding("Waived", run.spec.stage, run.key.subject, message)
    if run.status.reason == Reason.CANCELLED:
        yield Finding("Cancelled", run.spec.stage, run.key.subject, run.status.message or "")


def _unrecorded(followed: Followed, facts: Facts, release: Release) -> Iterator[Finding]:
    if release.source.status in ACTIVE and not facts.pipeline.whole.refusal(*release.key):
        accepted = release.source.created_at
        message = f"Accepted at {stamp(accepted)}, but there is no record.{_lateness(followed, accepted)}"
        yield Finding("Unrecorded", None, " ".join(release.key), message)


def _show(screen: Screen, audit: Audit, since: datetime) -> None:
    followed = audit.followed
    screen.line(f"{followed} against {followed.archive}, since {moment(since)} UTC", style="bold")
    phases = ", ".join(f"{number} {phase}" for phase, number in Counter(r.phase for r in audit.runs).most_common())
    screen.line(f"{count(audit.releases, 'release')}, {count(len(audit.runs), 'run')}{phases and f' ({phases})'}.")
    ordered = sorted(audit.findings, key=lambda each: each.kind not in DIFFERENCES)
    rows = (
        [f.kind, f"{f.stage} of {f.subject}: {f.message}" if f.stage else f"{f.subject}: {f.message}"] for f in ordered
    )
    screen.table(rows, indent=2)
    if audit.differences:
        screen.line(f"{count(len(audit.differences), 'difference')}. `ppaflow explain` shows more.", style="red")
    elif audit.runs:
        screen.line("No differences.", style="green")
    else:
        screen.line("No differences, but no runs either: this is no evidence yet.", style="yellow")
