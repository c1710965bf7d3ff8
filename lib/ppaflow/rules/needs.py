"""`needs`: whether the runs that a run waits for have succeeded."""

from collections.abc import Iterator, Sequence

from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import RunKey, RunPhase
from ppaflow.rules.facts import Facts, Hold
from ppaflow.rules.occurrences import evaluate, keys_for, may_return
from ppaflow.rules.pipeline import Step


def unmet_need(facts: Facts, step: Step, key: RunKey, members: Sequence[ReleaseKey], shadow: bool) -> Hold | None:
    holds = [
        hold
        for name in step.stage.needs
        for needed in dict.fromkeys(_covered(facts, facts.pipeline.steps[name], key, members))
        if (hold := _hold(facts, facts.pipeline.steps[name], needed, shadow))
    ]
    # A skip settles it; a failure says more than a run that is merely late.
    return max(holds, key=lambda hold: (hold.phase.final, hold.reason != "WaitingForNeed"), default=None)


def _covered(facts: Facts, need: Step, key: RunKey, members: Sequence[ReleaseKey]) -> Iterator[RunKey]:
    if key.upload or key.cause:
        if not need.selector.refusal(key.package, key.version, key.series if key.package else None):
            yield key._replace(stage=need.name)
        return
    for release in filter(None, map(facts.release, members)):
        keys = keys_for(facts, need, release)
        if not keys and not release.builds and not need.selector.refusal(*release.key):
            # It runs per build, and the builds are not known yet.
            yield RunKey(need.name, *release.key)
        for each in keys:
            if key.architecture and each.architecture not in (None, key.architecture):
                continue
            # A failure trigger has no run for a build that did not fail.
            if not each.attempt or facts.latest_run(each) or evaluate(facts, need, need.selector, each).holds:
                yield each


def _hold(facts: Facts, need: Step, key: RunKey, shadow: bool) -> Hold | None:
    name = f"stage {key.stage} of {key.subject}"
    run = facts.latest_run(key)
    if run is None:
        absence = "" if key in facts.planned else ", which has no run yet"
        return Hold(RunPhase.WAITING, "WaitingForNeed", f"Waiting for {name}{absence}.")
    if run.phase is RunPhase.SUCCEEDED or (shadow and run.phase is RunPhase.SHADOWED):
        return None
    verdict = evaluate(facts, need, need.selector, key) if may_return(need, run) else None
    if run.phase is RunPhase.SKIPPED and not (verdict and (verdict.holds or verdict.is_open)):
        return Hold(RunPhase.SKIPPED, "NeedSkipped", f"It needs {name}, which was skipped ({run.status.reason}).")
    if run.phase is RunPhase.SHADOWED:
        return Hold(RunPhase.WAITING, "NeedShadowed", f"It needs {name}, which was only shadowed.")
    if run.phase.failed:
        return Hold(RunPhase.WAITING, "NeedFailed", f"It needs {name}, which is {run.phase}. Rerun {run.name}.")
    return Hold(RunPhase.WAITING, "WaitingForNeed", f"Waiting for {name}.")
