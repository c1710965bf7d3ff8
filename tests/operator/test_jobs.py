"""Jobs that cannot start, and subscriptions that are wrong."""

import pytest

from harness.pipelines import ask_for, named_run, not_ready
from harness.records import checked, only, run_of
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


def test_two_actions_in_one_stage_are_refused_on_apply(stack):
    with pytest.raises(KubeError, match=r"stages\[0\].*exactly one of"):
        stack.subscribe("two", [job_stage("both", "Built", notify=NOTIFY)])


MISTAKES = [
    ("InvalidStage", "needs: ", [job_stage("bad", needs=["worse"]), job_stage("worse", needs=["bad"])]),
    ("InvalidStage", "Stage bad, needs: there is no stage smoek", [job_stage("bad", needs=["smoek"])]),
    ("InvalidStage", "Stage bad, per: ", [job_stage("bad", "SourceAccepted", per="Architecture")]),
    ("CredentialsRequired", "Stage bad, promote: ", [{"name": "bad", "when": "Built", "promote": {"archive": "a/b"}}]),
    ("InvalidJob", "Stage bad, job: ", [job_with("bad", container={"comand": ["true"]})]),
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
