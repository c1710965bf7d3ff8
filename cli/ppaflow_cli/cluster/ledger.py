"""A subscription's records, read by selector so that the cost follows the question and not the journal."""

from collections.abc import Mapping, Sequence

from ppaflow.api.base import Json
from ppaflow.api.reasons import Reason
from ppaflow.api.run import StageRun
from ppaflow.rules.explain import covers as covers
from ppaflow.rules.facts import History
from ppaflow_cli.cluster.access import Followed


async def runs(followed: Followed, values: Mapping[str, str], labels: str = "") -> list[StageRun]:
    return await followed.records.cached(StageRun, labels, fieldSelector=",".join(map("=".join, values.items())))


def awaits_approval(run: StageRun) -> bool:
    return run.status.reason == Reason.AWAITING_APPROVAL and not run.spec.approval


def brief(run: StageRun) -> Json:
    status = run.status.dump()
    return {"name": run.name, **run.spec.dump(), **{f: status.get(f) for f in ("phase", "reason", "message", "result")}}


def latest(runs: Sequence[StageRun]) -> list[StageRun]:
    """A rerun stands in for the run before it."""
    history = History()
    for run in runs:
        history.add_run(run)
    return [history.runs_of(key)[-1] for key in dict.fromkeys(run.key for run in runs)]
