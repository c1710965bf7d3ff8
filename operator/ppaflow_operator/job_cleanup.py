"""What becomes of a Job apart from its run: a TTL once its outcome is recorded, deletion if it will never start."""

from collections.abc import Iterable
from contextlib import suppress

import structlog

from ppaflow.api.base import Json
from ppaflow.api.run import RunPhase
from ppaflow.kube import JOBS, Conflict, Kube, NotFound, Refused
from ppaflow.names import DONE_LABEL
from ppaflow_operator.inbox import Inbox, SpentJob
from ppaflow_operator.job_manifest import ending, has_started, is_owned_by, ttl_of
from ppaflow_operator.ledger import NO_MANAGED_FIELDS, Ledger
from ppaflow_operator.services import in_parallel

log = structlog.get_logger()


async def tidy(ledger: Ledger, inbox: Inbox, name: str, seen: Json | None) -> bool:
    """False if it is too early to tell what the Job needs."""
    kube, namespace, run = ledger.records.kube, ledger.records.namespace, ledger.run(name)
    job = seen or await kube.get(JOBS, namespace, name)
    if not job or not run or DONE_LABEL in job["metadata"]["labels"]:
        return True
    uid = job["metadata"]["uid"]
    if run.phase is RunPhase.WAITING or (ending(job) and not run.phase.final):
        return False
    if run.status.job and run.status.job.uid == uid:
        if ending(job):
            inbox.spent_jobs[name] = SpentJob(uid, ttl_of(job))
    elif not has_started(job) and is_owned_by(job, run):
        # The cache may be behind an operator that has just recorded this very Job.
        latest = await ledger.refresh(name)
        if latest and latest.status == run.status:
            with suppress(Conflict):
                await kube.delete(JOBS, namespace, name, uid=uid)
    return True


async def give_ttls(kube: Kube, namespace: str, inbox: Inbox, names: Iterable[str]) -> None:
    async def give(name: str) -> None:
        uid, ttl = inbox.spent_jobs[name]
        metadata = {"uid": uid, "labels": {DONE_LABEL: "true"}, **NO_MANAGED_FIELDS}
        try:
            await kube.patch(JOBS, namespace, name, {"metadata": metadata, "spec": {"ttlSecondsAfterFinished": ttl}})
        except (Conflict, NotFound):
            pass
        except Refused as refusal:
            # Another Job has its name by now, or a policy is against the change. Neither may hold up other stages.
            log.warning("A finished Job got no TTL", namespace=namespace, name=name, message=refusal.message)
        del inbox.spent_jobs[name]

    await in_parallel(map(give, names))
