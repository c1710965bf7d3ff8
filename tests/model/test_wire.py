"""The oracles judge by the log of changes, so it has to agree with the API server."""

import asyncio

import pytest

from model.wire import Changes, Wire
from ppaflow.api.run import StageRun
from ppaflow.kube import Kube


async def test_a_write_is_logged_although_its_task_is_cancelled_before_the_answer(monkeypatch):
    run, has_landed, may_answer = {"metadata": {"name": "run"}}, asyncio.Event(), asyncio.Event()

    async def request(*_):
        has_landed.set()
        await may_answer.wait()
        return run

    monkeypatch.setattr(Kube, "request", request)
    wire = Wire(None, Changes(lambda *_: None))
    writing = asyncio.create_task(wire.request("PATCH", f"{StageRun.resource.path('ours')}/run", {}))
    await has_landed.wait()
    writing.cancel()
    await asyncio.sleep(0)
    may_answer.set()
    with pytest.raises(asyncio.CancelledError):
        await writing
    assert wire.changes.of(StageRun.resource) == [run]
