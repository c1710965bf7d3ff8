import os
import re
import signal
import subprocess

import pytest

from ppaflow.base.settings import LaunchpadSettings
from ppaflow_sandbox.cluster.debian import debian_archive
from ppaflow_sandbox.demo.follow import as_environment
from ppaflow_sandbox.process import Process
from ppaflow_sandbox.services import PPAFLOW
from ppaflow_sandbox.web import pool

DEMO = [PPAFLOW, "sandbox", "demo"]


@pytest.fixture
def scratch(workspace, monkeypatch):
    """Where the demo keeps its files."""
    directory = workspace.directory / "t"
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    return directory


@pytest.mark.cluster
def test_without_a_node_the_tour_says_so_and_cleans_up(scratch):
    result = subprocess.run([*DEMO, "--no-node"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    for expected in ("No Pod ran", "hello 2.0 needs libgreet (>= 2.0)", "$ ppaflow show"):
        assert expected in result.stdout
    assert os.listdir(scratch) == []


@pytest.mark.pods
def test_the_tour_runs_apt_and_stays_up_for_the_commands_that_it_suggests(workspace, scratch, eventually):
    debian_archive()  # A node inside the tests' node could not download it.
    demo = Process(workspace, "demo", [*DEMO, "--node", "--keep"]).start()
    demo.wait_until(lambda: "$ ppaflow show" in demo.log())
    demo.wait_until(lambda: "Ctrl-C ends" in demo.log())
    assert "Unpacking hello (2.0) over (1.0)" in demo.log()
    assert b"hello" in pool.request("GET", re.search(r"The board is at (\S+)", demo.log())[1]).data

    source, *suggested = re.findall(r"^    ((?:source|ppaflow|kubectl) .*)", demo.log(), re.MULTILINE)

    def run(line):
        return subprocess.run(["bash", "-c", f"{source}; {line}"], input="", capture_output=True, text=True)

    assert len(suggested) > 3
    for line in suggested:
        if "rollback" in line:
            eventually(lambda: run("ppaflow wait ppa:acme/stable hello=3.0 --timeout 2s").returncode == 0, 120)
        result = run(line)
        assert result.returncode == (6 if "rollback" in line else 0), line + result.stdout + result.stderr

    demo.child.send_signal(signal.SIGINT)
    demo.child.wait()
    eventually(lambda: os.listdir(scratch) == [])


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


def test_the_operator_can_read_the_settings_of_somebody_who_names_no_mirror(monkeypatch):
    for name, value in as_environment(LaunchpadSettings(ubuntu_url=None, launchpad_budget=1)).items():
        monkeypatch.setenv(name, value)
    assert LaunchpadSettings().launchpad_budget == 1


def test_a_misspelt_ppa_is_refused_before_anything_starts():
    result = subprocess.run([*DEMO, "--ppa=acme"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert "does not name a PPA" in result.stderr
