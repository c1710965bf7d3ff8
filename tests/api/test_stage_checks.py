"""The API server refuses a stage's structural mistakes as the compiler does, and nothing that the compiler takes."""

import copy
import re
from itertools import product

import pytest

from api.test_subscription_rules import refusal, subscription
from ppaflow.api import crds
from ppaflow.api.stage import ACTIONS, MAX_STAGES, Per, Trigger
from ppaflow.api.subscription import SubscriptionSpec
from ppaflow.model.series import SeriesTable
from ppaflow.rules.compiler import BadSpec, compile_pipeline
from ppaflow_sandbox.kube import KubeError, NotFound

SETTINGS = {
    "install": {},
    "job": {"spec": {"template": {"spec": {"containers": [{"name": "test", "image": "ubuntu"}]}}}},
    "notify": {"urlSecretRef": {"name": "chat", "key": "url"}},
    "promote": {"archive": "ppa:acme/stable"},
    "retryBuild": {},
}


def stage(name="one", action="job", **fields):
    return {"name": name, action: SETTINGS[action]} | {key: value for key, value in fields.items() if value}


def body(*stages):
    credentials = {"name": "launchpad", "key": "credentials"}
    return subscription({"credentialsSecretRef": credentials, "match": {"packages": ["hello"]}, "stages": stages})


def compiles(*stages):
    try:
        compile_pipeline(SubscriptionSpec.model_validate(body(*stages)["spec"]), SeriesTable([]))
    except BadSpec:
        return False
    return True


def refused(cluster, *stages):
    """The names of the stages that the API server finds fault with."""
    try:
        cluster.kube.create(body(*stages), dry_run=True)
    except KubeError as error:
        names = {stages[int(index)]["name"] for index in re.findall(r"spec\.stages\[(\d+)\]", error.message)}
        assert names, error.message
        return names
    return set()


def combinations(action, whens, **more):
    each = enumerate(product(whens, [None, *Per], [None, "6h"]))
    return [stage(f"s{n}", action, when=when, per=per, after=after, **more) for n, (when, per, after) in each]


@pytest.mark.parametrize("action", ACTIONS)
def test_both_agree_on_every_when_per_and_after(cluster, action):
    stages = combinations(action, [None, *Trigger])
    found = refused(cluster, *stages[:MAX_STAGES]) | refused(cluster, *stages[MAX_STAGES:])
    assert [each for each in stages if compiles(each) == (each["name"] in found)] == []


@pytest.mark.parametrize("action", ACTIONS)
def test_what_an_inherited_trigger_allows_is_not_refused(cluster, action):
    firsts = [stage("first", when=when, after="6h" if when is Trigger.STALLED else None) for when in Trigger]
    stages = combinations(action, [None], needs=["first"])
    allowed = [each for each in stages if any(compiles(first, each) for first in firsts)]
    assert allowed
    assert refused(cluster, firsts[0], *allowed) == set()


WEEK = ["Mon", "tuesday", " WED ", "Thurs", "Fri", "Sat", "Sunday"]
MISTAKES = [
    (stage(action="install", when="Built"), "with install, when must be Published"),
    (stage(when="Removed", per="Snapshot"), "on Stalled or Removed, per must be Release, Version or Set"),
    (stage(needs=["one"]), "a stage cannot need itself"),
    (stage(needs=["good", "smoek"]), "stage one needs one that does not exist"),
    (stage(when="Built", freeze={"days": WEEK}), "a freeze on every day would never end"),
    (stage(when="Built", freeze={"dates": ["2028-01-03..2027-12-20"]}), "ends before it begins"),
    (stage(when="Built", freeze={"dates": [" 2027-12-21T00:00:00Z .. 2027-12-20T00:00:00Z"]}), "ends before it begins"),
]


@pytest.mark.parametrize(("mistake", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_both_refuse_and_the_message_says_why(cluster, mistake, message):
    stages = stage("good", when="Built"), mistake
    assert message in refusal(cluster, body(*stages))
    assert not compiles(*stages)


@pytest.mark.parametrize(("mistake", "message"), MISTAKES[:4], ids=[message for _, message in MISTAKES[:4]])
def test_an_edit_cannot_bring_one_in(kube, mistake, message):
    good = stage("good", when="Built")
    kube.create(body(good, stage(when="Built")))
    with pytest.raises(KubeError, match=message):
        kube.patch("ppasubscriptions", "nightly", {"spec": {"stages": [good, mistake]}})


def test_the_largest_pipeline_is_within_the_api_servers_budget(kube):
    names = [f"{n:063}" for n in range(MAX_STAGES)]
    dates = ["2027-12-20..2028-01-03", "2027-12-20T00:00:00Z..2027-12-20", "2027-12-20 .. 2027-12-20", "2027-12-24"]
    freeze = {"days": [*WEEK[:6], "Mon"], "dates": dates * 25}
    stages = [stage(name, when="Built", needs=names[:n], freeze=freeze) for n, name in enumerate(names)]
    assert compiles(*stages)
    kube.create(body(*stages))
    kube.patch("ppasubscriptions", "nightly", {"spec": {"suspend": True}})


def without_rules(node):
    if not isinstance(node, dict):
        return node
    return {key: without_rules(value) for key, value in node.items() if key != "x-kubernetes-validations"}


def test_a_mistake_stored_before_its_rule_blocks_no_status_no_brake_and_no_deletion(kube, eventually):
    """On a copy of the CRD in a group of its own, since other tests share the real one."""
    group = f"{kube.namespace}.example.com"
    crd = crds.manifests()[0] | {"metadata": {"name": f"earliers.{group}"}}
    crd["spec"] |= {"group": group, "names": {"kind": "Earlier", "plural": "earliers"}}
    lax = copy.deepcopy(crd)
    lax["spec"]["versions"] = [without_rules(each) for each in crd["spec"]["versions"]]
    definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    objects = f"/apis/{group}/v1alpha1/namespaces/{kube.namespace}/earliers"
    stages = [stage(when="Stalled", per="Architecture", needs=["one", "smoek"])]
    stored = body(*stages) | {"apiVersion": f"{group}/v1alpha1", "kind": "Earlier"}
    stored["metadata"]["finalizers"] = ["ppaflow.dev/webhook"]

    def answer(method, path, sent=None, **query):
        try:
            kube.request(method, path, sent, **query)
        except KubeError as error:
            return error.status
        return 200

    kube.request("POST", definitions, lax)
    try:
        eventually(lambda: answer("POST", objects, stored) == 200)
        kube.request("PATCH", f"{definitions}/earliers.{group}", {"spec": crd["spec"]})
        eventually(lambda: answer("POST", objects, stored | {"metadata": {"name": "new"}}, dryRun="All") == 422)
        path = f"{objects}/nightly"
        kube.request("PATCH", f"{path}/status", {"status": {"observedGeneration": 1}})
        kube.request("PATCH", path, {"spec": {"suspend": True}})
        assert answer("PATCH", path, {"spec": {"stages": [*stages, stage("two", when="Stalled")]}}) == 422
        kube.request("DELETE", path)
        kube.request("PATCH", path, {"metadata": {"finalizers": None}})
        with pytest.raises(NotFound):
            kube.request("GET", path)
    finally:
        kube.request("DELETE", f"{definitions}/earliers.{group}")
