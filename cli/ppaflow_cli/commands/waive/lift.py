"""A waiver lifts what the person was shown, and nothing that comes to hold the run later."""

from datetime import datetime

from ppaflow.api.base import Json
from ppaflow.api.reasons import Reason
from ppaflow.api.run import MAX_WAIVERS, RunPhase, StageRun, Waivable, Waiver
from ppaflow.base.clock import utc_now
from ppaflow.model.series import SeriesTable
from ppaflow.rules.gates.freeze import frozen
from ppaflow.rules.gates.waivers import waivable
from ppaflow_cli.cluster import access
from ppaflow_cli.cluster.amending import amend, reason_of
from ppaflow_cli.cluster.choice import Candidate, Choice, check_unambiguous, choose, report
from ppaflow_cli.cluster.flags import Where
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen
from ppaflow_cli.running import Exit, Stop


async def waive(where: Where, choice: Choice, text: str, output: Format) -> Exit:
    if not (reason := reason_of(text)):
        raise Stop("--reason is empty. Say why, for the record.")
    async with access.connect(where) as cluster:
        candidates, by_name = await choose(cluster, choice)
        if not by_name:
            candidates = [each for each in candidates if waivable(each.run)]
            check_unambiguous(candidates, choice, "is held by something that can be waived")
        user, now = await cluster.user(), utc_now().replace(microsecond=0)
        lifted = [_holds(each, now) for each in candidates]
        waivers = (Waiver(by=user, reason=reason, passes=tuple(holds), at=now) for holds in lifted)
        runs = [await _add(each, waiver) for each, waiver in zip(candidates, waivers, strict=True)]
    report(runs, "Waived", output)
    for hold, message in dict.fromkeys(each for holds in lifted for each in holds.items()):
        Screen(stderr=output is Format.JSON).line(f"It passes {hold}: {message}", hang=2)
    return Exit.OK


def _holds(candidate: Candidate, now: datetime) -> dict[Waivable, str]:
    """What a waiver would pass now, each with its message."""
    followed, run = candidate
    status = run.status
    if run.phase is not RunPhase.WAITING:
        message = f"{run.name} is {run.phase}, and only a Waiting run can be waived."
        raise Stop(f"{message} {status.message or ''}", Exit.FAILED)
    if not (hold := waivable(run)):
        what = "its approval" if status.reason == Reason.AWAITING_APPROVAL else status.reason or "a new request"
        raise Stop(f"No waiver lets a run pass {what}. {status.message or ''}", Exit.FAILED)
    holds = {hold: status.message or ""}
    # A run shows only its soak while it is frozen too.
    if hold is Waivable.SOAKING and (stage := followed.stage(run.spec.stage)) and stage.freeze:
        pipeline, fault = followed.pipeline(SeriesTable())
        if fault:
            raise Stop(fault, Exit.FAILED)
        if freeze := frozen(pipeline.steps[stage.name], run, now):
            holds[Waivable.FROZEN] = freeze.message
    return holds


async def _add(candidate: Candidate, waiver: Waiver) -> StageRun:
    shown = candidate.run.status

    def change(run: StageRun) -> Json | None:
        earlier = run.spec.waivers or ()
        if (run.status.reason, run.status.message) != (shown.reason, shown.message):
            raise Stop(f"{run.name} has just changed, so nothing was waived. {run.status.message}", Exit.FAILED)
        unseen = earlier[len(run.status.waived_at or ()) :]
        if any(each.passes == waiver.passes for each in unseen):
            return None
        if len(earlier) == MAX_WAIVERS:
            raise Stop(f"{run.name} has {MAX_WAIVERS} waivers, which is the most.", Exit.FAILED)
        return {"waivers": [each.dump() for each in (*earlier, waiver)]}

    return await amend(candidate, change)
