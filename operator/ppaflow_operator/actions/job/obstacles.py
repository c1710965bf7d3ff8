"""Why a started Job has no running Pod, and whether it has had one. The Job itself says neither."""

import asyncio
from datetime import datetime, timedelta
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.base.text import one_line
from ppaflow.kube import KUBE_EVENTS, PODS, Kube
from ppaflow_operator.actions.job.manifest import has_started, pods_of

MAX_CAUSE = 500
SHARE_SECONDS = 2
FIRST_POD_WITHIN = timedelta(seconds=5)
_GENERATED_PREFIX = 58
"""Kubernetes cuts a Job's name to this length in the names of its Pods."""


class Obstacle(NamedTuple):
    reason: str
    """Empty if nothing seems wrong yet."""
    message: str
    is_late_pod: bool = False
    """The Pod is younger than the Job's start, so it may have replaced another."""


class _Event(NamedTuple):
    subject: str
    time: str
    says: Obstacle


_listings: dict[tuple[str, str], asyncio.Task[dict[str, _Event]]] = {}


async def find_obstacle(kube: Kube, job: Json, must_be_sure: bool) -> Obstacle | None:
    """None once a Pod has started."""
    status, meta = job.get("status", {}), job["metadata"]
    if any(map(status.get, ("ready", "succeeded", "failed"))):
        return None
    if job["spec"]["suspend"] and has_started(job):
        return Obstacle("JobSuspended", "Somebody has suspended the Job.")
    list_pods = kube.list if must_be_sure else kube.cached
    pods = await list_pods(PODS, meta["namespace"], labelSelector=pods_of(meta["uid"]))
    if not pods:
        refusal = await _last_warning(kube, job)
        return Obstacle("PodNotCreated", refusal.message) if refusal else Obstacle("", "The Job has no Pod.")
    if any(_has_started(pod["status"]) for pod in pods):
        return None
    pod = pods[0]
    # A volume that cannot be mounted shows only in an Event.
    obstacle = _stated(pod["status"]) or await _last_warning(kube, pod) or Obstacle("", "Its Pod is Pending.")
    made = datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
    is_late = "startTime" in status and made - datetime.fromisoformat(status["startTime"]) > FIRST_POD_WITHIN
    return obstacle._replace(is_late_pod=is_late)


async def had_pod_start(kube: Kube, job: Json) -> bool:
    """An evicted Pod leaves no trace in its Job. Its Events stay for an hour."""
    meta = job["metadata"]
    prefix = f"{meta['name']}-"[:_GENERATED_PREFIX]
    events = await _events(kube, meta["namespace"], "reason=Started,involvedObject.kind=Pod")
    return any(
        event.subject.startswith(prefix) and event.time >= meta["creationTimestamp"] for event in events.values()
    )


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
    event = (await _events(kube, subject["metadata"]["namespace"], "type=Warning")).get(subject["metadata"]["uid"])
    return event.says if event else None


async def _events(kube: Kube, namespace: str, fields: str) -> dict[str, _Event]:
    """The last for each UID. Each listing of Events scans them all, so the Jobs of a namespace share one."""

    async def read() -> dict[str, _Event]:
        found = {}
        async for event in kube.each(KUBE_EVENTS, namespace, fieldSelector=fields):
            subject, time = event["involvedObject"], event["metadata"]["creationTimestamp"]
            found[subject.get("uid")] = _Event(subject.get("name", ""), time, _obstacle(event))
        return found

    if (key := (namespace, fields)) not in _listings:
        listing = _listings[key] = asyncio.create_task(read())
        later = listing.get_loop().call_later
        listing.add_done_callback(lambda _: later(0 if listing.cancelled() else SHARE_SECONDS, _listings.pop, key))
    return await asyncio.shield(_listings[key])


def _obstacle(cause: Json) -> Obstacle:
    return Obstacle(cause.get("reason", ""), one_line(cause.get("message", ""), MAX_CAUSE))
