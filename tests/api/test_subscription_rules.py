"""The API server and the models must agree, or the operator would meet subscriptions that it cannot read."""

import pytest
import yaml
from pydantic import ValidationError

from api.spellings import MEANINGS, NOT_PPAS
from ppaflow.api.subscription import PPASubscription
from ppaflow_sandbox.kube import KubeError

EXAMPLE = yaml.safe_load("""
archive: ppa:acme/nightly
mode: Live
webhook:
  secretRef: {name: nightly-webhook, key: secret}
  managed: false
credentialsSecretRef: {name: launchpad, key: credentials}
match: {packages: ["acme-*"], series: [noble, jammy]}
sweepInterval: 10m
retention: 30d
suspend: false
stages:
  - name: smoke
    when: Published
    match: {architectures: ["!riscv64"]}
    job:
      metadata: {labels: {team: release}}
      spec:
        template:
          metadata: {labels: {team: release}}
          spec:
            containers: [{name: test, image: "ubuntu:24.04", command: [sh, -c, "true"]}]
  - name: to-stable
    needs: [smoke]
    per: Version
    approval: Manual
    promote: {archive: "ppa:acme/stable"}
  - name: page
    when: BuildFailed
    per: Version
    notify: {urlSecretRef: {name: chat, key: url}, format: Slack}
""")
RETRY = {"name": "retry", "retryBuild": {}}


def stage(**fields):
    return {"stages": [{"name": "one", "when": "Built", **fields}]}


def subscription(spec, name="nightly"):
    spec = {"archive": "ppa:acme/nightly", **spec}
    return {"apiVersion": "ppaflow.dev/v1alpha1", "kind": "PPASubscription", "metadata": {"name": name}, "spec": spec}


def refusal(cluster, body):
    with pytest.raises(KubeError) as refused:
        cluster.kube.create(body, dry_run=True)
    return refused.value.message


def brief(value):
    return repr(value)[:70]


GOOD = [
    {},
    EXAMPLE,
    *({"archive": text} for text in MEANINGS),
    *({"sweepInterval": text} for text in ("1s", "1000ms", "1.5h", "1h30m", "0.5d", "1d12h", " 10m ", "999999d")),
    {"webhook": {"managed": True, "rotationOverlap": "0s"}},
    {"stages": [RETRY | {"name": f"s{n}"} for n in range(100)]},
    {"match": {"packages": [f"p{n}*" for n in range(1000)], "versions": ["1" * 256]}},
    stage(name="s" * 63, promote={}),
    stage(promote={}),
    stage(promote={"series": "Supported"}),
    stage(promote={"series": ["noble", "24.04"]}),
    stage(when="Stalled", after="2h", notify={"urlSecretRef": {"name": "a.b", "key": "url"}}),
]


@pytest.mark.parametrize("spec", GOOD, ids=brief)
def test_both_accept_and_fill_in_the_same_defaults(cluster, spec):
    stored = cluster.kube.create(subscription(spec), dry_run=True)
    assert PPASubscription.model_validate(stored).spec == PPASubscription.model_validate(subscription(spec)).spec


BAD = [
    *(({"archive": text}, "such as ppa:acme/nightly") for text in NOT_PPAS),
    ({"archive": None}, "spec.archive: Required"),
    ({"mode": "live"}, '"Shadow", "Notify", "Live"'),
    ({"sweepIntervall": "1m"}, "unknown field"),
    *(({"sweepInterval": text}, "such as 90s, 1h30m or 30d") for text in ("", "10", "-1m", "1 h", "1w", "1m\n")),
    *(({"retention": text}, "1s at least") for text in ("0s", "999ms", "0d", "0d1ms", "0.000000001d")),
    ({"sweepInterval": 10}, "must be of type string"),
    ({"webhook": {"managed": True, "rotationOverlap": "soon"}}, "is not a duration"),
    ({"webhook": {"secretRef": {"name": "other/secret", "key": "k"}}}, "secretRef.name"),
    ({"webhook": {"secretRef": {"name": "s"}}}, "secretRef.key: Required"),
    ({"match": {"versions": [1.10]}}, "must be of type string"),
    ({"match": {"packages": [""]}}, "at least 1 chars"),
    ({"match": {"packages": "acme-*"}}, "must be of type array"),
    ({"stages": [RETRY | {"name": f"s{n}"} for n in range(101)]}, "at most 100 items"),
    ({"match": {"packages": [f"p{n}*" for n in range(1001)]}}, "at most 1000 items"),
    ({"match": {"versions": ["1" * 257]}}, "may not be more than 256"),
    (stage(name="s" * 64, promote={}), "may not be more than 63"),
    (stage(name="Smoke Test", promote={}), "stages[0].name"),
    (stage(when="Uploaded", promote={}), '"SourceAccepted"'),
    (stage(promote={"archive": "stable"}), "such as ppa:acme/nightly"),
    *((stage(promote={}, freeze=empty), "days or dates") for empty in ({}, {"days": []}, {"days": [], "dates": []})),
    (stage(retryBuild={"limit": 0}), "greater than or equal to 1"),
    (stage(job={}), "job.spec: Required"),
    (stage(job={"spec": {}, "metadata": {"name": "mine"}}), "unknown field"),
]


@pytest.mark.parametrize(("spec", "message"), BAD, ids=brief)
def test_both_refuse(cluster, spec, message):
    assert message in refusal(cluster, subscription(spec))
    with pytest.raises(ValidationError):
        PPASubscription.model_validate(subscription(spec))


ACROSS_FIELDS = [
    (subscription({"webhook": {}}), "give the webhook a secretRef or set managed: true"),
    (subscription(stage()), "exactly one of install, job, notify, promote and retryBuild"),
    (subscription(stage(promote={}, retryBuild={})), "exactly one of install, job, notify, promote and retryBuild"),
    (subscription({"stages": [{"name": "one", "needs": [], "promote": {}}]}), "give the stage a when"),
    (subscription({"stages": [RETRY, RETRY]}), "Duplicate value"),
    (subscription({}, name="a" * 64), "shorten the name to 63 characters"),
]


@pytest.mark.parametrize(("body", "message"), ACROSS_FIELDS, ids=[message for _, message in ACROSS_FIELDS])
def test_the_api_server_checks_across_fields(cluster, body, message):
    assert message in refusal(cluster, body)


def test_the_example_applies_whole_and_only_its_archive_is_fixed(kube):
    kube.kubectl("apply", "-f", "-", stdin=yaml.safe_dump(subscription(EXAMPLE)))
    stored = kube.patch("ppasubscriptions", "nightly", {"spec": {"mode": "Shadow"}})
    assert stored["spec"]["stages"][0]["job"].items() >= EXAMPLE["stages"][0]["job"].items()
    assert stored["status"] == {"observedGeneration": -1}
    with pytest.raises(KubeError, match="make a new subscription for another PPA"):
        kube.patch("ppasubscriptions", "nightly", {"spec": {"archive": "ppa:acme/stable"}})


def test_a_new_subscription_runs_nothing(cluster):
    assert cluster.kube.create(subscription({}), dry_run=True)["spec"]["mode"] == "Shadow"
