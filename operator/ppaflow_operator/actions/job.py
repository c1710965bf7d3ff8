"""`job`. The Job is created suspended, its UID is recorded in the run, and only that UID is ever started.

A crash, a stale cache or a paused former leader can leave a suspended Job behind, but cannot start a second.
"""

from contextlib import suppress
from datetime import datetime, timedelta

from ppaflow.api.base import Json
from ppaflow.api.run import JobLink, RunPhase
from ppaflow.api.subscription import PPASubscription
from ppaflow.clock import parse_duration
from ppaflow.errors import Stall
from ppaflow.kube import JOBS, KUBE_EVENTS, PODS, Conflict, Kube, NotFound, Refused
from ppaflow.names import DONE_LABEL, object_name
from ppaflow.rules.pipeline import Step
from ppaflow.text import one_line
from ppaflow_operator.actions.protocol import Start, Task
from ppaflow_operator.job_manifest import DEFAULT_TTL, STARTED, TTL, ending, has_started, is_owned_by, manifest
from ppaflow_operator.ledger import Ledger
from ppaflow_operator.services import Services

is_slow = False

FIRST_LOOK = timedelta(seconds=10)
LONGEST_LOOK = timedelta(minutes=2)
_GIVING_UP = "JobNotStarted"
_STARTED = ("JobStarted", "The Job was started.")


async def check(services: Services, subscription: PPASubscription, step: Step, changed: bool) -> None:
    if not (changed and step.stage.job):
        return
    job = manifest(step.stage.job, object_name(step.name, "dry run"), subscription.name, step.name, {})
    try:
        await services.kube.create(JOBS, subscription.namespace, job, dryRun="All", fieldValidation="Strict")
    except Refused as refusal:
        # A full quota is not the template's fault, and shows on the run.
        if refusal.status in (400, 422):
            raise Stall("InvalidJob", refusal.message) from None


async def start(task: Task, start: Start) -> None:
    if not (template := start.step.stage.job):
        return None
    run, kube = task.run, task.services.kube
    deadline = start.status.deadline or task.now + parse_duration(template.start_timeout)
    body = manifest(template, run.name, run.spec.subscription, run.spec.stage, start.context)
    owner = {"apiVersion": run.resource.api_version, "kind": run.resource.kind, "name": run.name, "controller": True}
    body["metadata"]["ownerReferences"] = [owner | {"uid": run.metadata.uid}]
    try:
        job = await kube.create(JOBS, run.namespace, body)
    except Conflict:
        found = await kube.get(JOBS, run.namespace, run.name)
        if not found or not is_owned_by(found, run) or found["metadata"].get("deletionTimestamp"):
            return await _not_created(task, deadline, f"Another Job has the name {run.name}.")
        job = found
    except Refused as refusal:
        return await _not_created(task, deadline, refusal.message)
    link = JobLink(name=run.name, uid=job["metadata"]["uid"])
    await task.begin(start, *_STARTED, job=link, result=f"job/{run.name}", deadline=deadline)
    await _unsuspend(task, job)
    task.resolve_after = FIRST_LOOK
    return None


async def _not_created(task: Task, deadline: datetime, cause: str) -> None:
    if task.now >= deadline:
        return await task.finish(RunPhase.FAILED, _GIVING_UP, f"The Job could not be created in time: {cause}")
    waited = task.now - (task.run.status.queued_at or task.now)
    pause = min(max(waited / 2, timedelta(seconds=2)), timedelta(minutes=1), deadline - task.now)
    return await task.try_again(pause, "JobRefused", f"The Job cannot be created: {cause}", deadline=deadline)


async def _unsuspend(task: Task, job: Json) -> None:
    if has_started(job):
        return
    # A UID cannot be changed, so naming it makes the patch fail on any other Job of this name.
    patch = {"metadata": {"uid": job["metadata"]["uid"], "annotations": {STARTED: "true"}}, "spec": {"suspend": False}}
    try:
        await task.services.kube.patch(JOBS, task.run.namespace, task.run.name, patch)
    except Refused as refusal:
        await task.note("JobRefused", f"The Job cannot be started: {refusal.message}")


async def resolve(task: Task) -> None:
    run, kube = task.run, task.services.kube
    uid = run.status.job.uid if run.status.job else None
    job = task.seen
    if not (job and job["metadata"]["uid"] == uid and ending(job)):
        job = await kube.get(JOBS, run.namespace, run.name)
    if not job or job["metadata"]["uid"] != uid:
        if run.status.reason == _GIVING_UP:
            return await task.finish(RunPhase.FAILED, _GIVING_UP, run.status.message or "")
        message = f"Its Job was deleted before its outcome was known. To run it again: ppaflow rerun {run.name}"
        return await task.finish(RunPhase.LOST, "JobVanished", message)
    if end := ending(job):
        if end["type"] == "Complete":
            return await task.finish(RunPhase.SUCCEEDED, "JobComplete", "The Job succeeded.")
        cause = one_line(end.get("message") or end.get("reason") or "")
        return await task.finish(RunPhase.FAILED, "JobFailed", f"{cause}. See: kubectl logs job/{run.name}")
    await _unsuspend(task, job)
    obstacle = await _obstacle(kube, job)
    if obstacle and run.status.deadline and task.now >= run.status.deadline:
        # The Job must be gone before the run gives up its place, or it could yet start over a newer version.
        await task.note(_GIVING_UP, f"No Pod started in time. {obstacle[1]}")
        await kube.delete(JOBS, run.namespace, run.name, uid=job["metadata"]["uid"])
        return await task.finish(RunPhase.FAILED, _GIVING_UP, task.run.status.message or "")
    if has_started(job):
        await task.note(*(obstacle if obstacle and obstacle[0] else _STARTED))
    wait = min(max(task.now - (run.status.started_at or task.now), FIRST_LOOK), LONGEST_LOOK)
    task.resolve_after = min(wait, run.status.deadline - task.now) if obstacle and run.status.deadline else wait
    return None


async def _obstacle(kube: Kube, job: Json) -> tuple[str, str] | None:
    """Why no Pod of the Job has started; the reason is empty if nothing seems wrong. The Job itself does not say."""
    status, meta = job.get("status", {}), job["metadata"]
    if status.get("ready") or status.get("succeeded") or status.get("failed"):
        return None
    if not status.get("active"):
        selector = f"involvedObject.uid={meta['uid']},reason=FailedCreate"
        events = await kube.list(KUBE_EVENTS, meta["namespace"], fieldSelector=selector)
        return ("PodNotCreated", one_line(events[-1]["message"], 500)) if events else ("", "The Job has no Pod.")
    pods = await kube.list(PODS, meta["namespace"], labelSelector=f"batch.kubernetes.io/controller-uid={meta['uid']}")
    for pod in (each["status"] for each in pods):
        states = [each["state"] for each in (*pod.get("initContainerStatuses", ()), *pod.get("containerStatuses", ()))]
        waiting = [state["waiting"] for state in states if state.get("waiting", {}).get("message")]
        waiting += [each for each in pod.get("conditions", ()) if each.get("reason") == "Unschedulable"]
        if pod["phase"] != "Pending" or (not waiting and any("running" in state for state in states)):
            return None
        if waiting:
            return waiting[0]["reason"], one_line(waiting[0]["message"], 500)
    return "", "Its Pod is Pending."


async def tidy(kube: Kube, ledger: Ledger, name: str, seen: Json | None) -> bool:
    """Gives a Job its TTL once its outcome is recorded, and deletes one that will never start. False: ask again."""
    namespace, run = ledger.records.namespace, ledger.run(name)
    job = seen or await kube.get(JOBS, namespace, name)
    if not job or not run or DONE_LABEL in job["metadata"]["labels"]:
        return True
    uid = job["metadata"]["uid"]
    if run.phase is RunPhase.WAITING:
        return False
    is_its_job = run.status.job is not None and run.status.job.uid == uid
    with suppress(Conflict, NotFound):
        if is_its_job and run.phase.final and ending(job):
            ttl = int(job["metadata"]["annotations"].get(TTL, DEFAULT_TTL))
            patch = {"metadata": {"uid": uid, "labels": {DONE_LABEL: "true"}}, "spec": {"ttlSecondsAfterFinished": ttl}}
            await kube.patch(JOBS, namespace, name, patch)
        elif not is_its_job and not has_started(job) and is_owned_by(job, run):
            # The cache may be behind an operator that has just recorded this very Job.
            latest = await ledger.refresh(name)
            if latest and latest.status == run.status:
                await kube.delete(JOBS, namespace, name, uid=uid)
    return True
