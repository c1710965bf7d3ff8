"""The part of a context that is about other runs: their results, their copies, and what people decided on them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ppaflow.api.base import Json
from ppaflow.api.copy import Copy
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.api.stage import Per, Trigger
from ppaflow.base.text import one_line
from ppaflow.launchpad.promotion.plan import plan_copies
from ppaflow.rules.causes import causes_of
from ppaflow.rules.facts import Facts
from ppaflow.rules.gates.needs import needed
from ppaflow.rules.groups import scheme_of
from ppaflow.rules.pipeline import Step
from ppaflow.rules.triggers import Family

MAX_MESSAGE = 1_000


def history(facts: Facts, step: Step, run: StageRun) -> Json:
    before = _before(facts, step, run)
    causes = causes_of(facts, run) if run.spec.cause else []
    copies: Iterable[Json] = ()
    request, decided = None, [run, *before]
    if step.selector.trigger is Trigger.APPROVAL_PENDING and causes:
        pending = causes.pop()
        request = _request(pending)
        if asking := facts.pipeline.steps.get(pending.spec.stage):
            before += _before(facts, asking, pending)
            copies = _planned(facts, asking, pending)
        decided = [run, pending, *before]
    elif step.selector.family is Family.SUCCESS:
        copies = _made(facts, run, _last_promotions(facts, step, run, before))
    ended = sorted(
        (each for each in (*causes, *before) if each.phase.final),
        key=lambda each: (not each.phase.failed, not each.status.termination_message),
    )
    return {
        "request": request,
        "approvals": _distinct(_approvals(decided)),
        "waivers": _distinct(_waivers(decided)),
        "results": list(map(_result, ended)),
        "copies": sorted(copies, key=lambda copy: copy["change"] == "AlreadyThere"),
    }


def _before(facts: Facts, step: Step, run: StageRun) -> list[StageRun]:
    """The runs for its members in the stages that it needs, directly or not."""
    if not step.stage.needs:
        return []
    all_needs = step.stage.but(needs=tuple(facts.pipeline.leading_to(step)[1:]))
    found = (each.run for each in needed(facts, replace(step, stage=all_needs), run))
    return list({each.name: each for each in found if each}.values())


def _result(run: StageRun) -> Json:
    spec, status = run.spec, run.status
    return {
        "run": run.name,
        **spec.model_dump(include={"stage", "package", "version", "series", "architecture"}),
        "phase": status.phase,
        "reason": status.reason,
        "message": one_line(status.message or "", MAX_MESSAGE),
        "exitCode": status.exit_code,
        "terminationMessage": status.termination_message,
    }


def _request(pending: StageRun) -> Json:
    lapse = pending.status.lapsed_approval
    return {
        "stage": pending.spec.stage,
        "command": f"ppaflow approve {pending.name} -n {pending.namespace}",
        "lapsed": {"by": lapse.by, "cause": lapse.cause} if lapse else None,
    }


def _approvals(runs: Iterable[StageRun]) -> Iterator[Json]:
    for run in runs:
        if (approval := run.spec.approval) and approval.approved and run.status.decided_at:
            yield {"stage": run.spec.stage, "by": approval.by, "reason": approval.reason}


def _waivers(runs: Iterable[StageRun]) -> Iterator[Json]:
    for run in runs:
        # One that the operator never took up lifted nothing.
        for waiver in (run.spec.waivers or ())[: len(run.status.waived_at or ())]:
            yield {"stage": run.spec.stage, "by": waiver.by, "reason": waiver.reason, "passes": waiver.passes}


def _distinct(items: Iterable[Json]) -> list[Json]:
    return list({tuple(each.values()): each for each in items}.values())


def _last_promotions(facts: Facts, step: Step, run: StageRun, before: list[StageRun]) -> list[StageRun]:
    """Not one that only led to another, and for a snapshot not one that an earlier snapshot has followed."""
    pipeline = facts.pipeline
    ships = [each for name in pipeline.leading_to(step)[1:] if (each := pipeline.steps[name]).traits.ships]
    last = {each.name for each in ships} - {name for each in ships for name in pipeline.leading_to(each)[1:]}
    done = [each for each in before if each.spec.stage in last and each.phase is RunPhase.SUCCEEDED]
    if run.key.per is not Per.SNAPSHOT:
        return done
    earlier = facts.history(None).runs_in(step.name)
    told = [members for other, members in earlier if other.phase is RunPhase.SUCCEEDED]
    return [each for each in done if not any(members.issuperset(each.members) for members in told)] or done


def _made(facts: Facts, run: StageRun, promotions: Iterable[StageRun]) -> Iterator[Json]:
    members = set(run.members)
    for promotion in promotions:
        for copy in promotion.status.copies or ():
            if copy.key in members:
                change = ("New" if copy.is_new else "Update") if copy.requested_at else "AlreadyThere"
                yield _copy(facts, promotion, copy, change)


def _planned(facts: Facts, step: Step, pending: StageRun) -> Iterator[Json]:
    if promote := step.stage.promote:
        origin, destination = promote.route(facts.pipeline.archive)
        for copy in plan_copies(pending.members, origin, destination, step.to_series, facts.series):
            yield _copy(facts, pending, copy, "Planned")


def _copy(facts: Facts, promotion: StageRun, copy: Copy, change: str) -> Json:
    is_skipped = copy.state == "Skipped"
    return {
        "stage": promotion.spec.stage,
        "archive": copy.archive,
        **copy.landing._asdict(),
        "baseVersion": scheme_of(facts).base(copy.key),
        "change": "Skipped" if is_skipped else change,
        "replaces": None,
        "message": copy.message if is_skipped else None,
    }
