"""What the operator lets go of while it runs."""

import asyncio
import sys

from ppaflow.api.release import ReleaseKey
from ppaflow.model.series import SeriesTable
from ppaflow.rules.schemes import Scheme
from ppaflow_operator.manager import dispatcher


async def test_no_cache_keeps_a_version_that_is_gone(monkeypatch):
    monkeypatch.setattr(dispatcher, "CLEAR_MEMOS_EVERY", 0)
    version = "~".join(["1.0", "noble1"])
    references = sys.getrefcount(version)
    Scheme(SeriesTable()).releases([ReleaseKey("hello", version, "noble")])
    assert sys.getrefcount(version) > references

    clearing = asyncio.create_task(dispatcher._keep_clearing_memos())
    for _ in range(3):
        await asyncio.sleep(0)
    clearing.cancel()
    assert sys.getrefcount(version) == references
