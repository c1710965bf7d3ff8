"""`StageFailed` and `ApprovalPending`: runs that are about other runs, their causes."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from ppaflow.api.reasons import Reason
from ppaflow.api.run import RunKey, RunPhase, StageRun
from ppaflow.api.stage import Per, Trigger
from ppaflow.base.clock import stamp
from ppaflow.base.text import listing
from ppaflow.rules.facts import Facts, Verdict, remembered
from ppaflow.rules.groups import scheme_of
from ppaflow.rules.horizon import before_horizon
from ppaflow.rules.occurrences import Occurrence
from ppaflow.rules.pipeline import Selector, Step

MOST_CAUSES = 1000
"""Of one run. Further failures get the next."""
_UNDER_WAY = (Reason.STARTING, Reason.WAITING_FOR_SLOT)

Place = tuple[str | None, str | None]
"""A group's package and base version."""


def causes_of(facts: Facts, run: StageRun) -> list[StageRun]:
    """Those that are still stored."""
    histories = [facts.history(each) for each in {None, run.spec.package, *(key.package for key in run.members)}]
    names = run.status.causes or [run.spec.cause or ""]
    return [history.runs[name] for name in names for history in histories if name in history.runs]


def judge_causes(facts: Facts, step: Step, run: StageRun) -> Verdict:
    # A rerun is about the same failures as the run that it repeats.
    listed = next(
        (each for each in (run, *facts.history(run.spec.package).runs_of(run.key)) if each.status.causes), None
    )
    if not listed:
        return _judge(run.spec.trigger or step.selector.trigger, next(iter(causes_of(facts, run)), None))
    causes, names = causes_of(facts, listed), listed.status.causes or ()
    if _is_gathering(facts, run) and step.selector.grouped:
        news = _unreported(facts, step.name).get((run.spec.package, run.spec.version), ())
        news = [each for each in news if each.name not in names][: MOST_CAUSES - len(names)]
        causes, names = [*causes, *news], (*names, *(each.name for each in news))
    verdict = _judge_group(causes, listed.status.triggered_at or facts.now)
    return verdict._replace(causes=names, members=tuple(sorted({*verdict.members, *listed.members})))


def cause_occurrences(facts: Facts, step: Step, runs: Sequence[StageRun]) -> Iterator[Occurrence]:
    if not step.selector.grouped:
        yield from filter(None, (_occurrence(facts, step, run) for run in runs))
        return
    decided = {run.name for run in runs}
    for (package, version), causes in _unreported(facts, step.name).items():
        reports = (run for run, _ in facts.history(package).runs_in(step.name) if run.spec.version == version)
        if any(each.name in decided for each in causes) and not any(_is_gathering(facts, r) for r in reports):
            # A rejection has no release, so only its ID can tell that its runs were pruned.
            key = RunKey(step.name, package, version, upload=causes[0].spec.upload, cause=causes[0].name)
            yield Occurrence(step, key, _judge_group(causes[:MOST_CAUSES], causes[0].status.finished_at or facts.now))


def under_way(facts: Facts, step: Step, run: StageRun, verdict: Verdict) -> list[StageRun]:
    """Runs of the stages that failed, in this group, that may yet fail in time to be listed too."""
    listed = run.but(status=run.status.but(causes=verdict.causes))
    stages = {cause.spec.stage for cause in causes_of(facts, listed)} if _is_gathering(facts, run) else ()
    histories = [facts.history(run.spec.package)] if run.spec.package else facts.histories.values()
    others = (other for history in histories for stage in stages for other, _ in history.runs_in(stage))
    return [
        other
        for other in others
        if (other.phase is RunPhase.RUNNING or other.status.reason in _UNDER_WAY)
        and _place(facts, step.selector.per, other) == (run.spec.package, run.spec.version)
    ]


def _is_gathering(facts: Facts, run: StageRun) -> bool:
    """Whether it can still take in a failure."""
    is_closed = run.status.started_at or run.spec.requested_by or run.spec.cancellation or run.name in facts.busy
    return run.phase is RunPhase.WAITING and not is_closed and 0 < len(run.status.causes or ()) < MOST_CAUSES


@remembered
def _unreported(facts: Facts, stage: str) -> dict[Place, list[StageRun]]:
    """Oldest first. A failed run is not done until some run lists it."""
    step, histories = facts.pipeline.steps[stage], facts.histories.values()
    failed = [run for history in histories for run in history.open_runs.values() if run.phase.failed]
    reports = (run for history in histories for run, _ in history.runs_in(stage)) if failed else ()
    listed = {name for run in reports for name in run.status.causes or [run.spec.cause]}
    places: dict[Place, list[StageRun]] = {}
    for cause in sorted(failed, key=lambda run: (run.status.finished_at or facts.now, run.name)):
        if cause.name not in listed and (found := _occurrence(facts, step, cause)) and not found.too_old:
            places.setdefault(_place(facts, step.selector.per, cause), []).append(cause)
    return places


def _place(facts: Facts, per: Per, run: StageRun) -> Place:
    if per is Per.SNAPSHOT:
        return None, None
    version = scheme_of(facts).base(run.members[0]) if run.spec.series and run.members else run.spec.version
    return run.spec.package if per is Per.VERSION else None, version


def _judge(trigger: Trigger, cause: StageRun | None) -> Verdict:
    if cause and trigger is Trigger.STAGE_FAILED and cause.phase.failed:
        time = cause.status.finished_at
    elif cause and trigger is Trigger.APPROVAL_PENDING and cause.status.reason == Reason.AWAITING_APPROVAL:
        time = None if cause.spec.approval else cause.status.pending_since
    else:
        time = None
    if not cause or not time:
        return Verdict(None, "CauseResolved", "The run that it is about has moved on.", gone=True)
    message = f"Stage {cause.spec.stage} of {cause.key.subject}: {cause.status.message}"
    return Verdict(time, cause.status.reason or trigger, message, cause.members)


def _judge_group(causes: Sequence[StageRun], time: datetime) -> Verdict:
    first = _judge(Trigger.STAGE_FAILED, next(iter(causes), None))
    stages = listing(cause.spec.stage for cause in causes)
    message = f"{len(causes)} runs of {stages} failed. {first.message}" if len(causes) > 1 else first.message
    members = tuple(sorted({key for cause in causes for key in cause.members}))
    return Verdict(time, first.reason, message, members, causes=tuple(cause.name for cause in causes))


def _occurrence(facts: Facts, step: Step, cause: StageRun) -> Occurrence | None:
    def selects(selector: Selector) -> bool:
        subjects = cause.members or [(cause.spec.package, cause.spec.version, cause.spec.series)]
        return any(not selector.refusal(*subject, cause.spec.architecture) for subject in subjects)

    verdict = _judge(step.selector.trigger, cause)
    if not (verdict.time and selects(step.selector)) or _descends_from(facts, cause, step):
        return None
    key = cause.key._replace(stage=step.name, cause=cause.name, members=())
    if (lapse := cause.status.lapsed_approval) and step.selector.trigger is Trigger.APPROVAL_PENDING:
        # It awaits approval once more, and people have to be told once more.
        key = key._replace(attempt=stamp(lapse.at))
    return Occurrence(step, key, verdict, before_horizon(facts, step, verdict.time, selects))


def _descends_from(facts: Facts, run: StageRun, step: Step) -> bool:
    """Without this, a failing StageFailed stage would feed itself, or two would feed each other.

    The stages that it needs count too: they get no run for this cause, so it would wait for ever.
    """
    stages, chain = facts.pipeline.leading_to(step), [run]
    seen = {run.name}
    for each in chain:
        chain += (news := [cause for cause in causes_of(facts, each) if cause.name not in seen])
        seen.update(cause.name for cause in news)
    return any(each.spec.stage in stages for each in chain)
