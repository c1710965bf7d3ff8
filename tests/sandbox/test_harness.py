import os
from pathlib import Path

import pytest

from ppaflow_sandbox.commands import run
from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.kube import KubeError, NotFound
from ppaflow_sandbox.services import PPAFLOW
from ppaflow_sandbox.subscription import job_stage


def config_map(name, **labels):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": labels}}


def test_a_test_that_asks_for_nothing_can_reach_nothing():
    assert os.environ["PPAFLOW_LAUNCHPAD_URL"].startswith("http://127.0.0.1:")
    assert os.environ["PPAFLOW_APT_URL"].startswith("http://127.0.0.1:")
    assert os.environ["PPAFLOW_UBUNTU_URL"].startswith("http://127.0.0.1:")
    assert not Path(os.environ["PPAFLOW_CACHE_DIR"]).exists()
    assert not Path(os.environ["KUBECONFIG"]).exists()


def test_a_test_that_asks_for_no_cluster_cannot_start_one():
    with pytest.raises(SandboxError, match="needs the `cluster` fixture"):
        run(PPAFLOW, "sandbox", "cluster", "--no-node", "--", "true")


def test_a_test_is_led_to_what_it_asks_for(simulator, cluster, request):
    assert request.node.get_closest_marker("cluster")
    assert os.environ["PPAFLOW_LAUNCHPAD_URL"] == f"{simulator.url}/"
    assert os.environ["PPAFLOW_APT_URL"] == f"{simulator.url}/ppa/"
    assert os.environ["PPAFLOW_UBUNTU_URL"] == f"{simulator.url}/ubuntu/"
    assert os.environ["KUBECONFIG"] == str(cluster.kubeconfig)


def test_the_simulators_controls_return_events_and_refusals(simulator):
    ppa = simulator.archive("ppa:acme/controls")
    statuses = [event["payload"]["status"] for event in ppa.release("hello", "1.0")]
    assert sorted(statuses) == ["ACCEPTED", "ACCEPTED", "FULLYBUILT"]
    ppa.copy("ppa:acme/stable", "hello", "1.0")
    simulator.archive("ppa:acme/stable").delete("hello", "1.0")
    assert ppa.stats()["api_requests"] == 0
    with pytest.raises(SandboxError, match=r"has no hello 2\.0"):
        ppa.build("hello", "2.0")


def test_objects_are_created_selected_patched_and_deleted(kube):
    kube.create(config_map("one", colour="red"))
    kube.create(config_map("two", colour="blue"))
    kube.patch("cm", "two", {"data": {"key": "value"}})
    assert [item["data"] for item in kube.list("ConfigMap", labels="colour=blue")] == [{"key": "value"}]
    assert kube.kubectl("get", "configmaps", "--selector=colour=red", "--output=name") == "configmap/one\n"
    kube.delete("configmaps", "one")
    with pytest.raises(NotFound):
        kube.get("configmaps", "one")


def test_a_misspelt_field_is_refused(kube):
    with pytest.raises(KubeError, match='unknown field "dta"'):
        kube.create({**config_map("one"), "dta": {}})


def test_a_service_account_has_only_its_own_rights(cluster, kube):
    kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "nobody"}})
    with pytest.raises(KubeError) as refusal:
        cluster.as_service_account(kube.namespace, "nobody").list("secrets")
    assert refusal.value.status == 403


@pytest.mark.pods
def test_a_job_runs_and_has_a_log(kube, eventually):
    job = job_stage("any", script="seq 3 | tac | xargs")["job"]
    job["spec"]["template"]["spec"]["restartPolicy"] = "Never"
    kube.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "count"}, **job})
    eventually(lambda: kube.get("jobs", "count")["status"]["succeeded"])
    [pod] = kube.list("pods")
    assert kube.logs(pod["metadata"]["name"]) == "3 2 1\n"
