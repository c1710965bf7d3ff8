"""Jobs that cannot start, and subscriptions that are wrong."""

import json

import pytest

from harness.pipelines import ask_for, named_run, not_ready
from harness.records import checked, only, run_of, started_jobs
from ppaflow.api.stage import JobAction
from ppaflow_operator.actions.job.manifest import manifest
from ppaflow_sandbox.kube import KubeError
from ppaflow_sandbox.subscription import job_stage

pytest_plugins = ["harness.chat"]

NOTIFY = {"urlSecretRef": {"name": "chat", "key": "url"}}


def job_with(name, start_timeout="1h", container=(), script="true", **pod):
    stage = job_stage(name, "SourceAccepted", script)
    stage["job"]["startTimeout"] = start_timeout
    spec = stage["job"]["spec"]["template"]["spec"]
    spec.update(pod)
    spec["containers"][0].update(container)
    return stage


ABSENT_IMAGE = {"image": "localhost/absent:1", "imagePullPolicy": "Never"}
ABSENT_VOLUME = {
    "container": {"volumeMounts": [{"name": "keys", "mountPath": "/keys"}]},
    "volumes": [{"name": "keys", "secret": {"secretName": "absent-keys"}}],
}


def test_a_job_without_its_service_account_fails_in_time_and_is_reported(stack, new_chat):
    chat = new_chat(stack)
    stages = [
        job_with("work", "3s", serviceAccountName="nobody"),
        chat.stage("next", needs=["work"]),
        chat.stage("page", "StageFailed"),
    ]
    sub = stack.subscribe("account", stages)
    sub.deliver(sub.ppa.upload("hello", "1.0"))
    run_of(sub, "Failed", "JobNotStarted", stage="work")
    assert 'serviceaccount "nobody" not found' in only(chat.texts(1))
    run_of(sub, "Waiting", "NeedFailed", stage="next")
    assert sub.jobs() == []


@pytest.mark.pods
def test_a_pod_that_cannot_start_shows_why_and_one_that_runs_outlasts_the_timeout(stack):
    slow_init = [{**job_stage("", script="sleep 600")["job"]["spec"]["template"]["spec"]["containers"][0], "name": "i"}]
    stages = [
        job_with("patient", container=ABSENT_IMAGE),
        job_with("image", "9s", container=ABSENT_IMAGE),
        job_with("volume", "9s", **ABSENT_VOLUME),
        job_with("node", "9s", nodeSelector={"no": "such"}),
        job_with("slow", "9s", initContainers=slow_init),
    ]
    sub = stack.subscribe("pods", stages)
    sub.deliver(sub.ppa.upload("hello", "1.0"))
    for stage, cause in (("image", "localhost/absent:1"), ("volume", "absent-keys"), ("node", "selector")):
        assert cause in run_of(sub, "Failed", "JobNotStarted", stage=stage)["status"]["message"]
    run_of(sub, "Running", "ErrImageNeverPull", stage="patient")
    run_of(sub, "Running", "JobStarted", stage="slow")
    assert sorted(job["metadata"]["labels"]["ppaflow.dev/stage"] for job in sub.jobs()) == ["patient", "slow"]


def pods_of(stack, run):
    return stack.kube.list("pods", labels=f"batch.kubernetes.io/controller-uid={run['status']['job']['uid']}")


@pytest.mark.pods
@pytest.mark.parametrize("is_seen", [True, False], ids=["seen to run", "while the operator is down"])
def test_a_job_that_has_run_outlasts_a_suspension_or_an_eviction(new_stack, eventually, is_seen):
    stack, secret = new_stack(), "absent-keys"
    script = "until test -e /keys/done; do sleep 0.2; done"
    stages = [job_with(name, script=script, **ABSENT_VOLUME) for name in ("suspended", "evicted")]
    sub = stack.subscribe("disrupted", stages)
    stack.create_secret(secret, other="")
    sub.deliver(sub.ppa.upload("hello", "1.0"))
    runs = {name: run_of(sub, "Running", "JobStarted", stage=name) for name in ("suspended", "evicted")}
    eventually(lambda: len(started_jobs(sub)) == 2)
    if is_seen:
        eventually(lambda: not any("deadline" in run["status"] for run in sub.runs()))
    stack.operator.stop()
    eventually(lambda: all(only(pods_of(stack, run))["status"]["phase"] == "Running" for run in runs.values()))

    # Without its Secret, the next Pod cannot start.
    stack.kube.delete("secrets", secret)
    stack.kube.patch("jobs", runs["suspended"]["metadata"]["name"], {"spec": {"suspend": True}})
    evicted = only(pods_of(stack, runs["evicted"]))["metadata"]["name"]
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": evicted}})
    path = f"/api/v1/namespaces/{stack.namespace}/pods/{evicted}/eviction"
    stack.kube.kubectl("create", "--raw", path, "-f", "-", stdin=eviction)
    eventually(lambda: only(pods_of(stack, runs["evicted"]))["metadata"]["name"] != evicted)
    eventually(lambda: not pods_of(stack, runs["suspended"]))
    for run in () if is_seen else runs.values():
        # As if the timeout had passed.
        stack.kube.patch("stageruns", run["metadata"]["name"], {"status": {"deadline": run["status"]["startedAt"]}})
    stack.operator.start()
    assert "deadline" not in run_of(sub, "Running", "JobSuspended", stage="suspended")["status"]
    assert "deadline" not in run_of(sub, "Running", "FailedMount", stage="evicted")["status"]

    stack.create_secret(secret, done="")
    stack.kube.patch("jobs", runs["suspended"]["metadata"]["name"], {"spec": {"suspend": False}})
    for name, run in runs.items():
        assert run_of(sub, "Succeeded", stage=name, timeout=120)["status"]["job"] == run["status"]["job"]


@pytest.mark.pods
def test_a_pod_gets_a_token_only_if_its_template_asks_or_names_an_account(stack):
    has_token = "test -e /var/run/secrets/kubernetes.io/serviceaccount/token"
    stages = [
        job_with("plain", script=f"! {has_token}"),
        job_with("asks", script=has_token, automountServiceAccountToken=True),
        job_with("names", script=has_token, serviceAccountName="default"),
    ]
    sub = stack.subscribe("tokens", stages)
    sub.deliver(sub.ppa.upload("hello", "1.0"))
    for stage in stages:
        run_of(sub, "Succeeded", stage=stage["name"])


@pytest.mark.parametrize(
    ("spec", "pod", "actions"),
    [
        ({}, {}, ["Ignore"]),
        ({"podFailurePolicy": None}, {"restartPolicy": None}, ["Ignore"]),
        ({"podFailurePolicy": {"rules": []}}, {}, []),
        ({"podReplacementPolicy": "TerminatingOrFailed"}, {}, []),
        ({}, {"restartPolicy": "OnFailure"}, []),
    ],
)
def test_disruptions_are_ignored_where_the_template_allows_it(cluster, spec, pod, actions):
    template = JobAction(spec=job_with("work", **pod)["job"]["spec"] | spec)
    body = {"apiVersion": "batch/v1", "kind": "Job", **manifest(template, "a", "nightly", "work", {})}
    policy = cluster.kube.create(body, dry_run=True)["spec"].get("podFailurePolicy", {})
    assert [rule["action"] for rule in policy.get("rules") or ()] == actions


def test_a_full_quota_shows_on_the_run_which_starts_when_there_is_room(stack, eventually):
    sub = stack.subscribe("quota", [job_with("patient"), job_with("hasty", "1s")])
    quota = {"metadata": {"name": "no-jobs"}, "spec": {"hard": {"count/jobs.batch": "0"}}}
    stack.kube.create({"apiVersion": "v1", "kind": "ResourceQuota", **quota})
    try:
        eventually(lambda: stack.kube.get("resourcequotas", "no-jobs")["status"]["used"])
        sub.deliver(sub.ppa.upload("hello", "1.0"))
        assert "exceeded quota" in run_of(sub, "Waiting", "JobRefused", stage="patient")["status"]["message"]
        assert "exceeded quota" in run_of(sub, "Failed", "JobNotStarted", stage="hasty")["status"]["message"]
        again = ask_for(sub, stage="hasty", package="hello", version="1.0", series="noble")
        status = named_run(sub, again, "Failed", "JobNotStarted")["status"]
    finally:
        stack.kube.delete("resourcequotas", "no-jobs")
    # Without its time, this failure would count as later than every rerun to come.
    assert status["queuedAt"] and status["action"] == "job" and len(status["members"]) == 1
    eventually(lambda: only(sub.runs(stage="patient"))["status"]["job"])


def test_a_pod_security_warning_is_shown_and_stops_nothing(new_stack, eventually):
    stack = new_stack()
    stack.kube.kubectl("label", "namespace", stack.namespace, "pod-security.kubernetes.io/warn=restricted")
    sub = stack.subscribe("warned", [job_with("work")])
    event = eventually(lambda: only(stack.kube.list("events", fields="reason=JobWarning")))
    assert event["message"].startswith('Stage work: would violate PodSecurity "restricted')
    sub.deliver(sub.ppa.upload("hello", "1.0"))
    eventually(lambda: started_jobs(sub))


def test_two_actions_in_one_stage_are_refused_on_apply(stack):
    with pytest.raises(KubeError, match=r"stages\[0\].*exactly one of"):
        stack.subscribe("two", [job_stage("both", "Built", notify=NOTIFY)])


QUEUED = job_with("bad")["job"] | {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "builds"}}}
MISTAKES = [
    ("InvalidStage", "needs: ", [job_stage("bad", needs=["worse"]), job_stage("worse", needs=["bad"])]),
    ("InvalidStage", "Stage bad, per: ", [job_stage("bad", "Built", per="Set")]),
    ("CredentialsRequired", "Stage bad, promote: ", [{"name": "bad", "when": "Built", "promote": {"archive": "a/b"}}]),
    ("InvalidJob", "Stage bad, job: The label kueue.x-k8s.io/queue-name is not", [job_with("bad") | {"job": QUEUED}]),
    ("InvalidJob", "unknown field", [job_with("bad", container={"comand": ["true"]})]),
]


def test_each_broken_edit_is_named_and_harms_no_run_in_flight(stack, new_chat, eventually):
    chat = new_chat(stack)
    good = [
        chat.stage("slow", "SourceAccepted"),
        chat.stage("next", needs=["slow"]),
        job_with("work", script="sleep 600"),
    ]
    sub = stack.subscribe("edits", good)
    chat.answering.clear()
    checked(sub, sub.ppa.upload("hello", "1.0"))
    job = run_of(sub, "Running", stage="work")["status"]["job"]
    sub.edit(stages=MISTAKES[0][2])
    assert "is a cycle" in not_ready(sub, "InvalidStage")
    chat.answering.set()
    run_of(sub, "Succeeded", stage="slow")
    sub.deliver(sub.ppa.upload("meanwhile", "1.0"))
    run_of(sub, "Waiting", stage="next", package="hello")

    for reason, words, stages in MISTAKES:
        sub.edit(stages=good + stages)
        eventually(lambda reason=reason, words=words: words in not_ready(sub, reason))
    assert 'unknown field "spec.template.spec.containers[0].comand"' in not_ready(sub, "InvalidJob")

    sub.edit(stages=good)
    for package in ("hello", "meanwhile"):
        run_of(sub, "Succeeded", stage="next", package=package)
    assert run_of(sub, "Running", stage="work", package="hello")["status"]["job"] == job
