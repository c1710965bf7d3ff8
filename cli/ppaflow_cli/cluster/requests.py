"""`ppaflow rerun`, and the request for a run that it shares with `backfill`."""

from collections.abc import Sequence

from ppaflow.api.base import Meta
from ppaflow.api.run import RunKey, StageRun
from ppaflow.api.stage import Trigger
from ppaflow.clock import utc_now
from ppaflow.kube import Conflict
from ppaflow.names import PACKAGE_LABEL, SUBSCRIPTION_LABEL, package_label
from ppaflow.rules.plan import new_run, repeat_name
from ppaflow.rules.triggers import TRAITS, Family
from ppaflow_cli.cluster import access, ledger
from ppaflow_cli.cluster.access import Followed
from ppaflow_cli.cluster.choosing import Candidate, Choice, check_unambiguous, choose, report
from ppaflow_cli.cluster.where import Where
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
    same = [other.run for other in others if other.followed is candidate.followed and other.run.key[:8] == run.key[:8]]
    return run is not max(same, key=lambda each: each.status.queued_at or utc_now())


def _repeat_key(run: StageRun) -> RunKey:
    """A group's run is repeated for the same members, which a request that left them out has in its status."""
    is_success = run.spec.trigger and TRAITS[run.spec.trigger].family is Family.SUCCESS
    return run.key._replace(members=tuple(sorted(run.members))) if is_success and not run.spec.series else run.key


async def _finished_runs(candidate: Candidate) -> list[StageRun]:
    followed, run = candidate
    if all(stage.name != run.spec.stage for stage in followed.subscription.spec.stages):
        raise Stop(f"{followed} no longer has a stage {run.spec.stage}.", Exit.FAILED)
    fields = {"spec.stage": run.spec.stage, "spec.package": run.spec.package or ""}
    same = [each for each in await ledger.runs(followed, fields) if _repeat_key(each) == _repeat_key(run)]
    if unfinished := next((each for each in same if not each.phase.final), None):
        raise Stop(f"{unfinished.name} is still {unfinished.phase}. {unfinished.status.message or ''}", Exit.FAILED)
    return same


async def request(
    followed: Followed, key: RunKey, trigger: Trigger | None, user: str, earlier: Sequence[StageRun]
) -> StageRun | None:
    """Creates it, unless it has just been."""
    # A run that somebody wrote by hand may name no trigger, and then has its stage's.
    run = new_run(followed.name, followed.namespace, str(followed.archive), trigger or Trigger.PUBLISHED, key)
    name = repeat_name(run.name, [each.name for each in earlier])
    labels = {SUBSCRIPTION_LABEL: followed.name, PACKAGE_LABEL: package_label(run.spec.package)}
    body = {
        "metadata": Meta(name=name, labels=labels).dump(),
        "spec": run.spec.but(requested_by=user, trigger=trigger).dump(),
    }
    try:
        return StageRun.model_validate(await followed.kube.create(StageRun.resource, followed.namespace, body))
    except Conflict:
        return None
