"""Each stage's decision about a release, whether or not it left a run."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.release import Release
from ppaflow.api.run import RunKey, StageRun
from ppaflow.api.stage import Per
from ppaflow.rules.facts import Facts
from ppaflow.rules.occurrences import keys_for, release_occurrence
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
        # A group's run takes in its members only when the operator next looks at it.
        own += [run for key in keys if (run := facts.latest_run(key)) and run not in own]
        yield from map(Decision.of, own)
        decided = {run.spec.architecture for run in own}
        for key in keys:
            if not facts.latest_run(key) and (key.attempt or key.architecture not in decided):
                yield Decision(step.name, key.architecture, NO_RUN, *_why_not(facts, step, key, release, idle))
        if not own and not keys:
            yield Decision(step.name, None, NO_RUN, *_why_no_key(step, release))
    yield from (Decision.of(run) for run in covering if run.spec.stage not in facts.pipeline.steps)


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
    if not verdict.holds:
        return "TriggerNotReached", f"Not {step.selector.trigger}. {verdict.message}"
    if too_old:
        remedy = "" if too_old.reason == "Replaced" else " `ppaflow backfill` runs it."
        return too_old.reason, too_old.message + remedy
    if facts.pipeline.spec.suspend:
        return "Suspended", "It is due, but the subscription is suspended."
    cause = idle or "It will at the next delivery or sweep; if not, run `ppaflow doctor`."
    return "NotSeenYet", f"It is due, but the operator has not acted yet. {cause}"
