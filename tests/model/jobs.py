"""What the Job controller, the TTL controller and careless people do to Jobs."""

from model.promises import context_of, subjects_of
from ppaflow.base.names import DONE_LABEL
from ppaflow.kube import JOBS
from ppaflow_sandbox.jobs import ended


def unfinished(world):
    return [job for job in world.changes.of(JOBS) if not job["status"].get("conditions")]


async def end(world, how, only=lambda context: True):
    """Returns whether any was running."""
    running = [job for job in unfinished(world) if not job["spec"]["suspend"] and only(context_of(job))]
    for job in running:
        context, status = context_of(job), ended(how == "succeed", world.clock())
        if how == "succeed":
            world.oracle.succeeded.update((context["stage"], key) for key in subjects_of(context))
        await world.kube.patch(JOBS, world.namespace, job["metadata"]["name"], status, "status")
    return bool(running)


async def delete(world, job, replace):
    """`replace` puts an unstarted copy in its place, as a former leader that wakes up would."""
    context, meta = context_of(job), job["metadata"]
    world.oracle.destroyed.update((context["stage"], key) for key in subjects_of(context))
    await world.kube.delete(JOBS, world.namespace, meta["name"])
    if replace:
        first = next(each.body for each in world.changes.log if each.body["metadata"]["uid"] == meta["uid"])
        metadata = {name: first["metadata"][name] for name in ("name", "labels", "annotations", "ownerReferences")}
        spec = first["spec"] | {"manualSelector": True}
        await world.kube.create(JOBS, world.namespace, {"metadata": metadata, "spec": spec})


async def expire(world):
    """The TTL controller keeps real time."""
    for job in world.changes.of(JOBS):
        if DONE_LABEL in job["metadata"]["labels"]:
            await world.kube.delete(JOBS, world.namespace, job["metadata"]["name"])
