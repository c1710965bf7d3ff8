"""How a Job ended, in the words of its own container. The Job itself says only that a limit was reached."""

import asyncio
import re
from typing import NamedTuple

from cachetools import TTLCache

from ppaflow.api.base import Json
from ppaflow.base.errors import Problem
from ppaflow.base.text import one_line
from ppaflow.kube import PODS, Kube
from ppaflow_operator.actions.job.manifest import pods_of

MAX_WORDS = 1000
MAX_SHOWN = 500
PATIENCE = 2
"""Seconds. After that the outcome is recorded without its words."""
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_PLAIN_FAILURES = ("BackoffLimitExceeded", "PodFailurePolicy")

_unanswered: TTLCache[str, bool] = TTLCache(1000, 15 * PATIENCE)
"""Namespaces where a read has just timed out. A burst of successes would otherwise wait for it one by one."""


class Outcome(NamedTuple):
    summary: str
    exit_code: int | None = None
    words: str | None = None


async def outcome(kube: Kube, job: Json, end: Json) -> Outcome:
    """`end` is the Job's condition. It costs one list of Pods, from the API server's cache if the Job succeeded."""
    has_failed = end["type"] == "Failed"
    pod, ended = _deciding(await _pods(kube, job["metadata"], has_failed), has_failed)
    words = _as_text(ended.get("message", ""))
    shown = _end_of(" ".join(words.split()), MAX_SHOWN)
    if has_failed:
        causes = [] if ended and end.get("reason") in _PLAIN_FAILURES else [end.get("message") or end.get("reason")]
        causes += [pod.get("message"), ended and _exit(ended)]
        summary = ". ".join(one_line(each).rstrip(".") for each in causes if each) or "The Job failed"
    else:
        summary = "The Job succeeded"
    summary = f"{summary}: {shown}" if shown else summary
    return Outcome(summary if summary.endswith(".") else f"{summary}.", ended.get("exitCode"), words or None)


async def _pods(kube: Kube, meta: Json, has_failed: bool) -> list[Json]:
    namespace, read = meta["namespace"], kube.list if has_failed else kube.cached
    if namespace in _unanswered and not has_failed:
        return []
    try:
        async with asyncio.timeout(PATIENCE):
            return await read(PODS, namespace, labelSelector=pods_of(meta["uid"]))
    except TimeoutError:
        _unanswered[namespace] = True
    except Problem:
        pass
    return []


def _deciding(pods: list[Json], has_failed: bool) -> tuple[Json, Json]:
    """The status of the last Pod that ended as the Job did, and the state of the container that tells most."""

    def rank(pod: Json) -> tuple[bool, str]:
        is_disrupted = any(each["type"] == "DisruptionTarget" for each in pod["status"].get("conditions", ()))
        return not is_disrupted, pod["metadata"]["creationTimestamp"]

    alike = [pod for pod in pods if pod.get("status", {}).get("phase") == ("Failed" if has_failed else "Succeeded")]
    if not alike:
        return {}, {}
    pod = max(alike, key=rank)
    # A sidecar is killed once the rest have ended, so its exit code means nothing.
    sidecars = {each["name"] for each in pod["spec"].get("initContainers", ()) if each.get("restartPolicy") == "Always"}
    containers = (*pod["status"].get("containerStatuses", ()), *pod["status"].get("initContainerStatuses", ()))
    states = (each["state"].get("terminated") for each in containers if each["name"] not in sidecars)
    ended = [state for state in states if state and bool(state["exitCode"]) == has_failed]
    if has_failed:
        # One that never ran is given an exit code too, and no time.
        return pod["status"], min(ended, key=lambda state: state.get("finishedAt") or "never", default={})
    return pod["status"], max(ended, key=lambda state: bool(state.get("message")), default={})


def _exit(ended: Json) -> str:
    reason = ended.get("reason", "Error")
    return f"Exit code {ended['exitCode']}" + ("" if reason == "Error" else f" ({reason})")


def _as_text(written: str) -> str:
    """Printable characters and newlines."""
    lines = (line.expandtabs(4).rstrip() for line in _TERMINAL_CODES.sub("", written).splitlines())
    text = "\n".join("".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in line) for line in lines)
    return _end_of(text.strip(), MAX_WORDS)


def _end_of(text: str, limit: int) -> str:
    return text if len(text) <= limit else "…" + text[1 - limit :]
