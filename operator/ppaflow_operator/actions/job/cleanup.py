"""What becomes of a Job apart from its run: a TTL once its outcome is recorded, deletion if it will never start."""

from contextlib import suppress
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.run import RunPhase
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.clock import parse_duration
from ppaflow.base.names import DONE_LABEL
from ppaflow.kube import JOBS, Conflict, NotFound, Refused
from ppaflow.store.cache import NO_MANAGED_FIELDS, Cache
from ppaflow_operator.actions.job.manifest import DEFAULT_TTL, TTL, ending, has_started, is_owned_by
from ppaflow_operator.services import Services


class Spent(NamedTuple):
    """A Job whose outcome is recorded."""

    name: str
    uid: str
    ttl: str


async def tidy(cache: Cache, name: str, seen: Json | None) -> Spent | bool | None:
    """None if it is too early to tell what the Job needs."""
    kube, namespace, run = cache.records.kube, cache.records.namespace, cache.run(name)
    job = seen or await kube.get(JOBS, namespace, name)
    if not job or not run or DONE_LABEL in job["metadata"].get("labels", ()):
        return False
    uid = job["metadata"]["uid"]
    if run.phase is RunPhase.WAITING or (ending(job) and not run.phase.final):
        return None
    if run.status.job and run.status.job.uid == uid:
        return bool(ending(job)) and Spent(name, uid, job["metadata"].get("annotations", {}).get(TTL, str(DEFAULT_TTL)))
    if not has_started(job) and is_owned_by(job, run):
        # The cache may be behind an operator that has just recorded this very Job.
        latest = await cache.refresh(name)
        if latest and latest.status == run.status:
            with suppress(Conflict):
                await kube.delete(JOBS, namespace, name, uid=uid)
    return False


async def give_ttl(services: Services, subscription: PPASubscription, job: Spent) -> None:
    def warn(message: str) -> None:
        services.events.add(subscription, "JobWarning", f"Job {job.name} {message}", warning=True)

    try:
        seconds = int(parse_duration(job.ttl).total_seconds()) if not job.ttl.strip().isdecimal() else int(job.ttl)
    except ValueError:
        seconds = DEFAULT_TTL
        warn(f"is kept for seven days, since its annotation {TTL} is neither seconds nor a duration.")
    metadata = {"uid": job.uid, "labels": {DONE_LABEL: "true"}, **NO_MANAGED_FIELDS}
    patch = {"metadata": metadata, "spec": {"ttlSecondsAfterFinished": min(seconds, 2**31 - 1)}}
    try:
        await services.kube.patch(JOBS, subscription.namespace, job.name, patch)
    except (Conflict, NotFound):
        pass
    except Refused as refusal:
        # Another Job has its name by now, or a policy is against the change.
        warn(f"got no TTL: {refusal.message}")
