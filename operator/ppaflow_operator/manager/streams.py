"""Two watches that bypass kopf.

Most changes to Jobs only echo our own writes, and kopf would spend a fifth of a burst on them. And it has one watch for
each kind, of which that of runs leaves out all that are running.
"""

import asyncio
from collections.abc import Coroutine, Iterator

import structlog

from ppaflow.api.base import Resource
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.base.errors import Problem
from ppaflow.kube import JOBS
from ppaflow_operator.manager.dispatcher import Dispatcher
from ppaflow_operator.manager.watches import SELECTORS

CANCELLED_RUNS = f"spec.cancellation.by!=,status.phase={RunPhase.RUNNING}"
PAUSE = 1.0
log = structlog.get_logger()


def streams(dispatcher: Dispatcher) -> Iterator[Coroutine[object, object, None]]:
    for namespace in dispatcher.services.settings.scopes:
        yield _follow(dispatcher, JOBS, namespace, labelSelector=SELECTORS[JOBS])
        yield _follow(dispatcher, StageRun.resource, namespace, fieldSelector=CANCELLED_RUNS)


async def _follow(dispatcher: Dispatcher, resource: Resource, namespace: str | None, **selectors: str) -> None:
    kube = dispatcher.services.kube
    while True:
        try:
            listed = await kube.request("GET", resource.path(namespace), None, resourceVersion="0", **selectors)
            for body in listed.pop("items") or ():
                dispatcher.notice(resource, body)
            query = selectors | {
                "resourceVersion": listed["metadata"]["resourceVersion"],
                "allowWatchBookmarks": "true",
            }
            while True:
                async for how, body in kube.watch(resource, namespace, **query):
                    query["resourceVersion"] = body["metadata"]["resourceVersion"]
                    if how != "BOOKMARK":
                        dispatcher.notice(resource, body, gone=how == "DELETED")
        except Problem as problem:
            log.debug("A watch begins again", kind=resource.kind, message=problem.message)
            await asyncio.sleep(PAUSE)
