"""Why a started Job has no running Pod. The Job itself does not say."""

import asyncio
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.kube import KUBE_EVENTS, PODS, Kube
from ppaflow.text import one_line

MAX_CAUSE = 500
SHARE_SECONDS = 2


class Obstacle(NamedTuple):
    reason: str
    """Empty if nothing seems wrong yet."""
    message: str


_listings: dict[str, asyncio.Task[dict[str, Obstacle]]] = {}


async def find_obstacle(kube: Kube, job: Json, must_be_sure: bool) -> Obstacle | None:
    """None once a Pod has started."""
    status, meta = job.get("status", {}), job["metadata"]
    if any(map(status.get, ("ready", "succeeded", "failed", "terminating", "uncountedTerminatedPods"))):
        return None
    list_pods = kube.list if must_be_sure else kube.cached
    pods = await list_pods(PODS, meta["namespace"], labelSelector=f"batch.kubernetes.io/controller-uid={meta['uid']}")
    if not pods:
        refusal = await _last_warning(kube, job)
        return Obstacle("PodNotCreated", refusal.message) if refusal else Obstacle("", "The Job has no Pod.")
    if any(_has_started(pod["status"]) for pod in pods):
        return None
    pod = pods[0]
    # A volume that cannot be mounted shows only in an Event.
    return _stated(pod["status"]) or await _last_warning(kube, pod) or Obstacle("", "Its Pod is Pending.")


def _states(status: Json) -> list[Json]:
    return [each["state"] for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))]


def _has_started(status: Json) -> bool:
    """A Pod is Pending while its init containers run, and between one and the next."""
    is_under_way = any("running" in state or "terminated" in state for state in _states(status))
    return status["phase"] != "Pending" or (is_under_way and not _stated(status))


def _stated(status: Json) -> Obstacle | None:
    causes = [state["waiting"] for state in _states(status) if state.get("waiting", {}).get("message")]
    causes += [each for each in status.get("conditions", ()) if each.get("reason") == "Unschedulable"]
    return _obstacle(causes[0]) if causes else None


async def _last_warning(kube: Kube, subject: Json) -> Obstacle | None:
    """Each listing of Events scans them all, so the Jobs of a namespace share one."""
    namespace = subject["metadata"]["namespace"]
    if namespace not in _listings:
        listing = _listings[namespace] = asyncio.create_task(_warnings(kube, namespace))
        listing.add_done_callback(lambda _: listing.get_loop().call_later(SHARE_SECONDS, _listings.pop, namespace))
    return (await asyncio.shield(_listings[namespace])).get(subject["metadata"]["uid"])


async def _warnings(kube: Kube, namespace: str) -> dict[str, Obstacle]:
    events = kube.each(KUBE_EVENTS, namespace, fieldSelector="type=Warning")
    return {event["involvedObject"].get("uid"): _obstacle(event) async for event in events}


def _obstacle(cause: Json) -> Obstacle:
    return Obstacle(cause.get("reason", ""), one_line(cause.get("message", ""), MAX_CAUSE))
