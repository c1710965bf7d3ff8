import json

import pytest

from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.subscription import API_VERSION, Subscription, job_stage
from ppaflow_sandbox.waiting import eventually
from qa.e2e.image import ARCHIVE, has_engine

MIB = 1024 * 1024
LOADED_LATE = """
import zoneinfo, zstandard
from kubernetes.aio.config import load_kube_config_from_dict
assert zstandard.decompress(zstandard.compress(b"text")) == b"text"
zoneinfo.ZoneInfo("Europe/London")
"""


def test_the_install_page_ends_with_a_verified_ping(installed):
    assert "Stored" in installed.transcript
    (ping,) = Subscription(installed.team, "nightly").events()
    assert (ping["spec"]["eventType"], ping["status"]["phase"]) == ("ping", "Processed")


@pytest.mark.parametrize(("component", "limit"), [("receiver", 80), ("operator", 150)])
def test_idle_memory(installed, report, component, limit):
    sizes = [installed.metric(pod, "process_resident_memory_bytes") / MIB for pod in installed.pods(component)]
    report(f"Idle {component}: {' and '.join(f'{size:.0f}' for size in sorted(sizes))} MiB resident")
    assert len(sizes) == 2 and all(0 < size < limit for size in sizes)


def test_nothing_restarted_and_nothing_runs_as_root_or_can_write_to_the_image(installed):
    assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in installed.kube.list("pods")] == [0] * 4
    inside = ["exec", "deployment/ppaflow-operator", "--"]
    assert installed.kube.kubectl(*inside, "id", "-u").strip() == "65532"
    with pytest.raises(SandboxError, match="Read-only file system"):
        installed.kube.kubectl(*inside, "touch", "/var/tmp/file")


def test_the_image_is_small(report):
    size = ARCHIVE.stat().st_size / 1e6
    report(f"The image's archive: {size:.0f} MB")
    # With Docker, most of it is a base that is not ours.
    assert size < 200 or has_engine()


def test_the_trimmed_image_still_has_what_is_loaded_late(installed):
    inside = ["exec", "--stdin", "deployment/ppaflow-operator", "--"]
    installed.kube.kubectl(*inside, "python", "-c", LOADED_LATE)
    spec = {"archive": "ppa:acme/nightly", "stages": [job_stage("smoke", "Built")]}
    spec["stages"][0]["job"]["spec"]["template"]["spec"]["containers"][0]["comand"] = []
    manifest = {"apiVersion": API_VERSION, "kind": "PPASubscription", "metadata": {"name": "typo"}, "spec": spec}
    assert "comand" in installed.kube.kubectl(*inside, "sh", "-c", "! ppaflow lint -", stdin=json.dumps(manifest))


@pytest.mark.parametrize("path", ["/", "/metrics", "/readyz"])
def test_the_ingress_passes_on_nothing_but_hooks(installed, surroundings, path):
    assert b"NoSuchRoute" in installed.https.request("POST", f"{surroundings.ingress_url}/hooks/no/such").data
    answer = installed.https.request("GET", surroundings.ingress_url + path)
    assert (answer.status, answer.data) == (404, b"404 page not found\n")


def test_the_policies_pass_the_api_servers_type_check(cluster, installed):
    policies = eventually(
        lambda: [each["status"]["typeChecking"] for each in cluster.kube.list("validatingadmissionpolicies")]
    )
    assert policies == [{}] * 4
