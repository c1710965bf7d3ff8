"""Writing a person's decision onto a run."""

from collections.abc import Callable

from ppaflow.api.base import Json
from ppaflow.api.run import MAX_REASON, StageRun
from ppaflow.kube import Conflict
from ppaflow_cli.cluster.choice import Candidate
from ppaflow_cli.running import Stop


def reason_of(text: str | None) -> str | None:
    if text and len(text) > MAX_REASON:
        raise Stop(f"--reason takes {MAX_REASON} characters at most.")
    return (text or "").strip() or None


async def amend(candidate: Candidate, change: Callable[[StageRun], Json | None]) -> StageRun:
    """`change` gives the patch of a run's spec, if it needs one. It is asked again whenever the run has moved on."""
    followed, run = candidate
    while spec := change(run):
        # Without the version, a decision could be written onto a run that has just started.
        patch = {"metadata": {"resourceVersion": run.metadata.resource_version}, "spec": spec}
        try:
            return StageRun.model_validate(await followed.kube.patch(run.resource, run.namespace, run.name, patch))
        except Conflict:
            run = StageRun.model_validate(
                await followed.kube.request("GET", run.resource.path(run.namespace, run.name))
            )
    return run
