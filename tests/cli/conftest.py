import os
import re

import pytest

from cli.forked import Forked
from harness.logs import logged_workspace
from ppaflow_sandbox.simulator import Simulator


class ForkedSimulator(Simulator):
    def start(self):
        with self.log_file.open("ab") as log:
            self._child = Forked(self.command, dict(os.environ), log.fileno(), self._workspace.process_group)
        self._workspace.children.append(self._child)
        return self.wait_ready()


@pytest.fixture(scope="module")
def simulator():
    with logged_workspace() as workspace:
        yield ForkedSimulator(workspace).start()


@pytest.fixture(autouse=True)
def _no_credentials_of_yours(monkeypatch):
    monkeypatch.delenv("PPAFLOW_CREDENTIALS", raising=False)


@pytest.fixture
def ppa(simulator, request):
    return simulator.archive(f"ppa:acme/{re.sub('[^a-z0-9]+', '-', request.node.name.lower())[5:45].strip('-')}")
