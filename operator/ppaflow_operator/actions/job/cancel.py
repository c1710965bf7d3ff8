"""Stopping a running Job. Its run keeps its lane and its slot until the Pods have stopped too."""

from datetime import datetime, timedelta

from ppaflow.api.base import Json
from ppaflow.api.reasons import Reason
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.kube import JOBS, PODS
from ppaflow.rules.gates.cancellation import cancelled_by
from ppaflow_operator.actions.job.manifest import pods_of
from ppaflow_operator.actions.protocol import Attempt

LOOK_AGAIN = timedelta(seconds=0.5)
LOST_NODE = timedelta(minutes=1)
"""A Pod that is still there this long after its grace period is on a node that no longer answers."""


def is_asked(run: StageRun) -> bool:
    return bool(run.spec.cancellation) or run.status.reason == Reason.CANCELLING


async def stop(attempt: Attempt, job: Json | None) -> None:
    run, kube = attempt.run, attempt.services.kube
    message = cancelled_by(run.spec.cancellation) if run.spec.cancellation else run.status.message or ""
    await attempt.note(Reason.CANCELLING, message, deadline=None)
    if job:
        await kube.delete(JOBS, run.namespace, run.name, uid=job["metadata"]["uid"])
    selector = pods_of(run.status.job.uid if run.status.job else "")
    if any(_may_be_running(pod, attempt.now) for pod in await kube.list(PODS, run.namespace, labelSelector=selector)):
        attempt.resolve_after = LOOK_AGAIN
    else:
        await attempt.finish(RunPhase.SKIPPED, Reason.CANCELLED, message)


def _may_be_running(pod: Json, now: datetime) -> bool:
    deadline = pod["metadata"].get("deletionTimestamp")
    has_ended = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    return not has_ended and not (deadline and now > datetime.fromisoformat(deadline) + LOST_NODE)
