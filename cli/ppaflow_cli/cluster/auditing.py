"""`ppaflow audit`: the recorded decisions against a fresh reading of Launchpad."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.release import Release, ReleaseKey
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.api.stage import Per, Trigger
from ppaflow.clock import stamp
from ppaflow.launchpad.client import Client
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import Token
from ppaflow.rules.compiler import compile_pipeline
from ppaflow.rules.facts import Facts
from ppaflow.rules.judge import judge
from ppaflow.rules.occurrences import keys_for, release_occurrence, run_of
from ppaflow.rules.retention import is_below
from ppaflow.rules.schemes import Scheme
from ppaflow.rules.status import ACTIVE, PENDING, PUBLISHED
from ppaflow.rules.triggers import TRAITS, Family
from ppaflow_cli import launchpad, past
from ppaflow_cli.cluster import access, ledger
from ppaflow_cli.cluster.access import Followed
from ppaflow_cli.cluster.where import Where
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, count, moment, print_json
from ppaflow_cli.running import Exit

DIFFERENCES = ("Missing", "Unfounded", "Repeated", "Unrecorded")


class Finding(NamedTuple):
    kind: str
    """One of DIFFERENCES; or Ended or Unverifiable, which are limits of what Launchpad shows."""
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
    if output is Format.JSON:
        print_json({"since": since, "subscriptions": [each.dump() for each in audits]})
    else:
        screen = Screen()
        for each in screen.apart(audits):
            _show(screen, each, since)
    return Exit.FAILED if any(each.differences for each in audits) else Exit.OK


async def _audit(followed: Followed, client: Client, token: Token, since: datetime) -> Audit:
    reader = Reader(client, followed.archive, await followed.token(token))
    series = await client.series()
    pipeline = compile_pipeline(followed.subscription.spec, series)
    state, recorded, runs = await ledger.everything(followed)
    started = ledger.facts_of(followed, pipeline, state, series, (), ()).state.started_at
    recent = [run for run in runs if (run.status.queued_at or since) >= since]
    # A build of an old upload can be retried at any time.
    unfinished = (key for key, each in recorded.items() if _is_unfinished(each) and not pipeline.whole.refusal(*key))
    also = {*unfinished, *(member for run in recent for member in run.members)}
    history = await past.read_past(
        reader, pipeline, await past.uploads_since(reader, pipeline, max(since, started)), also
    )
    shown = ledger.with_floor(
        history.now, recorded, history.publications, state, Scheme(series, pipeline.spec.series_suffix)
    )
    facts = ledger.facts_of(followed, pipeline, state, series, (recorded | shown).values(), runs)
    lasting = {key: _unremoved(each).but(pruned=shown[key].pruned) for key, each in history.reached.items()}
    once = replace(
        facts, histories=ledger.facts_of(followed, pipeline, state, series, lasting.values(), runs).histories
    )
    new = [each for each in shown.values() if each.source.created_at >= max(since, started)]
    findings = [
        *_missing(followed, facts, once, shown, since),
        *(each for run in recent for each in _unfounded(facts, once, run)),
        *_repeated(runs, recent),
        *(_unrecorded(followed, each) for each in new if _lacks_record(facts, each, recorded)),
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
    followed: Followed, facts: Facts, once: Facts, shown: Mapping[ReleaseKey, Release], since: datetime
) -> Iterator[Finding]:
    for key, release in shown.items():
        if is_below(release.source, facts.state.floor):
            continue
        for step in facts.pipeline.steps.values():
            is_success = step.selector.family is Family.SUCCESS and step.selector.per is not Per.SNAPSHOT
            is_ended = release.source.status not in ACTIVE and is_success
            view = once if is_ended else facts
            for run_key in keys_for(view, step, view.release(key) or release):
                if run_of(view, step, run_key):
                    continue
                _, _, verdict, too_old = release_occurrence(view, step, run_key)
                if not verdict.time or verdict.time < since or too_old:
                    continue
                held = f"{step.selector.trigger} since {stamp(verdict.time)}"
                if is_ended:
                    message = f"{held}, but {release.source.status.lower()} before the operator acted on it."
                    yield Finding("Ended", step.name, run_key.subject, message)
                else:
                    message = f"{held}, but there is no run.{_lateness(followed, verdict.time)}"
                    yield Finding("Missing", step.name, run_key.subject, message)


def _unfounded(facts: Facts, once: Facts, run: StageRun) -> Iterator[Finding]:
    trigger, step = run.spec.trigger, facts.pipeline.steps.get(run.spec.stage)
    if not trigger or not (run.status.started_at or run.phase is RunPhase.SHADOWED):
        return
    family = TRAITS[trigger].family
    if family is Family.UPLOAD:
        yield Finding("Unverifiable", run.spec.stage, run.key.subject, "Launchpad's API does not show such uploads.")
    if family in (Family.UPLOAD, Family.RUN):
        return
    for member in run.members:
        if not (release := once.release(member)):
            yield Finding("Unfounded", run.spec.stage, run.key.subject, f"Launchpad shows no {member}.")
            continue
        epochs = facts.state.horizons.get(run.spec.stage, ())
        # The stage as it was then; what a recovery recovered from, Launchpad has forgotten.
        selector = next((e.selector for e in epochs if e.since <= (run.status.queued_at or facts.now)), None)
        if not selector or not step:
            yield Finding("Unverifiable", run.spec.stage, run.key.subject, "The stage has changed or gone since.")
            return
        selector = selector.but(trigger=Trigger.BUILT if trigger is Trigger.RECOVERED else trigger)
        view = facts if trigger is Trigger.REMOVED else once
        retrying = step if step.stage.retry_build else None
        verdict = judge(view, selector, view.release(member) or release, run.spec.architecture, retrying=retrying)
        if not verdict.holds:
            # Only success is final: a failure may have been retried, and a deleted version copied back.
            kind = "Unfounded" if family is Family.SUCCESS else "Ended"
            yield Finding(
                kind, run.spec.stage, run.key.subject, f"{run.phase}, but not {trigger} now. {verdict.message}"
            )


def _repeated(runs: Sequence[StageRun], recent: Sequence[StageRun]) -> Iterator[Finding]:
    times = Counter((run.key, run.members) for run in runs if not run.spec.requested_by)
    for run in recent:
        if times[run.key, run.members] > 1:
            yield Finding(
                "Repeated", run.spec.stage, run.key.subject, f"{times[run.key, run.members]} runs, and nobody asked."
            )


def _lacks_record(facts: Facts, release: Release, recorded: Mapping[ReleaseKey, Release]) -> bool:
    is_followed = release.source.status in ACTIVE and not facts.pipeline.whole.refusal(*release.key)
    return is_followed and release.key not in recorded


def _unrecorded(followed: Followed, release: Release) -> Finding:
    accepted = release.source.created_at
    message = f"Accepted at {stamp(accepted)}, but there is no record.{_lateness(followed, accepted)}"
    return Finding("Unrecorded", None, " ".join(release.key), message)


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
