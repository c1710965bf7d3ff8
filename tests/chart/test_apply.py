"""`kubectl apply`: a second one changes nothing, and none is given a secret."""

import json
import re

import pytest
import yaml

from chart.programs import ROOT, render
from ppaflow_sandbox.cluster.control_plane import ControlPlane

EVERYTHING = {
    "ingress": {"enabled": True, "host": "hooks.example.com"},
    "networkPolicy": {"enabled": True, "operatorEgress": [{"ports": [{"port": 443}]}, {"to": [{"podSelector": {}}]}]},
    "monitoring": {"dashboard": {"enabled": True}},
    "watchNamespaces": ["default"],
    "caBundle": {"configMap": "ca"},
    "proxy": {"url": "http://proxy.example.com"},
}
SECRET_INTO_APPLY = re.compile(r"(ppaflow login|create secret)[^\n|]*\|\s*kubectl\b[^\n|]*\bapply\b")


@pytest.fixture
def kube():
    with ControlPlane(crds=False, controllers=False) as plane:
        plane.kube.kubectl("create", "namespace", "ppaflow")
        yield plane.kube


def changed_by_second_apply(kube, objects, *flags):
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})

    def kubectl(*arguments):
        return kube.kubectl(*arguments, "--namespace=", "--filename=-", stdin=text)

    def stored():
        items = json.loads(kubectl("get", "--output=json"))["items"]
        return [each | {"metadata": each["metadata"] | {"resourceVersion": ""}} for each in items]

    kubectl("apply", *flags)
    before = stored()
    said = kubectl("apply", *flags).splitlines()
    assert len(said) == len(objects) and stored() == before
    # kubectl sends any PodDisruptionBudget's selector again, and calls that a change.
    return [line for line in said if line.endswith("configured") and not line.startswith("poddisruptionbudget")]


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client", "server"])
def test_a_second_apply_changes_nothing(kube, flags):
    chart = render(**EVERYTHING)
    kube.kubectl("apply", *flags, "--filename=-", stdin=yaml.dump_all(v for k, v in chart.items() if "Custom" in k[0]))
    kube.kubectl("wait", "crds", "--all", "--for=condition=Established")
    files = sorted((ROOT / "deploy/examples").glob("*.yaml"))
    examples = [each for p in files for each in yaml.safe_load_all(p.read_text()) if each["kind"] == "PPASubscription"]
    assert changed_by_second_apply(kube, examples, *flags) == []
    assert changed_by_second_apply(kube, list(chart.values()), *flags) == []


def test_no_secret_is_piped_into_apply_which_would_copy_it_to_an_annotation():
    assert SECRET_INTO_APPLY.search("ppaflow login -n a | kubectl -n a apply -f -")
    paths = [*ROOT.glob("*.md"), *(p for top in ("docs", "deploy", "charts", "cli") for p in (ROOT / top).rglob("*"))]
    texts = {p: p.read_text() for p in paths if p.suffix in (".md", ".yaml", ".txt", ".py")}
    assert [p for p, text in texts.items() if SECRET_INTO_APPLY.search(text.replace("\\\n", ""))] == []
