"""Each stage's decision about a release, whether or not it left a run."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.reasons import Reason
from ppaflow.api.release import Release
from ppaflow.api.run import RunKey, StageRun
from ppaflow.api.stage import Per
from ppaflow.rules.facts import Facts
from ppaflow.rules.occurrences import keys_for, release_occurrence, run_of
from ppaflow.rules.pipeline import Step
from ppaflow.rules.retention import is_below
from ppaflow.rules.triggers import Family
from ppaflow_cli.cluster.ledger import covers

NO_RUN = "no run"
_NOTHING_TO_REPORT = {
    Family.UPLOAD: "No delivery has reported such an upload of this version.",
    Family.RUN: "No run of this version has given it cause.",
}


class Decision(NamedTuple):
    stage: str
    architecture: str | None
    phase: str
    reason: str
    message: str
    run: str | None = None

    @classmethod
    def of(cls, run: StageRun) -> "Decision":
        status = run.status
        reason, message = status.reason or "Requested", status.message or "The operator has not looked at it yet."
        asked = f" {run.spec.requested_by} asked for it." if run.spec.requested_by else ""
        again = f" To repeat it: ppaflow rerun {run.name} -n {run.namespace}" if run.phase.failed else ""
        return cls(run.spec.stage, run.spec.architecture, run.phase, reason, message + asked + again, run.name)

    def dump(self) -> Json:
        return self._asdict() | {"phase": self.phase if self.run else None}


def decisions(facts: Facts, release: Release, runs: Sequence[StageRun], idle: str | None) -> Iterator[Decision]:
    """`idle`: why the operator is not at work, if that is known."""
    covering = sorted((run for run in runs if covers(run, release.key)), key=lambda r: r.status.queued_at or facts.now)
    for step in (facts.pipeline.steps[stage.name] for stage in facts.pipeline.spec.stages):
        keys = keys_for(facts, step, release)
        own = [run for run in covering if run.spec.stage == step.name]
        answers = {key: run_of(facts, step, key) for key in keys}
        own += [run for run in answers.values() if run and run not in own and not run.members]
        yield from map(Decision.of, own)
        # A group with other members by now is another matter, which this release may still be part of.
        decided = {run.spec.architecture for run in own if run.spec.series}
        for key, run in answers.items():
            if key.members and release.key not in key.members and step.selector.family is Family.SUCCESS:
                if not own:
                    yield Decision(step.name, None, NO_RUN, *_why_no_member(release, key))
            elif run and run not in own and not own:
                yield Decision.of(run)
            elif not run and (key.attempt or key.architecture not in decided or not key.series):
                yield Decision(step.name, key.architecture, NO_RUN, *_why_not(facts, step, key, release, idle))
        if not own and not keys:
            yield Decision(step.name, None, NO_RUN, *_why_no_key(step, release))
    yield from (Decision.of(run) for run in covering if run.spec.stage not in facts.pipeline.steps)


def _why_no_member(release: Release, group: RunKey) -> tuple[str, str]:
    place = release.key.package, release.key.series
    if other := next((key for key in group.members if (key.package, key.series) == place), None):
        return "Replaced", f"Its group has {other} instead."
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


def _why_not(facts: Facts, step: Step, key: RunKey, release: Release, idle: str | None) -> tuple[str, str]:
    _, _, verdict, too_old = release_occurrence(facts, step, key)
    if is_below(release.source, facts.state.floor):
        return "BelowFloor", "It was removed from the PPA before the retention floor, so any run has been pruned."
    if verdict.reason == Reason.WAITING_FOR_MEMBERS:
        return verdict.reason, verdict.message
    if not verdict.holds:
        return "TriggerNotReached", f"Not {step.selector.trigger}. {verdict.message}"
    if too_old:
        return too_old.reason, f"{too_old.message} `ppaflow backfill` runs it."
    if facts.pipeline.spec.suspend:
        return "Suspended", "It is due, but the subscription is suspended."
    cause = idle or "It will at the next delivery or sweep; if not, run `ppaflow doctor`."
    return "NotSeenYet", f"It is due, but the operator has not acted yet. {cause}"
