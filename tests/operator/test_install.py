"""`install`, with real apt in Pods on the node. The image is Debian's, under Ubuntu's names."""

import base64
import json

import pytest

from harness.logs import logged_workspace
from harness.owner import credentials
from harness.records import only, run_of
from ppaflow_sandbox.cluster.debian import import_debian
from ppaflow_sandbox.cluster.isolation import NODE_ADDRESS
from ppaflow_sandbox.simulator import Simulator
from ppaflow_sandbox.subscription import job_stage

pytestmark = pytest.mark.pods

AMD64 = {"architectures": ["amd64"]}


@pytest.fixture(scope="module")
def simulator(cluster):
    import_debian(cluster)
    with logged_workspace() as workspace:
        yield Simulator(workspace, NODE_ADDRESS).start()


def binary(name, path=None, says="", control=None, **scripts):
    files = {path or f"/usr/bin/{name}": f"#!/bin/sh\necho {says}\n"}
    scripts = {when: f"#!/bin/sh\n{text}\n" for when, text in scripts.items()}
    return {"name": name, "files": files, "control": control or {}, "scripts": scripts}


def ended(sub, phase, **spec):
    return run_of(sub, phase, timeout=180, **spec)["status"]


def test_it_passes_what_is_sound_and_quotes_apt_on_what_is_not(stack):
    stable = stack.simulator.archive(f"ppa:{stack.namespace}/stable")
    stable.release("sound", "1.0", binaries=[binary("sound", says="old")], **AMD64)
    stable.release("upgrade", "1.0", binaries=[binary("upgrade")], **AMD64)
    install = {"upgradeFrom": stable.name, "run": 'test "$("$PPAFLOW_PACKAGE")" = "$(PPAFLOW_VERSION)"'}
    sub = stack.subscribe("nightly", [{"name": "install", "install": install}])
    releases = {
        "sound": [
            binary("sound", says="2.0", control={"Depends": "sound-data (= 2.0)"}),
            binary("sound-lite", "/usr/bin/sound", control={"Conflicts": "sound"}),
            binary("sound-data") | {"architecture": "all"},
        ],
        "setup": [binary("setup", postinst="echo no database >&2; exit 3")],
        "clash": [binary("clash", "/usr/bin/tac")],
        "upgrade": [binary("upgrade", preinst='[ "$1" != upgrade ] || { echo cannot migrate; exit 1; }')],
    }
    for name, binaries in releases.items():
        sub.deliver(sub.ppa.release(name, "2.0", binaries=binaries, **AMD64))

    sound = ended(sub, "Succeeded", package="sound")
    assert (sound["exitCode"], sound["terminationMessage"]) == (
        0,
        "Installed sound=2.0, sound-data=2.0, sound-lite=2.0, upgrading sound=1.0. "
        "Some conflict, so they took 2 turns.",
    )
    for name, said in {
        "setup": "Installing setup=2.0 failed: no database dpkg: error processing package setup",
        "clash": "trying to overwrite '/usr/bin/tac', which is also in package coreutils",
        "upgrade": "Upgrading upgrade=1.0 failed: cannot migrate",
    }.items():
        status = ended(sub, "Failed", package=name)
        assert status["exitCode"] == 100 and said in status["message"], status["message"]


def test_a_wrong_key_fails_i386_installs_beside_amd64_and_a_hang_ends(stack):
    forged = stack.subscribe("forged", [{"name": "install", "install": {}}])
    forged.ppa.control("archive", index_fault="forged")
    forged.deliver(forged.ppa.release("hello", "1.0", **AMD64))
    hanging = {"run": "echo Waiting for the port; sleep inf", "timeout": "15s"}
    stages = [
        {"name": "old", "match": {"architectures": ["i386"]}, "install": {}},
        {"name": "hang", "match": AMD64, "install": hanging},
    ]
    sub = stack.subscribe("mixed", stages)
    sub.deliver(sub.ppa.release("hello", "1.0", architectures=["amd64", "i386"], binaries=[binary("hello")]))

    assert "NO_PUBKEY" in ended(forged, "Failed")["message"]
    assert ended(sub, "Succeeded", stage="old")["terminationMessage"] == "Installed hello:i386=1.0."
    late = ended(sub, "Failed", stage="hang")["message"]
    # On a busy node the time may be up before the command has begun.
    assert "longer than the specified deadline" in late, late


def test_a_private_ppas_password_shows_nowhere_even_if_the_command_prints_it(stack):
    ppa = stack.simulator.archive(f"ppa:{stack.namespace}/private")
    ppa.control("archive", private=True)
    stage = {"name": "install", "install": {"run": "hello; cat /etc/apt/auth.conf.d/*; exit 7"}}
    sub = stack.subscribe("private", [stage], credentialsSecretRef=credentials(stack))
    sub.deliver(ppa.release("hello", "1.0", binaries=[binary("hello", says="greetings")], **AMD64))

    status = ended(sub, "Failed")
    assert status["exitCode"] == 7 and "greetings" in status["message"] and "password [hidden]" in status["message"]
    secret = only(stack.kube.list("secrets", labels="ppaflow.dev/subscription=private"))
    password = base64.b64decode(secret["data"]["auth.conf"]).decode().split()[-1]
    shown = [json.dumps(stack.kube.list(kind)) for kind in ("stageruns", "jobs", "pods", "events")]
    log = stack.kube.kubectl("logs", f"job/{status['job']['name']}")
    assert "greetings" in log and password not in "".join([*shown, log, stack.operator.log()])


def test_any_job_gives_its_exit_code_and_last_words(stack):
    stages = [
        job_stage("log", "SourceAccepted", r"seq 500; printf '\033[31m2 of 9 tests failed\033[0m\n'; exit 4"),
        job_stage("file", "SourceAccepted", "echo noise; echo 9 passed >/dev/termination-log"),
    ]
    sub = stack.subscribe("words", stages)
    sub.deliver(sub.ppa.upload("hello", "1.0"))
    failed, passed = ended(sub, "Failed", stage="log"), ended(sub, "Succeeded", stage="file")
    assert failed["exitCode"] == 4 and failed["terminationMessage"].endswith("500\n2 of 9 tests failed")
    assert failed["message"].startswith("Exit code 4: ") and "500 2 of 9 tests failed. See: " in failed["message"]
    assert (passed["exitCode"], passed["message"]) == (0, "The Job succeeded: 9 passed.")
