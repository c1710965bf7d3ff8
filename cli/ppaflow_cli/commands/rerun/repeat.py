"""Another run for what has had one."""

from collections.abc import Sequence

from ppaflow.api.run import RunKey, StageRun
from ppaflow.base.clock import utc_now
from ppaflow.rules.triggers import TRAITS, Family
from ppaflow_cli.cluster import access
from ppaflow_cli.cluster.choice import Candidate, Choice, check_unambiguous, choose, report
from ppaflow_cli.cluster.flags import Where
from ppaflow_cli.cluster.runs import request
from ppaflow_cli.options import Format
from ppaflow_cli.running import Exit, Stop


async def rerun(where: Where, choice: Choice, output: Format) -> Exit:
    async with access.connect(where) as cluster:
        candidates, by_name = await choose(cluster, choice)
        if not by_name:
            tried = [each for each in candidates if choice.stage or each.run.status.started_at or each.run.phase.failed]
            last = [each for each in tried if not _is_outdated(each, tried)]
            candidates = [each for each in last if choice.stage or each.run.phase.failed]
            check_unambiguous(candidates, choice, "exists" if choice.stage else "has failed")
        earlier = [await _finished_runs(each) for each in candidates]
        user = await cluster.user()
        runs = []
        for (followed, run), before in zip(candidates, earlier, strict=True):
            if not (created := await request(followed, _repeat_key(run), run.spec.trigger, user, before)):
                raise Stop(f"Somebody has just asked for another run of {run.key.subject}.", Exit.FAILED)
            runs.append(created)
    report(runs, "Requested", output)
    return Exit.OK


def _is_outdated(candidate: Candidate, others: Sequence[Candidate]) -> bool:
    """A group has a run for each of its sets of members, and a package's name means the last."""
    run = candidate.run
    ours, group = (other.run for other in others if other.followed is candidate.followed), run.key._replace(members=())
    same = [each for each in ours if each.key._replace(members=()) == group]
    return run is not max(same, key=lambda each: each.status.queued_at or utc_now())


def _repeat_key(run: StageRun) -> RunKey:
    """A group's run is repeated for the same members, which a request that left them out has in its status."""
    is_success = run.spec.trigger and TRAITS[run.spec.trigger].family is Family.SUCCESS
    return run.key._replace(members=tuple(sorted(run.members))) if is_success and not run.spec.series else run.key


async def _finished_runs(candidate: Candidate) -> list[StageRun]:
    followed, run = candidate
    if not followed.stage(run.spec.stage):
        raise Stop(f"{followed} no longer has a stage {run.spec.stage}.", Exit.FAILED)
    fields = f"spec.stage={run.spec.stage},spec.package={run.spec.package or ''}"
    same = [each for each in await followed.runs(fields) if _repeat_key(each) == _repeat_key(run)]
    if unfinished := next((each for each in same if not each.phase.final), None):
        raise Stop(f"{unfinished.name} is still {unfinished.phase}. {unfinished.status.message or ''}", Exit.FAILED)
    return same
