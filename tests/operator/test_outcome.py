"""Which container's words a Job's outcome takes, and what it does without them."""

import asyncio

import pytest

from ppaflow.kube import Unreachable
from ppaflow_operator.actions.job import outcome as module
from ppaflow_operator.actions.job.outcome import MAX_WORDS, outcome

COMPLETE = {"type": "Complete"}
FAILED = {"type": "Failed", "reason": "BackoffLimitExceeded", "message": "Job has reached the specified backoff limit"}
LATE = {"type": "Failed", "reason": "DeadlineExceeded", "message": "Job was active longer than specified deadline"}


class Pods:
    def __init__(self, *pods):
        self.pods, self.reads = list(pods), []

    async def list(self, *_, **__):
        self.reads.append("list")
        return await self.answer()

    async def cached(self, *_, **__):
        self.reads.append("cached")
        return await self.answer()

    async def answer(self):
        return self.pods


def ended(name, code, message="", reason="Error", at="2"):
    return {
        "name": name,
        "state": {"terminated": {"exitCode": code, "message": message, "reason": reason, "finishedAt": at}},
    }


def pod(*containers, phase="Failed", made="1", init=(), **status):
    status |= {"phase": phase, "containerStatuses": containers, "initContainerStatuses": init}
    spec = {"initContainers": [{"name": "sidecar", "restartPolicy": "Always"}]}
    return {"metadata": {"creationTimestamp": made}, "spec": spec, "status": status}


def of(pods, end, namespace="release"):
    return outcome(pods, {"metadata": {"namespace": namespace, "uid": "u"}}, end)


DRAINED = pod(ended("a", 137), made="3", conditions=[{"type": "DisruptionTarget"}])
UNSTARTED = {"name": "a", "state": {"waiting": {}}}
CASES = {
    "Exit code 2: second.": ([pod(ended("a", 1, "first")), pod(ended("a", 2, "second"), made="2"), DRAINED], FAILED),
    "Exit code 3: b.": ([pod(ended("a", 0, "a"), ended("b", 3, "b"), init=[ended("sidecar", 137, at="1")])], FAILED),
    "Exit code 4: no key.": ([pod(UNSTARTED, init=[ended("fetch", 4, "no key")])], FAILED),
    "Exit code 137 (OOMKilled).": ([pod(ended("a", 137, reason="OOMKilled"))], FAILED),
    "Out of disk. Exit code 137.": ([pod(ended("a", 137), message="Out of disk.")], FAILED),
    f"{LATE['message']}. Exit code 1: x.": ([pod(ended("a", 1, "x"))], LATE),
    f"{FAILED['message']}.": ([], FAILED),
    "The Job succeeded: b.": ([DRAINED, pod(ended("a", 0), ended("b", 0, "b"), phase="Succeeded")], COMPLETE),
}


@pytest.mark.parametrize("summary", CASES)
async def test_the_container_that_decided_speaks_for_one_read(summary):
    pods, end = CASES[summary]
    assert (await of(kube := Pods(*pods), end)).summary == summary
    assert kube.reads == ["cached" if end is COMPLETE else "list"]


async def test_its_words_are_bounded_plain_text():
    found = await of(Pods(pod(ended("a", 1, "x" * 4000 + "\r\n\x1b[1mbold\x1b[0m\x00\u202e\n"))), FAILED)
    assert len(found.words) == MAX_WORDS and found.words.endswith("x\nbold\ufffd\ufffd")
    assert len(found.summary) < 520 and found.summary.isprintable()


async def test_a_read_that_fails_or_hangs_holds_up_no_outcome(monkeypatch):
    async def refuse():
        raise Unreachable("KubeUnreachable", "down")

    monkeypatch.setattr(module, "PATIENCE", 0)
    kube = Pods()
    kube.answer = refuse
    assert await of(kube, FAILED) == (f"{FAILED['message']}.", None, None)
    kube.answer = asyncio.Event().wait
    for _ in range(3):
        assert await of(kube, COMPLETE, "hanging") == ("The Job succeeded.", None, None)
    assert kube.reads == ["list", "cached"]
