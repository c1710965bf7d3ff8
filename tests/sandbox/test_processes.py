import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from ppaflow_sandbox import metrics
from ppaflow_sandbox.deliveries import sign
from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.process import Process
from ppaflow_sandbox.workspace import Workspace

OWNER = """
import time
from ppaflow_sandbox.process import Process
from ppaflow_sandbox.workspace import Workspace
workspace = Workspace()
sleeper = Process(workspace, "sleeper", ["sleep", "300"]).start()
sleeper.pause()
print(workspace.directory, sleeper.pid, flush=True)
time.sleep(300)
"""


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def test_a_process_can_be_paused_killed_and_started_again(workspace, eventually):
    process = Process(workspace, "sleeper", ["sh", "-c", "echo up; exec sleep 300"]).start()
    eventually(process.log)
    process.pause()
    eventually(lambda: state_of(process.pid) == "T")
    assert process.stop() == -signal.SIGTERM
    process.start()
    eventually(lambda: process.log() == "up\nup\n")
    assert process.kill() == -signal.SIGKILL


def test_a_process_that_dies_while_starting_is_reported_with_its_log(workspace):
    process = Process(workspace, "broken", ["sh", "-c", "echo no such port; exit 3"], ready=lambda: False)
    with pytest.raises(SandboxError, match="broken exited with status 3:\nno such port"):
        process.start()


def test_closing_a_workspace_ends_its_processes_and_files():
    with Workspace() as workspace:
        process = Process(workspace, "sleeper", ["sleep", "300"]).start()
    assert not process.running
    assert not workspace.directory.exists()


def test_so_does_killing_its_owner(eventually):
    with subprocess.Popen([sys.executable, "-c", OWNER], stdout=subprocess.PIPE, text=True) as owner:
        directory, pid = owner.stdout.readline().split()
        assert Path(directory).exists()
        owner.kill()
    eventually(lambda: state_of(pid) in (None, "Z") and not Path(directory).exists())


def test_a_port_is_neither_in_use_nor_promised_to_another_workspace(workspace, monkeypatch):
    with Workspace() as other, socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        free = spare.getsockname()[1]
        taken = [other.free_port(), server.getsockname()[1]]
        spare.close()
        monkeypatch.setattr("ppaflow_sandbox.workspace.PORTS", [*taken * 20, free])
        assert workspace.free_port() == free


def test_waiting_ends_with_what_was_last_seen(eventually):
    with pytest.raises(TimeoutError, match="KeyError: 'status'"):
        eventually(lambda: {}["status"], timeout=0)


def test_waiting_does_not_hide_a_mistake(eventually):
    with pytest.raises(ZeroDivisionError):
        eventually(lambda: 1 / 0)


def test_signatures_are_launchpads():
    assert sign(b'{"ping": true}', "s3cret") == "sha1=08cdf73b96f7f56fd6aca3999362654f0a440250"


@pytest.mark.parametrize(("labels", "expected"), [({}, 5), ({"code": "202"}, 3), ({"code": "500"}, 0)])
def test_a_metric_is_the_sum_of_its_matching_samples(labels, expected):
    exposition = '# TYPE hits_total counter\nhits_total{code="202"} 3\nhits_total{code="401"} 2\nother 7\n'
    assert metrics.total(exposition, "hits_total", **labels) == expected
