"""`job`. The Job is created suspended, its UID is recorded in the run, and only that UID is ever started.

A crash, a stale cache or a paused former leader can leave a suspended Job behind, but cannot start a second.
"""

from datetime import datetime, timedelta

from ppaflow.api.base import Json
from ppaflow.api.reasons import Reason
from ppaflow.api.run import JobLink, RunPhase, StageRun
from ppaflow.api.stage import JobAction
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.clock import parse_duration
from ppaflow.base.errors import Retry, Stall
from ppaflow.base.names import object_name
from ppaflow.base.text import one_line
from ppaflow.kube import JOBS, Conflict, Refused, Unreachable
from ppaflow.rules.pipeline import Step
from ppaflow.store.cache import NO_MANAGED_FIELDS
from ppaflow_operator.actions.job import cancel
from ppaflow_operator.actions.job.manifest import STARTED, ending, has_started, is_outdated, is_owned_by, manifest
from ppaflow_operator.actions.job.obstacles import Obstacle, find_obstacle, had_pod_start
from ppaflow_operator.actions.job.outcome import outcome
from ppaflow_operator.actions.protocol import Attempt, Start
from ppaflow_operator.services import Services

is_slow = False

FIRST_LOOK = timedelta(seconds=10)
LONGEST_LOOK = timedelta(minutes=2)
_GIVING_UP = "JobNotStarted"
_SAMPLE = {"version": "1.0", "series": "noble", "seriesVersion": "24.04", "architecture": "amd64"}
"""For the placeholders in a dry run."""
_STARTED = ("JobStarted", "The Job was started.")


async def check(services: Services, subscription: PPASubscription, step: Step, changed: bool) -> None:
    if changed and step.stage.job:
        await rehearse(services, subscription, step, step.stage.job)


async def rehearse(services: Services, subscription: PPASubscription, step: Step, template: JobAction) -> None:
    job = manifest(template, object_name(step.name, "dry run"), subscription.name, step.name, _SAMPLE)
    try:
        warnings = await services.kube.rehearse(JOBS, subscription.namespace, job)
    except Refused as refusal:
        # A full quota is not the template's fault, and shows on the run.
        if refusal.status in (400, 422):
            raise Stall("InvalidJob", refusal.message) from None
        return
    except Unreachable:
        # An admission webhook may be down, which says nothing of the template and must stop no other stage.
        return
    # Pod Security warns alike whether or not the namespace enforces the level, so this cannot stop the stage.
    for warning in warnings:
        services.events.add(subscription, "JobWarning", f"Stage {step.name}: {one_line(warning, 900)}", True)


async def start(attempt: Attempt, start: Start) -> None:
    if start.step.stage.job:
        await start_from(start.step.stage.job, attempt, start)


def is_made(run: StageRun) -> bool:
    """It has its Job, and only that one's start was cut short."""
    return run.phase is RunPhase.RUNNING and bool(run.status.job)


async def start_from(template: JobAction, attempt: Attempt, start: Start) -> None:
    run, kube = attempt.run, attempt.services.kube
    timeout = parse_duration(template.start_timeout)
    if is_made(run) and run.status.job:
        await attempt.begin(start, *_STARTED, deadline=attempt.now + timeout)
        return await _unsuspend(attempt, {"metadata": {"uid": run.status.job.uid}})
    deadline = start.status.deadline or attempt.now + timeout
    body = manifest(template, run.name, run.spec.subscription, run.spec.stage, start.context)
    owner = {"apiVersion": run.resource.api_version, "kind": run.resource.kind, "name": run.name, "controller": True}
    body["metadata"]["ownerReferences"] = [owner | {"uid": run.metadata.uid}]
    try:
        job = await kube.create(JOBS, run.namespace, body)
    except Conflict:
        found = await kube.get(JOBS, run.namespace, run.name)
        if not found or not is_owned_by(found, run) or found["metadata"].get("deletionTimestamp"):
            return await _not_created(attempt, deadline, f"Another Job has the name {run.name}.")
        if is_outdated(found, body):
            return await _start_afresh(attempt, found)
        job = found
    except Refused as refusal:
        return await _not_created(attempt, deadline, refusal.message)
    except Unreachable as error:
        raise Retry("JobRefused", f"The Job cannot be created: {error.message}") from None
    link = JobLink(name=run.name, uid=job["metadata"]["uid"])
    # Its Pod gets the whole timeout, however long the Job took to create.
    await attempt.begin(start, *_STARTED, job=link, result=f"job/{run.name}", deadline=attempt.now + timeout)
    await _unsuspend(attempt, job)
    attempt.resolve_after = min(FIRST_LOOK, timeout)
    return None


async def _start_afresh(attempt: Attempt, leftover: Json) -> None:
    # The run is written first, so that whoever made that Job can no longer record it.
    await attempt.try_again(
        timedelta(0), Reason.INTERRUPTED, "Its start was cut short, and the Job from then is out of date."
    )
    await _delete_unstarted(attempt, leftover)


async def _delete_unstarted(attempt: Attempt, job: Json) -> None:
    """That version of it had not started, whatever a former leader has done since."""
    unstarted = {key: job["metadata"][key] for key in ("uid", "resourceVersion")}
    await attempt.services.kube.delete(JOBS, attempt.run.namespace, attempt.run.name, **unstarted)


async def _not_created(attempt: Attempt, deadline: datetime, cause: str) -> None:
    if attempt.now >= deadline:
        return await attempt.finish(RunPhase.FAILED, _GIVING_UP, f"The Job could not be created in time: {cause}")
    waited = attempt.now - (attempt.run.status.queued_at or attempt.now)
    pause = min(max(waited / 2, timedelta(seconds=2)), timedelta(minutes=1), deadline - attempt.now)
    return await attempt.try_again(pause, "JobRefused", f"The Job cannot be created: {cause}", deadline=deadline)


async def _unsuspend(attempt: Attempt, job: Json) -> None:
    if has_started(job):
        return
    # A UID cannot be changed, so naming it makes the patch fail on any other Job of this name.
    metadata = {"uid": job["metadata"]["uid"], "annotations": {STARTED: "true"}, **NO_MANAGED_FIELDS}
    patch = {"metadata": metadata, "spec": {"suspend": False}}
    try:
        await attempt.services.kube.patch(JOBS, attempt.run.namespace, attempt.run.name, patch)
    except Refused as refusal:
        await attempt.note("JobRefused", f"The Job cannot be started: {refusal.message}")


async def resolve(attempt: Attempt) -> None:
    run, kube = attempt.run, attempt.services.kube
    uid = run.status.job.uid if run.status.job else None
    job = attempt.seen
    if not (job and job["metadata"]["uid"] == uid and ending(job)):
        job = await kube.get(JOBS, run.namespace, run.name)
    job = job if job and job["metadata"]["uid"] == uid else None
    if cancel.is_asked(run) and not (job and ending(job)):
        return await cancel.stop(attempt, job)
    if not job:
        if run.status.reason == _GIVING_UP:
            return await attempt.finish(RunPhase.FAILED, _GIVING_UP, run.status.message or "")
        if run.status.reason == Reason.WITHDRAWING:
            return await attempt.withdraw(run.status.message or "")
        rerun = f"ppaflow rerun {run.name} -n {run.namespace}"
        message = f"Its Job was deleted before its outcome was known. To run it again: {rerun}"
        return await attempt.finish(RunPhase.LOST, "JobVanished", message)
    if end := ending(job):
        return await _record(attempt, job, end)
    if not has_started(job) and run.status.reason != "JobRefused":
        return await _reconsider(attempt, job)
    await _unsuspend(attempt, job)
    return await _look_in(attempt, job)


async def _record(attempt: Attempt, job: Json, end: Json) -> None:
    run = attempt.run
    summary, exit_code, words = await outcome(attempt.services.kube, job, end)
    results = {"exit_code": exit_code, "termination_message": words}
    if end["type"] == "Complete":
        return await attempt.finish(RunPhase.SUCCEEDED, "JobComplete", summary, **results)
    message = f"{summary} See: kubectl logs job/{run.name} -n {run.namespace}"
    return await attempt.finish(RunPhase.FAILED, "JobFailed", message, **results)


async def _look_in(attempt: Attempt, job: Json) -> None:
    """The deadline is taken off the run at the first start of a Pod, so nothing later can bring it back."""
    run, kube, deadline = attempt.run, attempt.services.kube, attempt.run.status.deadline
    is_late = deadline is not None and attempt.now >= deadline
    obstacle = await find_obstacle(kube, job, must_be_sure=is_late)
    if not obstacle or (deadline and await _may_have_run(attempt, job, obstacle, is_late)):
        deadline = None
    elif is_late:
        # The Job must be gone before the run gives up its place, or it could yet start over a newer version.
        await attempt.note(_GIVING_UP, f"No Pod started in time. {obstacle.message}")
        await kube.delete(JOBS, run.namespace, run.name, uid=job["metadata"]["uid"])
        return await attempt.finish(RunPhase.FAILED, _GIVING_UP, attempt.run.status.message or "")
    if has_started(job):
        reason, message = obstacle[:2] if obstacle and obstacle.reason else _STARTED
        await attempt.note(reason, message, deadline=deadline)
    wait = min(max(attempt.now - (run.status.started_at or attempt.now), FIRST_LOOK), LONGEST_LOOK)
    attempt.resolve_after = min(wait, deadline - attempt.now) if deadline else wait
    return None


async def _may_have_run(attempt: Attempt, job: Json, obstacle: Obstacle, is_late: bool) -> bool:
    """A Pod can start and be taken away between two looks, or while the operator is down."""
    # We write its spec twice. A third write is somebody's suspension, which leaves no other lasting trace.
    if has_started(job) and job["metadata"]["generation"] > 2:
        return True
    # Nothing was seen to hold up the first Pod, and its Events may be gone by now.
    if is_late and obstacle.is_late_pod and attempt.run.status.reason == _STARTED[0]:
        return True
    return (is_late or obstacle.is_late_pod) and await had_pod_start(attempt.services.kube, job)


async def _reconsider(attempt: Attempt, job: Json) -> None:
    """Its start was cut short, who knows how long ago. The plan resumes or withdraws it."""
    run = attempt.run
    if run.status.reason != Reason.WITHDRAWING:
        return await attempt.note(Reason.INTERRUPTED, "Its start was cut short, so Launchpad is asked again.")
    await _delete_unstarted(attempt, job)
    return await attempt.withdraw(run.status.message or "")
