import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import urllib3

from ppaflow_sandbox import tools
from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.cluster.isolation import KUBELET_SETTINGS
from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.services import PPAFLOW

CLUSTER = [PPAFLOW, "sandbox", "cluster"]
RUN_A_POD = """
kubectl run sleeper --image=localhost/busybox:local -- sleep 31415 >&2
kubectl wait --for=condition=Ready pod/sleeper --timeout=120s >&2
echo "$PPAFLOW_SANDBOX"
exec sleep 300
"""


def processes_mentioning(text):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if text.encode() in path.read_bytes():
                found.append(path.parent.name)
        except OSError:
            continue
    return found


def has_cgroup(name):
    return any(name in names for _, names, _ in os.walk("/sys/fs/cgroup"))


def test_data_outlives_etcd_and_the_api_server():
    with ControlPlane(crds=False, controllers=False) as plane:
        name = plane.create_namespace("kept").namespace
        plane.etcd.kill()
        plane.apiserver.kill()
        with pytest.raises(urllib3.exceptions.HTTPError):
            plane.kube.get("namespaces", name)
        plane.etcd.start()
        plane.apiserver.start()
        assert plane.kube.get("namespaces", name)["status"]["phase"] == "Active"
        assert plane.kube.list("crds") == []
        with pytest.raises(SandboxError, match="no node"):
            plane.import_image(Path("image.tar"))
    assert not plane.directory.exists()
    assert not plane.apiserver.running


@pytest.mark.cluster
def test_a_command_gets_the_cluster_and_its_status_is_ours(tmp_path):
    result = subprocess.run(
        [*CLUSTER, "--no-node", "--", "sh", "-c", "kubectl get crds -o json; exit 7"],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 7
    assert "no Pod will run" in result.stderr
    assert {crd["spec"]["group"] for crd in json.loads(result.stdout)["items"]} == {"ppaflow.dev"}
    assert list(tmp_path.iterdir()) == []


def test_a_missing_command_is_refused():
    result = subprocess.run([*CLUSTER, "--", "no-such-command"], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, "There is no command 'no-such-command' to run.\n")


@pytest.mark.pods
def test_a_killed_node_leaves_nothing_behind(workspace, eventually):
    before = {name: Path("/proc/sys", name).read_text() for name in KUBELET_SETTINGS}
    with subprocess.Popen(
        [*CLUSTER, "--node", "--no-crds", "--", "sh", "-ec", RUN_A_POD],
        env={**os.environ, "TMPDIR": str(workspace.directory)},
        stdout=subprocess.PIPE,
        text=True,
    ) as launcher:
        try:
            scratch = Path(launcher.stdout.readline().strip()).parent
            assert processes_mentioning("sleep\x0031415")
            assert has_cgroup(scratch.name)
        finally:
            launcher.send_signal(signal.SIGKILL)
    eventually(lambda: not scratch.exists() and not processes_mentioning(scratch.name))
    assert not processes_mentioning("sleep\x0031415")
    assert not has_cgroup(scratch.name)
    assert {name: Path("/proc/sys", name).read_text() for name in KUBELET_SETTINGS} == before


def test_a_program_is_fetched_once_however_many_ask(tmp_path):
    command = [sys.executable, "-c", "from ppaflow_sandbox.tools import program; print(program('actionlint'))"]
    options = {"env": {**os.environ, "PPAFLOW_TOOLS": str(tmp_path)}, "text": True}
    askers = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) for _ in range(3)]
    paths, notices = zip(*(asker.communicate() for asker in askers), strict=True)
    assert "".join(notices).count("Fetching") == 1
    [path] = set(paths)
    assert subprocess.run([path.strip(), "-version"], capture_output=True).returncode == 0


def test_an_unknown_program_is_refused():
    with pytest.raises(SandboxError, match=r"cannot fetch 'docker'.*helm"):
        tools.program("docker")
