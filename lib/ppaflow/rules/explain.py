"""What each stage has made of a release and why, by the functions that the operator decides with."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.reasons import Reason
from ppaflow.api.release import Release, ReleaseKey
from ppaflow.api.run import RunKey, RunPhase, StageRun, Waivable
from ppaflow.api.stage import Per
from ppaflow.base.clock import stamp
from ppaflow.base.text import listing, one_line
from ppaflow.rules.attention import State
from ppaflow.rules.calendar import Calendar
from ppaflow.rules.facts import Facts, Verdict, queued
from ppaflow.rules.gates.approval import lapsed
from ppaflow.rules.gates.waivers import waivable
from ppaflow.rules.group_runs import is_past
from ppaflow.rules.occurrences import keys_for, release_occurrence, run_of
from ppaflow.rules.pipeline import Step
from ppaflow.rules.retention import is_below
from ppaflow.rules.triggers import Family

NO_RUN = "no run"
AWAITS_APPROVAL = "It awaits approval."
_NOTHING_TO_REPORT = {
    Family.UPLOAD: "No delivery has reported such an upload of this version.",
    Family.RUN: "No run of this version has given it cause.",
}
_LAST_WORDS = re.compile(r"(Exit code [0-9]+(?: \(\w+\))?): .*(?= See: kubectl logs )")
_WAIVING = {
    Waivable.SOAKING: "To cut the soak short:",
    Waivable.FROZEN: "To go ahead during the freeze:",
    Waivable.NEED_FAILED: "To go ahead in spite of the failure:",
    Waivable.WAITING_FOR_MEMBERS: "To go ahead without the missing series:",
    Waivable.UNINSTALLABLE: "It goes by itself once that is mended. To ship it now, and break what is named:",
}
_WAIVING_BOTH = "To cut the soak short, and go ahead during the freeze that is on now:"


class NoRun(NamedTuple):
    key: RunKey
    verdict: Verdict
    """The trigger's."""
    reason: str
    message: str
    is_due: bool = False
    """The operator should make the run."""


def why_no_run(facts: Facts, step: Step, key: RunKey, release: Release) -> NoRun:
    """For one of the release's `keys_for` that no run answers."""
    _, _, verdict, too_old = release_occurrence(facts, step, key)
    if is_below(release.source, facts.state.floor):
        message = "It was removed from the PPA before the retention floor, so any run has been pruned."
        return NoRun(key, verdict, Reason.BELOW_FLOOR, message)
    if verdict.reason == Reason.WAITING_FOR_MEMBERS and not verdict.holds:
        return NoRun(key, verdict, verdict.reason, verdict.message)
    if not verdict.holds:
        return NoRun(key, verdict, "TriggerNotReached", f"Not {step.selector.trigger}. {verdict.message}")
    if too_old:
        passed = " A snapshot counts it as passed." if _is_excused(facts, step, release.key) else ""
        return NoRun(key, verdict, too_old.reason, f"{too_old.message} `ppaflow backfill` runs it.{passed}")
    if facts.pipeline.spec.suspend:
        return NoRun(key, verdict, Reason.SUSPENDED, "It is due, but the subscription is suspended.", is_due=True)
    return NoRun(key, verdict, "NotSeenYet", "It is due, but the operator has not acted yet.", is_due=True)


def _is_excused(facts: Facts, need: Step, key: ReleaseKey) -> bool:
    snapshots = (each for each in facts.pipeline.dependents[need.name] if each.selector.per is Per.SNAPSHOT)
    return need.selector.per is not Per.SNAPSHOT and any(
        not each.selector.refusal(*key) and is_past(facts, each, None, [key]) for each in snapshots
    )


class Remedy(NamedTuple):
    """What a person can do about a run."""

    arguments: str
    """For ppaflow."""
    caution: str = ""
    """What it does, unless that is simply to carry on."""


class Decision(NamedTuple):
    """What a stage has made of a release, whether or not that left a run."""

    stage: str
    architecture: str | None
    phase: str
    reason: str
    message: str
    run: str | None = None
    state: str = NO_RUN
    until: datetime | None = None
    exit_code: int | None = None
    last_words: str | None = None
    """A failed Job's."""
    remedy: Remedy | None = None

    @classmethod
    def of(cls, run: StageRun, is_named: bool = False) -> "Decision":
        """`is_named`: the reader already knows which snapshot it is."""
        status = run.status
        which = f"{run.key.subject.capitalize()}: " if not is_named and run.key.per is Per.SNAPSHOT else ""
        return cls(
            run.spec.stage,
            run.spec.architecture,
            run.phase,
            status.reason or "Requested",
            which + " ".join(_sentences(run)),
            run.name,
            State.of(run),
            status.held_until if run.phase is RunPhase.WAITING else None,
            status.exit_code,
            status.termination_message if run.phase.failed else None,
            _remedy(run),
        )

    def under(self, freeze: Calendar | None, now: datetime) -> "Decision":
        """A run shows only its soak, though the stage's freeze may be on now or when the soak ends."""
        if not (freeze and self.state == State.SOAKING and self.until):
            return self
        found = self
        if self.remedy and freeze.end(now):
            found = found._replace(remedy=self.remedy._replace(caution=_WAIVING_BOTH))
        if end := freeze.end(self.until):
            found = found._replace(until=end, message=f"{self.message} Then the stage is frozen until {stamp(end)}.")
        return found

    @property
    def summary(self) -> str:
        """The message without the last words, for where those are shown with their own lines."""
        return _LAST_WORDS.sub(r"\1.", self.message, 1) if self.last_words else self.message

    def dump(self) -> Json:
        return {
            **{name: getattr(self, name) for name in ("stage", "architecture", "phase", "reason", "message", "run")},
            **({} if self.run else {"phase": None}),
            "heldUntil": self.until,
            "exitCode": self.exit_code,
            "terminationMessage": self.last_words,
        }


def _sentences(run: StageRun) -> Iterator[str]:
    """The operator's message, and what people have decided that it does not tell."""
    spec, status = run.spec, run.status
    message = status.message or "The operator has not looked at it yet."
    if State.of(run) is State.APPROVE:
        # The operator's message has the command, which is the remedy.
        if lapse := status.lapsed_approval:
            yield lapsed(lapse)
        message = AWAITS_APPROVAL
    yield message
    if spec.requested_by:
        yield f"{one_line(spec.requested_by)} asked for it."
    if spec.approval and spec.approval.approved:
        yield _signed(f"{spec.approval.by} approved it", spec.approval.reason)
    yield from waivers_of(run)
    if spec.cancellation and status.reason not in (Reason.CANCELLED, Reason.CANCELLING):
        yield _signed(f"{spec.cancellation.by} asked to cancel it", spec.cancellation.reason)


def waivers_of(run: StageRun) -> list[str]:
    return [_signed(f"{each.by} waived {listing(each.passes)}", each.reason) for each in run.spec.waivers or ()]


def _signed(deed: str, reason: str | None) -> str:
    return f"{one_line(deed)}: {one_line(reason).rstrip('.')}." if reason else f"{one_line(deed)}."


def _remedy(run: StageRun) -> Remedy | None:
    state = State.of(run)
    if run.phase.failed or (state is State.CANCELLED and run.spec.cancellation):
        return Remedy(f"rerun {run.name}")
    if run.phase.final or run.spec.cancellation or run.status.reason == Reason.CANCELLING:
        return None
    if state is State.APPROVE:
        return Remedy(f"approve {run.name}")
    if hold := waivable(run):
        return Remedy(f"waive {run.name} --reason ''", _WAIVING[hold])
    if state in (State.HELD, State.QUEUED) or run.status.job:
        return Remedy(f"cancel {run.name}", "To give it up:")
    return None


def runs_for(facts: Facts, key: ReleaseKey) -> list[StageRun]:
    """Oldest first. Of a stage's finished snapshots, which may be many, only the last and the last success."""
    runs = (run for package in (key.package, None) for run in facts.history(package).runs.values())
    covering = sorted((run for run in runs if run.covers(key)), key=queued)
    past = [run for run in covering if run.key.per is Per.SNAPSHOT and run.phase.final]
    passed = [run for run in past if run.phase is RunPhase.SUCCEEDED]
    kept = (name for some in (past, passed) for name in {run.spec.stage: run.name for run in some}.values())
    hidden = {run.name for run in past}.difference(kept)
    return [run for run in covering if run.name not in hidden]


def decisions(facts: Facts, release: Release, idle: str | None = None) -> Iterator[Decision]:
    """`idle`: why the operator is not at work, if that is known."""
    covering = runs_for(facts, release.key)
    idle = idle or "It will at the next delivery or sweep; if not, run `ppaflow doctor`."
    for step in (facts.pipeline.steps[stage.name] for stage in facts.pipeline.spec.stages):
        keys = keys_for(facts, step, release)
        own = [run for run in covering if run.spec.stage == step.name]
        answers = {key: run_of(facts, step, key) for key in keys}
        own += [run for run in answers.values() if run and run not in own and not run.members]
        yield from (Decision.of(run).under(step.freeze, facts.now) for run in own)
        # A group with other members by now is another matter, which this release may still be part of.
        decided = {run.spec.architecture for run in own if run.spec.series}
        for key, run in answers.items():
            if key.members and release.key not in key.members and step.selector.family is Family.SUCCESS:
                if not own:
                    yield Decision(step.name, None, NO_RUN, *_why_no_member(release, key))
            elif run and not own:
                yield Decision.of(run).under(step.freeze, facts.now)
            elif not run and (key.attempt or key.architecture not in decided or not key.series):
                why = why_no_run(facts, step, key, release)
                message = f"{why.message} {idle}" if why.reason == "NotSeenYet" else why.message
                yield Decision(step.name, key.architecture, NO_RUN, why.reason, message)
        if not own and not keys:
            yield Decision(step.name, None, NO_RUN, *_why_no_key(step, release))
    yield from (Decision.of(run) for run in covering if run.spec.stage not in facts.pipeline.steps)


def _why_no_member(release: Release, group: RunKey) -> tuple[str, str]:
    place = release.key.package, release.key.series
    if other := next((key for key in group.members if (key.package, key.series) == place), None):
        return Reason.REPLACED, f"Its group has {other} instead."
    return "TriggerNotReached", f"Its group is without it: it is {release.source.status.lower()}, or its series closed."


def _why_no_key(step: Step, release: Release) -> tuple[str, str]:
    selector = step.selector
    if refusal := selector.refusal(*release.key):
        return "FilteredOut", f"Filtered out: {refusal}."
    if selector.family in _NOTHING_TO_REPORT:
        return "TriggerNotReached", _NOTHING_TO_REPORT[selector.family]
    if selector.per is Per.SET:
        return "FilteredOut", f"Filtered out: {release.key.package} is not one of the set."
    return "TriggerNotReached", f"Not {selector.trigger}: it has no builds that match."
