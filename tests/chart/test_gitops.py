import json

import pytest
import yaml

from chart.programs import CHART, ROOT, debian_program, objects, render
from ppaflow_sandbox import tools
from ppaflow_sandbox.commands import run

DEPLOY = ROOT / "deploy"


def test_the_chart_has_the_current_crds():
    theirs, ours = ({p.name: p.read_text() for p in each.iterdir()} for each in (DEPLOY / "crds", CHART / "files/crds"))
    assert ours == theirs, "run `make manifests`"


def test_the_kustomize_base_is_the_chart():
    def comparable(found):
        return {key: each["spec"] if key[0] == "CustomResourceDefinition" else each for key, each in found.items()}

    base = objects(run(tools.program("kustomize"), "build", DEPLOY))
    del base["Namespace", "ppaflow"]
    assert comparable(base) == comparable(render()), "run `make manifests`"
    guards = base["CustomResourceDefinition", "stageruns.ppaflow.dev"]["metadata"]["annotations"]
    assert guards["kustomize.toolkit.fluxcd.io/prune"] == "disabled"


def test_the_examples_give_values_that_the_chart_takes():
    flux = objects((DEPLOY / "flux/ppaflow.yaml").read_text())["HelmRelease", "ppaflow"]["spec"]
    argo = objects((DEPLOY / "argocd/ppaflow.yaml").read_text())["Application", "ppaflow"]["spec"]["source"]
    assert ROOT / flux["chart"]["spec"]["chart"] == ROOT / argo["path"] == CHART
    for values in (flux["values"], argo["helm"]["valuesObject"]):
        assert ("Ingress", "ppaflow-receiver") in render(**values)


def test_the_workflow_passes_actionlint():
    assert run(tools.program("actionlint"), *ROOT.glob(".github/workflows/*.yaml")) == ""


def as_lua(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_lua(each)}" for key, each in value.items()) + "}"
    return "{" + ", ".join(map(as_lua, value)) + "}" if isinstance(value, list) else json.dumps(value)


def ready(status, generation=2, also="LaunchpadReachable"):
    other = {"type": also, "status": "True", "message": "other", "observedGeneration": generation}
    return {"conditions": [other, {**other, "type": "Ready", "status": status, "message": "why"}]}


@pytest.mark.parametrize(
    ("subscription", "expected"),
    [
        pytest.param({}, "Progressing", id="no status"),
        pytest.param({"status": {"observedGeneration": -1}}, "Progressing", id="not seen yet"),
        pytest.param({"status": ready("True", generation=1)}, "Progressing", id="Ready before the last edit"),
        pytest.param({"status": ready("False", also="Reconciling")}, "Progressing why", id="in its first sweep"),
        pytest.param({"status": ready("True")}, "Healthy why", id="Ready"),
        pytest.param({"status": ready("False")}, "Degraded why", id="not Ready"),
        pytest.param({"status": ready("True"), "spec": {"suspend": True}}, "Suspended", id="suspended"),
    ],
)
def test_argo_cd_health(subscription, expected):
    (check,) = yaml.safe_load((DEPLOY / "argocd/health.yaml").read_text())["data"].values()
    obj = as_lua({"metadata": {"generation": 2}, "spec": {}, **subscription})
    script = f"obj = {obj}\nlocal health = (function()\n{check}\nend)()\nprint(health.status .. ' ' .. health.message)"
    assert run(debian_program("lua5.1", "lua5.1"), "-", stdin=script).startswith(expected)
