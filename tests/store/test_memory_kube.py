"""What MemoryKube offers a test beyond the API."""

from datetime import UTC, datetime

import pytest

from harness.memory_kube import MemoryKube
from ppaflow.kube import CONFIG_MAPS, Refused, Unreachable


def create(kube, name):
    return kube.create(CONFIG_MAPS, "default", {"metadata": {"name": name}})


async def test_watchers_see_objects_dated_by_the_clock():
    kube, seen = MemoryKube(lambda: datetime(2030, 1, 2, tzinfo=UTC)), []
    kube.watchers.append(seen.append)
    made = await create(kube, "a")
    assert made["metadata"]["creationTimestamp"] == "2030-01-02T00:00:00Z"
    assert seen == [("ADDED", CONFIG_MAPS, made)]
    made["metadata"].clear()
    assert await kube.get(CONFIG_MAPS, "default", "a") == seen[0].body


async def test_chosen_requests_are_refused_for_a_while():
    kube = MemoryKube()
    with kube.refusing(lambda request: request.name == "a"):
        await create(kube, "b")
        with pytest.raises(Refused):
            await create(kube, "a")
    await create(kube, "a")
    assert [request.name for request in kube.requests] == ["b", "a", "a"]


async def test_an_answer_can_be_lost():
    kube = MemoryKube()
    with kube.refusing(lambda request: request.method == "POST", 504, applied=True), pytest.raises(Unreachable):
        await create(kube, "a")
    assert await kube.get(CONFIG_MAPS, "default", "a")
