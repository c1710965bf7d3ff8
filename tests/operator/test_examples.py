"""Each file in deploy/examples/, changed only where the sandbox differs from the world."""

import json
from pathlib import Path

import pytest
import yaml

from harness.listener import Listener
from harness.pipelines import CREDENTIALS, decide, publishing, requests
from harness.records import checked, only, phases, run_of, started_jobs
from ppaflow.store.state import STATE_KEY
from ppaflow_sandbox.cluster.images import BUSYBOX
from ppaflow_sandbox.subscription import job_stage

pytest_plugins = ["harness.chat"]

EXAMPLES = Path(__file__).parents[2] / "deploy/examples"
NODE = "10.244.0.1"


def load(name):
    return yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())["spec"]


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


def test_every_example_is_run_here():
    source = Path(__file__).read_text()
    assert [path.name for path in EXAMPLES.iterdir() if f'load("{path.stem}")' not in source] == []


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


@pytest.mark.pods
def test_one_upload_reaches_stable_in_every_supported_series_after_one_approval(stack, chat, eventually):
    spec = load("release-to-stable")
    in_busybox(spec["stages"][1], command=["echo"])
    stable = stack.simulator.archive("ppa:acme/stable")
    sub = apply(stack, "release", spec)
    sub.ppa.release("hello", "3.0-1", "jammy")
    publishing(sub, [sub.ppa], stage="spread")
    pending = run_of(sub, "Waiting", "AwaitingApproval", stage="to-stable")

    supported = sorted(member["series"] for member in pending["status"]["members"])
    assert {"jammy", "noble", "questing", "resolute"} <= set(supported) and "focal" not in supported
    tested = sorted(printed(stack, run) for run in sub.runs(stage="smoke"))
    assert tested == [f"ppa:acme/staging {series} hello=3.0-1" for series in supported]
    assert f"ppaflow approve {pending['metadata']['name']}" in only(chat.texts(1))
    assert requests(stable, "copyPackage") == 0

    decide(sub, pending)
    promoted = publishing(sub, [stable], stage="to-stable")
    assert sorted(copy["toSeries"] for copy in promoted["status"]["copies"]) == supported
    assert requests(stable, "copyPackage") == len(supported) and not stable.stats()["refused_copies"]
    assert "to-stable" in chat.texts(2)[1]
    eventually(lambda: set(phases(sub.runs())) == {"Succeeded"})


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
