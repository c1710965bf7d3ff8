"""Runs, as several commands show them and ask for them."""

from collections.abc import Sequence

from ppaflow.api.base import Json, Meta
from ppaflow.api.run import RunKey, StageRun
from ppaflow.api.stage import Trigger
from ppaflow.base.names import PACKAGE_LABEL, SUBSCRIPTION_LABEL, package_label
from ppaflow.kube import Conflict
from ppaflow.rules.facts import History
from ppaflow_cli.cluster.access import Followed


def brief(run: StageRun) -> Json:
    status = run.status.dump()
    always = {name: status.get(name) for name in ("phase", "reason", "message", "result")}
    some: Json = {name: status[name] for name in ("heldUntil", "exitCode", "terminationMessage") if name in status}
    return {"name": run.name, **run.spec.dump(), **always, **some}


def latest(runs: Sequence[StageRun]) -> list[StageRun]:
    """A rerun stands in for the run before it."""
    history = History()
    for run in runs:
        history.add_run(run)
    return [history.runs_of(key)[-1] for key in dict.fromkeys(run.key for run in runs)]


async def request(
    followed: Followed, key: RunKey, trigger: Trigger | None, user: str, earlier: Sequence[StageRun]
) -> StageRun | None:
    """Creates a run that `user` asks for. None if somebody has just created it."""
    # Imported here, since `status` has no other use for the rules.
    from ppaflow.rules.plan import new_run, repeat_name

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
