"""Each file in deploy/examples/, changed only where the sandbox differs from the world."""

import json
from pathlib import Path

import pytest
import yaml

from chart.programs import helm, objects
from harness.examples import EXAMPLES, documents, load
from harness.github import GitHub
from harness.listener import Listener
from harness.pipelines import CREDENTIALS, decide, publishing, requests
from harness.records import checked, only, phases, run_of, started_jobs
from ppaflow.store.state import STATE_KEY
from ppaflow_sandbox import tools
from ppaflow_sandbox.cluster.debian import DEBIAN, import_debian
from ppaflow_sandbox.cluster.images import BUSYBOX
from ppaflow_sandbox.subscription import Subscription, job_stage

pytest_plugins = ["harness.chat"]

NODE = "10.244.0.1"


def in_busybox(stage, **changes):
    only(stage["job"]["spec"]["template"]["spec"]["containers"]).update(image=BUSYBOX, **changes)


def apply(stack, name, spec):
    """The simulator has any PPA that is named to it. The stack makes the webhook's Secret, under the same name."""
    spec = {"webhook": None, **spec, "mode": spec["mode"].replace("Shadow", "Live")}
    if spec["webhook"] == {"secretRef": {"name": f"{name}-webhook", "key": "secret"}}:
        del spec["webhook"]
    return stack.subscribe(name, spec.pop("stages"), **spec)


def printed(stack, run):
    pod = only(stack.kube.list("pods", labels=f"job-name={run['metadata']['name']}"))
    return stack.kube.logs(pod["metadata"]["name"]).strip()


@pytest.fixture(scope="module", autouse=True)
def world(stack):
    stack.create_secret("launchpad", credentials=CREDENTIALS)
    stack.simulator.control("series", {"series": "focal", "status": "Obsolete"})


@pytest.fixture
def chat(stack, new_chat):
    yield new_chat(stack, "chat")
    stack.kube.delete("secrets", "chat")


def test_every_example_is_run():
    source = "".join(path.read_text() for path in Path(__file__).parents[1].glob("*/test_*examples.py"))
    assert [path.name for path in EXAMPLES.iterdir() if f'"{path.stem}"' not in source] == []


@pytest.mark.pods
def test_the_catalogue_hears_of_each_accepted_source(stack):
    spec = load("update-catalogue")
    in_busybox(spec["stages"][0])
    with Listener(NODE) as catalogue:
        stack.create_secret("catalogue", url=catalogue.url, token="sesame")
        sub = apply(stack, "catalogue", spec)
        checked(sub, sub.ppa.upload("tintin++", "2.0~rc1"), sub.ppa.upload("tintin++", "1:2.0"))
        run_of(sub, "Succeeded")
        (entry,) = catalogue.received(1)
    assert [entry.body[field] for field in ("package", "version", "series")] == ["tintin++", "1:2.0", "noble"]
    assert entry.headers["Authorization"] == "Bearer sesame"
    assert entry.headers["Idempotency-Key"] == entry.body["idempotencyKey"]


def test_twenty_failures_make_one_alert_and_the_fix_another(stack, chat):
    sub = apply(stack, "alerts", load("alert-on-failure"))
    everywhere = ["jammy", "noble", "questing", "resolute", "stonking"]
    architectures = ["amd64", "arm64", "armhf", "s390x"]

    def play(version, status):
        events = []
        for series in everywhere:
            events += sub.ppa.upload("hello", f"{version}+{series}1", series, [*architectures, "riscv64"])
        for series in everywhere:
            events += sub.ppa.build("hello", f"{version}+{series}1", series, "riscv64", "FAILEDTOBUILD")
            for architecture in architectures:
                events += sub.ppa.build("hello", f"{version}+{series}1", series, architecture, status)
        checked(sub, [event for event in events if "build" in event["payload"]])

    play("2.1-1", "FAILEDTOBUILD")
    (alert,) = chat.texts(1)
    assert alert.startswith("`hello 2.1-1` failed to build in `ppa:acme/nightly`") and "riscv64" not in alert
    for series in everywhere:
        where = f"`hello 2.1-1+{series}1` in `{series}` on `{', '.join(architectures)}`"
        assert f"{where}: `Failed to build` <http" in alert
    play("2.1-2", "FULLYBUILT")
    run_of(sub, "Succeeded", stage="fixed")
    fixed = chat.texts(2)[1]
    assert fixed.startswith("`hello 2.1-2` builds again") and "riscv64" not in fixed
    assert phases(sub.runs()) == ["Succeeded"] * 2


def test_nine_packages_are_promoted_together_or_not_at_all(stack, chat, eventually):
    spec = load("daily-set")
    spec["stages"][0]["retryBuild"]["delay"] = "0s"
    *steady, flaky = spec["match"]["packages"]
    tested = stack.simulator.archive("ppa:acme/tested")
    sub = apply(stack, "daily", spec)

    def day(version, failures):
        for package in [*steady, flaky]:
            sub.ppa.upload(package, version)
        for package in steady:
            sub.ppa.build(package, version)
        sub.ppa.publish()
        for number in range(1, failures + 1):
            sub.ppa.build(flaky, version, status="FAILEDTOBUILD")
            retries = ["Succeeded"] * min(number, 2)
            eventually(lambda retries=retries: phases(sub.runs(stage="retry", version=version)) == retries)

    day("5.0~git1+noble1", failures=3)
    assert f"`{flaky} 5.0~git1+noble1` in `noble` on `amd64`" in only(chat.texts(1))
    assert sub.runs(stage="promote") == [] and requests(tested, "copyPackage") == 0

    day("5.0~git2+noble1", failures=1)
    sub.ppa.build(flaky, "5.0~git2+noble1")
    copies = publishing(sub, [sub.ppa, tested], stage="promote")["status"]["copies"]
    assert {(copy["package"], copy["version"]) for copy in copies} == {(p, "5.0~git2+noble1") for p in [*steady, flaky]}
    assert (requests(tested, "copyPackage"), requests(sub.ppa, "retry"), len(chat.messages)) == (9, 3, 1)


@pytest.mark.pods
def test_an_image_is_rebuilt_once_a_strangers_version_is_installable(stack, eventually):
    spec = load("rebuild-image") | {"sweepInterval": "1s"}
    in_busybox(spec["stages"][0], command=["echo"])
    stack.create_secret("registry", **{".dockerconfigjson": json.dumps({"auths": {}})})
    sub = apply(stack, "python-image", spec)
    sub.ppa.release("python3.12", "3.12.8-1+noble1")
    sub.ppa.upload("python3.13", "3.13.1-1+noble1", architectures=["amd64", "riscv64"])
    sub.ppa.build("python3.13", "3.13.1-1+noble1")
    sub.ppa.publish(indexes=False)
    eventually(lambda: only(sub.releases())["status"]["conditions"][1]["reason"] == "AwaitingIndex")
    assert sub.runs() == []
    sub.ppa.publish()
    arguments = printed(stack, run_of(sub, "Succeeded"))
    assert "PACKAGE_VERSION=3.13.1-1+noble1 " in arguments
    assert "name=registry.example.org/acme/python:3.13.1-1-noble1_" in arguments


def test_a_plugin_reaches_testing_and_stable_only_with_its_host(stack):
    testing, stable = (stack.simulator.archive(f"ppa:acme/{name}") for name in ("editor-testing", "editor"))
    sub = apply(stack, "editor", load("host-and-plugins") | {"sweepInterval": "1s"})
    sub.ppa.release("plugin", "1", binaries=[{"name": "plugin", "control": {"Depends": "editor, cuda-runtime"}}])
    held = run_of(sub, "Waiting", "Uninstallable", stage="to-testing")["status"]["message"]
    assert "needs editor" in held and "cuda" not in held
    sub.ppa.release("editor", "1")
    for package in ("plugin", "editor"):
        publishing(sub, [testing], stage="to-testing", package=package)

    decide(sub, run_of(sub, "Waiting", "AwaitingApproval", stage="to-stable", package="plugin"))
    run_of(sub, "Waiting", "Uninstallable", stage="to-stable", package="plugin")
    assert requests(stable, "copyPackage") == 0
    decide(sub, run_of(sub, "Waiting", "AwaitingApproval", stage="to-stable", package="editor"))
    for package in ("plugin", "editor"):
        publishing(sub, [stable], stage="to-stable", package=package)


@pytest.fixture
def github(stack):
    headers = {"Authorization": "Bearer sesame", "Accept": "application/vnd.github+json"}
    stack.create_secret("github-headers", **headers, **{"X-GitHub-Api-Version": "2022-11-28"})
    with GitHub(token="sesame") as github:
        yield github
    stack.kube.delete("secrets", "github-headers")


def test_github_takes_the_dispatch(stack, github):
    stack.create_secret("github-dispatch", url=f"{github.api}/repos/acme/app/dispatches")
    sub = apply(stack, "dispatch", load("github-dispatch") | {"archive": "ppa:acme/dispatch", "sweepInterval": "1s"})
    sub.ppa.release("tintin++", "1:2.0~rc1+noble1")
    assert run_of(sub, "Succeeded")["status"]["message"] == "It was answered 204."
    body = only(github.received(1)).body
    payload, context = body["client_payload"], json.loads(body["client_payload"]["context"])
    assert (body["event_type"], payload["package"], payload["version"]) == ("ppa-published", "tintin++", "1:2.0~rc1")
    assert (payload["key"], only(context["members"])["series"]) == (context["idempotencyKey"], "noble")


def test_github_takes_the_statuses_and_a_refusal_fails_the_run(stack, github):
    stack.create_secret("github-status", url=f"{github.api}/repos/acme/app/statuses/{'c0ffee12' * 5}")
    sub = apply(stack, "status", load("github-status") | {"sweepInterval": "1s"})
    sub.ppa.upload("app", "1.0")
    sub.ppa.build("app", "1.0", status="FAILEDTOBUILD")
    run_of(sub, "Succeeded", stage="failed")
    sub.ppa.release("app", "1.1")
    run_of(sub, "Succeeded", stage="published")
    assert [[each.body[field] for field in ("state", "context", "description")] for each in github.received(2)] == [
        ["failure", "ppa/noble", "1.0 failed to build"],
        ["success", "ppa/noble", "1.1 is published"],
    ]
    sub.ppa.release("app", too_long := "2." + "0" * 130)
    assert run_of(sub, "Failed", "NotifyRefused", version=too_long)["status"]["message"] == "It was answered 422."


def tekton_status(state, message=""):
    return {"conditions": [{"type": "Succeeded", "status": state, "message": message}]}


HAND_OFFS = {
    "argo-workflow": (
        ("argoproj.io", "v1alpha1", "Workflow"),
        lambda spec: spec["arguments"]["parameters"],
        [{"phase": "Running"}, {"phase": "Succeeded"}, {"phase": "Failed", "message": "Step two failed."}],
    ),
    "tekton-pipeline": (
        ("tekton.dev", "v1", "PipelineRun"),
        lambda spec: spec["params"],
        [tekton_status("Unknown"), tekton_status("True"), tekton_status("False", "Step two failed.")],
    ),
}


def define(kube, eventually, group, version, kind):
    """A kind of that name that takes any fields. No controller acts on it."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
    spec["versions"] = [{"name": version, "served": True, "storage": True, "schema": schema}]
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
    kube.kubectl("apply", "-f", "-", stdin=json.dumps(crd | {"metadata": {"name": f"{plural}.{group}"}}))
    eventually(lambda: plural in kube.kubectl("api-resources", f"--api-group={group}"))
    return plural


@pytest.mark.pods
@pytest.mark.parametrize("example", HAND_OFFS)
def test_a_job_hands_off_to_another_engine_and_ends_as_that_does(cluster, stack, eventually, example):
    import_debian(cluster)
    kube, (kind, parameters, (running, succeeded, failed)) = stack.kube, HAND_OFFS[example]
    plural = define(kube, eventually, *kind)
    kube.kubectl("apply", "-f", "-", stdin=yaml.dump_all(documents(example)[1:]))
    spec = load(example) | {"archive": f"ppa:acme/{example}", "sweepInterval": "1s"}
    pod = spec["stages"][0]["job"]["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "kubectl", "hostPath": {"path": str(tools.program("kubectl"))}}]
    pod["terminationGracePeriodSeconds"] = 1
    mount = {"name": "kubectl", "mountPath": "/usr/local/bin/kubectl", "readOnly": True}
    only(pod["containers"]).update(image=DEBIAN, volumeMounts=[mount])
    pod["containers"][0]["env"][0]["value"] = "1"
    sub = apply(stack, example, spec)

    def hand_off(version):
        sub.ppa.release("tintin++", version)
        job = run_of(sub, "Running", version=version)["metadata"]["name"]
        eventually(lambda: owned_by(job) or phases(sub.runs(version=version)) != ["Running"], 120)
        run_of(sub, "Running", version=version, timeout=0)
        made = only(owned_by(job))
        kube.patch(plural, made["metadata"]["name"], {"status": running})
        return job, made["metadata"]["name"], made["spec"]

    def owned_by(job):
        return [each for each in kube.list(plural) if only(each["metadata"]["ownerReferences"])["name"] == job]

    job, name, given = hand_off("1.10")
    assert [each["value"] for each in parameters(given)] == [spec["archive"], "tintin++", "1.10", "noble"]
    first = only(kube.list("pods", labels=f"job-name={job}"))["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": first}}
    kube.request("POST", f"/api/v1/namespaces/{kube.namespace}/pods/{first}/eviction", eviction)
    eventually(lambda: only(kube.list("pods", labels=f"job-name={job}"))["metadata"]["name"] != first, 120)
    kube.patch(plural, name, {"status": succeeded})
    run_of(sub, "Succeeded", version="1.10", timeout=120)
    assert len(kube.list(plural)) == 1

    kube.patch(plural, hand_off("1:2.0~rc1")[1], {"status": failed})
    assert "Step two failed." in run_of(sub, "Failed", version="1:2.0~rc1")["status"]["terminationMessage"]

    kube.delete(plural, hand_off("1:3.0")[1])
    assert "was deleted" in run_of(sub, "Failed", version="1:3.0")["status"]["terminationMessage"]

    job, _, _ = hand_off("1:4.0")
    kube.patch("stageruns", job, {"spec": {"cancellation": {"by": "tester"}}})
    run_of(sub, "Skipped", "Cancelled", version="1:4.0")
    eventually(lambda: not owned_by(job), 120)


def test_one_pipeline_serves_thirty_ppas_and_follows_its_list(new_stack, new_chat, eventually):
    stack, chart = new_stack(), EXAMPLES / "many-ppas"
    stack.create_secret("launchpad", credentials=CREDENTIALS)
    new_chat(stack, "chat")
    rendered = objects(helm("template", "pipelines", chart))
    for each in rendered.values():
        stack.simulator.archive(each["spec"]["archive"])
        stack.simulator.archive(each["spec"]["archive"].removesuffix("-nightly"))

    def upgrade(**values):
        where = f"--kubeconfig={stack.kube.kubeconfig}", f"--namespace={stack.namespace}"
        helm("upgrade", "--install", "pipelines", chart, *where, values=values)
        return {each["metadata"]["name"]: each["spec"] for each in stack.kube.list("ppasubscriptions")}

    specs = upgrade()
    assert len({spec["archive"] for spec in specs.values()}) == 30
    assert [name for name, spec in specs.items() if spec["mode"] == "Live"] == ["cli"]
    assert specs["dns"]["stages"][1]["promote"] == {"archive": "ppa:acme/dns"}
    for name in specs:
        Subscription(stack.kube, name).wait_ready()
    stack.simulator.archive("ppa:acme/dns-nightly").release("resolver", "1.0")
    run_of(Subscription(stack.kube, "dns"), "Shadowed", stage="install", timeout=120)
    assert {run["spec"]["subscription"] for run in stack.kube.list("stageruns")} == {"dns"}
    upgrade(projects={"sync": None, "wiki": {}})
    names = specs.keys() - {"sync"} | {"wiki"}
    eventually(lambda: {each["metadata"]["name"] for each in stack.kube.list("ppasubscriptions")} == names)


def test_dropping_the_defaults_that_an_older_crd_stored_moves_and_repeats_nothing(stack, chat):
    def stages(job, notify, retry):
        smoke = job_stage("smoke", "SourceAccepted")
        tell = {"urlSecretRef": {"name": "chat", "key": "url"}, **notify}
        return [
            smoke | {"job": smoke["job"] | job},
            {"name": "tell", "when": "SourceAccepted", "notify": tell},
            {"name": "retry", "retryBuild": retry},
        ]

    def horizons():
        state = only(stack.kube.list("configmaps", labels="ppaflow.dev/subscription=older"))["data"][STATE_KEY]
        return json.loads(state)["horizons"]

    stored = stages({"startTimeout": "1h"}, {"format": "Slack"}, {"limit": 3, "delay": "1m"})
    sub = stack.subscribe("older", stored, credentialsSecretRef={"name": "launchpad", "key": "credentials"})
    events = sub.ppa.upload("hello", "1")
    checked(sub, events)
    run_of(sub, "Succeeded", stage="tell")
    before = horizons(), [run["metadata"]["uid"] for run in sub.runs()], len(started_jobs(sub))
    sub.edit(stages=stages({}, {}, {}))
    sub.wait_ready()
    checked(sub, events)
    assert sub.get()["spec"]["stages"][2]["retryBuild"] == {}
    assert (horizons(), [run["metadata"]["uid"] for run in sub.runs()], len(started_jobs(sub))) == before
    assert len(chat.messages) == 1
