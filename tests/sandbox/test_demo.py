import os
import signal
import subprocess

import pytest

from ppaflow_sandbox.process import Process
from ppaflow_sandbox.services import PPAFLOW

DEMO = [PPAFLOW, "sandbox", "demo"]


@pytest.fixture
def scratch(workspace, monkeypatch):
    """Where the demo keeps its files."""
    directory = workspace.directory / "t"
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    return directory


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("node", "ending"),
    [
        pytest.param("--node", "Smoke-testing world 2.0-1 for noble from ppa:acme/nightly", marks=pytest.mark.pods),
        pytest.param("--no-node", "The Jobs were created, but no Pod ran"),
    ],
    ids=["with a node", "without one"],
)
def test_the_tour_runs_and_cleans_up(scratch, node, ending):
    result = subprocess.run([*DEMO, node], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    for expected in ("202 Accepted", "200 OK", "401 Unauthorized", "$ kubectl get packageuploadevents", ending):
        assert expected in result.stdout
    assert os.listdir(scratch) == []


@pytest.mark.cluster
def test_a_ppa_is_followed_in_shadow_mode_until_ctrl_c(workspace, scratch, simulator, eventually):
    ppa = simulator.archive("ppa:acme/followed")
    demo = Process(workspace, "demo", [*DEMO, "--ppa= PPA:Acme/Followed ", "--interval=1"]).start()
    demo.wait_until(lambda: "Ready: True" in demo.log())
    ppa.release("hello", "1.0")
    eventually(lambda: "Stage published for hello 1.0 in noble: would run now" in demo.log())
    demo.child.send_signal(signal.SIGINT)
    assert demo.child.wait() == 0
    assert os.listdir(scratch) == []


def test_a_misspelt_ppa_is_refused_before_anything_starts():
    result = subprocess.run([*DEMO, "--ppa=acme"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert "does not name a PPA" in result.stderr
