"""Asking the operator to stop a run."""

from ppaflow.api.base import Json
from ppaflow.api.run import Cancellation, RunPhase, StageRun
from ppaflow.base.clock import utc_now
from ppaflow.rules.actions import is_job
from ppaflow_cli.cluster import access
from ppaflow_cli.cluster.amending import amend, reason_of
from ppaflow_cli.cluster.choice import Choice, check_unambiguous, choose, report
from ppaflow_cli.cluster.flags import Where
from ppaflow_cli.options import Format
from ppaflow_cli.running import Exit, Stop


async def cancel(where: Where, choice: Choice, text: str | None, output: Format) -> Exit:
    reason = reason_of(text)
    async with access.connect(where) as cluster:
        candidates, by_name = await choose(cluster, choice)
        if not by_name:
            unfinished = [each for each in candidates if not each.run.phase.final]
            # If none can be stopped, the refusal says what to do instead.
            candidates = [each for each in unfinished if _can_be_stopped(each.run)] or unfinished
            check_unambiguous(candidates, choice, "is waiting or running")
        asked = Cancellation(by=await cluster.user(), reason=reason, at=utc_now().replace(microsecond=0))

        def change(run: StageRun) -> Json | None:
            if run.spec.cancellation and run.phase in (RunPhase.WAITING, RunPhase.RUNNING, RunPhase.SKIPPED):
                return None
            if run.phase.final:
                raise Stop(f"{run.name} has ended: {run.phase}. {run.status.message or ''}", Exit.FAILED)
            if not _can_be_stopped(run):
                raise Stop(_refusal(run), Exit.FAILED)
            return {"cancellation": asked.dump()}

        runs = [await amend(each, change) for each in candidates]
    report(runs, "Cancelled", output)
    return Exit.OK


def _can_be_stopped(run: StageRun) -> bool:
    return run.phase is RunPhase.WAITING or (run.phase is RunPhase.RUNNING and is_job(run))


def _refusal(run: StageRun) -> str:
    """A request that Launchpad has not answered may still take effect, so a promotion must see its copies through."""
    message = f"{run.name} has begun its {run.status.action}, and only a Job can be stopped once begun."
    if run.status.action != "promote":
        return message
    return (
        f"{message} To hold the copies that it has not sent, set suspend: true on stage {run.spec.stage}. "
        "`ppaflow rollback` undoes those that arrive."
    )
