"""`helm upgrade` from the chart of 0.1.0, over what that release stored. No Pod runs here."""

import pytest
import yaml

from chart.programs import CHART, ROOT, helm, render
from harness import released
from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.waiting import eventually

VALUES = {"logLevel": "debug", "networkPolicy": {"enabled": True, "operatorEgress": [{"ports": [{"port": 443}]}]}}


def records():
    for body in yaml.safe_load_all((ROOT / "tests/api/stored/0.1.0.yaml").read_text()):
        yield body | {"metadata": body["metadata"] | {"resourceVersion": ""}}


def outdated(kube):
    """The CRDs and policies whose rules differ from those of today's chart."""
    fields = {"CustomResourceDefinition": "versions", "ValidatingAdmissionPolicy": "validations"}
    return {
        name
        for (kind, name), wanted in render(**VALUES).items()
        if kind in fields and kube.get(kind, name)["spec"][fields[kind]] != wanted["spec"][fields[kind]]
    }


@pytest.mark.parametrize("reuse", [False, True], ids=["values given again", "--reuse-values"])
def test_an_upgrade_updates_the_crds_and_the_policies_and_keeps_every_record(tmp_path, reuse):
    with ControlPlane(crds=False, controllers=False) as plane:
        kube, where = plane.kube, ("--namespace=ppaflow", f"--kubeconfig={plane.kubeconfig}")
        old = released.unpack(tmp_path) / "charts/ppaflow"
        helm("install", "ppaflow", old, "--create-namespace", *where, values=VALUES)
        kube.kubectl("wait", "crds", "--all", "--for=condition=Established")
        operator = plane.as_service_account("ppaflow", "ppaflow-operator").within("default")
        eventually(lambda: operator.list("stageruns") == [])
        before = [(kube if each["kind"] == "PPASubscription" else operator).create(each) for each in records()]

        assert {"stageruns.ppaflow.dev", "ppaflow-in-ppaflow-approvals"} <= outdated(kube)
        helm("upgrade", "ppaflow", CHART, *where, *["--reuse-values"] * reuse, values={} if reuse else VALUES)
        assert not outdated(kube)
        assert [kube.get(each["kind"], each["metadata"]["name"]) for each in before] == before
        deployment = kube.within("ppaflow").get("deployments", "ppaflow-operator")
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        assert {"name": "PPAFLOW_LOG_LEVEL", "value": "debug"} in container["env"]
        assert "PPAFLOW_CACHE_DIR" in [each["name"] for each in container["env"]]
