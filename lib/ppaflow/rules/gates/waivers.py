"""What the gates share about waivers. Each gate says itself what its own covers."""

from ppaflow.api.run import RunPhase, StageRun, Waivable
from ppaflow.rules.facts import Facts
from ppaflow.rules.group_runs import exact_run
from ppaflow.rules.pipeline import Step


def waivable(run: StageRun) -> Waivable | None:
    """What holds the run, if a waiver would lift that."""
    found = next((each for each in Waivable if each == run.status.reason), None)
    is_late = found is Waivable.WAITING_FOR_MEMBERS and not run.status.missing
    return found if run.phase is RunPhase.WAITING and not is_late else None


def noted(facts: Facts, run: StageRun) -> StageRun:
    """Takes up new waivers. They cover what the stored status showed, not what has happened since."""
    status = run.status
    seen = status.waived_at or ()
    if not (new := (run.spec.waivers or ())[len(seen) :]):
        return run
    if any(Waivable.NEED_FAILED in each.passes for each in new):
        status = status.but(waived_needs=(*(status.waived_needs or ()), *(status.failed_needs or ())) or None)
    times = (min(each.at or facts.now, facts.now) for each in new)
    return run.but(status=status.but(waived_at=(*seen, *times)))


def goes_without_series(facts: Facts, step: Step, run: StageRun) -> bool:
    """One waiver also serves the stages that follow, which miss the same series."""
    before = (exact_run(facts, name, run.members) for name in facts.pipeline.leading_to(step)[1:])
    return any(each and each.waived(Waivable.WAITING_FOR_MEMBERS) for each in (run, *before))
