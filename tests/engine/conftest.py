import pytest
import structlog
from aiohttp.test_utils import TestServer

from engine.rig import Rig
from harness.memory_kube import MemoryKube
from ppaflow.launchpad import limiter
from ppaflow_operator import access
from ppaflow_operator.engine import scope
from ppaflow_operator.manager import dispatcher
from ppaflow_operator.settings import OperatorSettings
from ppaflow_sandbox.launchpad.server import create_app
from ppaflow_sandbox.services import launchpad_urls


@pytest.fixture
async def rig(monkeypatch, no_public_cas):
    """The real controller on the in-memory store, with the simulator on the same fake clock."""
    monkeypatch.setattr(limiter, "LONGEST_BACKOFF", 0)
    monkeypatch.setattr(access, "SHARE_SECONDS", 0)
    monkeypatch.setattr(dispatcher, "INDEX_PATIENCE", None)
    # The default logger spends a second on each traceback.
    monkeypatch.setattr(scope, "log", structlog.wrap_logger(None, processors=[structlog.processors.KeyValueRenderer()]))
    rig = Rig()
    async with TestServer(create_app(rig.clock)) as server:
        rig.url = f"http://127.0.0.1:{server.port}"
        settings = OperatorSettings(**launchpad_urls(rig.url))
        rig.kube = MemoryKube(rig.clock)
        rig.kube.watchers.append(rig.watch)
        async with dispatcher.Dispatcher.open(settings, rig.kube, rig.clock) as rig.dispatcher:
            rig.client = rig.dispatcher.services.launchpad
            await rig.control("archive")
            await rig.restart()
            yield rig
            await rig.post("faults", {"hang": None})
            await rig.controller.drop_engine()
