"""How the board keeps up with the cluster."""

import asyncio

import pytest

from board.records import Records
from harness.memory_kube import refusal
from ppaflow.api.release import PackageRelease
from ppaflow.base.errors import Retry
from ppaflow_cli.commands.board import mirror as module
from ppaflow_cli.commands.board.mirror import Mirror

EXPIRED = Retry("WatchExpired", "too old resource version")


@pytest.fixture
async def mirror(holding, monkeypatch):
    monkeypatch.setattr(module, "backoff", lambda *_: 0)
    records = Records()
    records.upload("hello", "1")
    mirror = Mirror(await holding(records))
    await mirror.load()
    mirror.cluster.kube.requests.clear()
    return mirror


async def watch(mirror, *turns):
    """Each turn is what one watch shows, or its error. Returns the version from which each began."""
    versions, turns = [], list(turns)

    async def next_watch(resource, namespace, **query):
        versions.append(query["resourceVersion"])
        if not turns:
            raise asyncio.CancelledError
        if isinstance(turn := turns.pop(0), Exception):
            raise turn
        for change in turn:
            yield change

    mirror.cluster.kube.watch = next_watch
    with pytest.raises(asyncio.CancelledError):
        await mirror._watch(PackageRelease)
    return versions


async def test_a_watch_goes_on_from_where_it_broke_off_and_lists_nothing(mirror):
    bookmark = ("BOOKMARK", {"metadata": {"resourceVersion": "77"}})
    assert (await watch(mirror, [bookmark], refusal(503), []))[1:] == ["77"] * 3
    assert not mirror.cluster.kube.requests


async def test_what_was_deleted_while_a_watch_had_expired_goes(mirror):
    kube = mirror.cluster.kube
    first, second = mirror.overviews()[0].releases.values()
    await kube.delete(first.resource, "release", first.name)
    await watch(mirror, EXPIRED)
    assert (list(mirror.overviews()[0].releases), mirror.faults) == ([second.key], {})


async def test_a_refused_watch_shows(mirror):
    await watch(mirror, refusal(403, "you may not watch"))
    assert mirror.faults == {"packagereleases": "you may not watch"}
