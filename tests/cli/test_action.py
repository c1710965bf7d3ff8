"""action.yml's steps, run as GitHub's documentation says that a runner does."""

import json
import os
import re
import runpy
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from cli.command import OWNER, PPAFLOW

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
script = SimpleNamespace(**runpy.run_path(str(ROOT / "action/run.py")))
STEPS = ACTION["runs"]["steps"]
HOSTILE = "x\n::error::a %0A ##[error]b\rresult=success </code><img src=x> [a](http://x) `b` @all"


def commands(log):
    """The workflow commands that a runner would obey."""
    found, resume = [], None
    for line in map(str.lstrip, log.splitlines()):
        if resume:
            resume = None if line == resume else resume
        elif line.startswith("::stop-commands::"):
            resume = f"::{line.removeprefix('::stop-commands::')}::"
        elif line.startswith("::") or "##[" in line:
            found.append(line)
    assert not resume
    return found


def tags(text):
    found, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, _: found.add(tag)
    parser.feed(text)
    return found


@pytest.fixture
def action(tmp_path):
    def run(python="", path=f"{PPAFLOW.parent}:{os.environ['PATH']}", **inputs):
        inputs = {"install": "false"} | {name.replace("_", "-"): value for name, value in inputs.items()}
        assert inputs.keys() <= ACTION["inputs"].keys()
        context = {f"inputs.{n}": inputs.get(n, each.get("default", "")) for n, each in ACTION["inputs"].items()}
        context["steps.python.outputs.python-path"] = str(python)

        def filled(text):
            return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: context[found[1]], text)

        output, summary = tmp_path / "output", tmp_path / "summary"
        runner = {"GITHUB_ACTION_PATH": ROOT, "RUNNER_TEMP": tmp_path, "PATH": path}
        runner |= {"GITHUB_OUTPUT": output, "GITHUB_STEP_SUMMARY": summary}
        for file in (output, summary):
            file.write_text("")
        for step in STEPS:
            assert step.get("if") in (None, "inputs.install != 'false'")
            if "run" in step and not (step.get("if") and context["inputs.install"] == "false"):
                done = subprocess.run(
                    [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", filled(step["run"])],
                    env=os.environ | runner | {name: filled(value) for name, value in step["env"].items()},
                    cwd=tmp_path,
                    capture_output=True,
                    text=True,
                    timeout=120,
                )
                assert not done.stderr
        written = [line.split("=", 1) for line in output.read_text().splitlines()]
        assert [name for name, _ in written] == list(ACTION["outputs"])
        context |= {f"steps.run.outputs.{name}": value for name, value in written}
        outputs = {name: filled(each["value"]) for name, each in ACTION["outputs"].items()}
        return SimpleNamespace(code=done.returncode, log=done.stdout, outputs=outputs, summary=summary.read_text())

    return run


def test_every_input_reaches_the_script_and_none_a_shell():
    assert not any("${{" in step.get("run", "") for step in STEPS)
    wanted = {f"INPUT_{name.upper().replace('-', '_')}": f"${{{{ inputs.{name} }}}}" for name in ACTION["inputs"]}
    assert STEPS[-1]["env"] == wanted
    own = {"command", "archive", "packages", "credentials", "install"}
    assert {*script.OPTIONS, *script.FLAGS, *own} == ACTION["inputs"].keys()


def test_it_waits_and_then_promotes_what_it_found(action, ppa, tmp_path):
    ppa.release("app", "1.0", files={"app_1.0.dsc": "a" * 64})
    stable = ppa.simulator.archive(f"{ppa.name}-stable")
    (tmp_path / "my files").mkdir()
    changes = f"Source: app\nVersion: 1.0\nDistribution: noble\nChecksums-Sha256:\n {'a' * 64} 1 app_1.0.dsc\n"
    (tmp_path / "my files/app_source.changes").write_text(changes)
    waited = action(archive=ppa.name, packages="my files/*.changes\n", arch="!riscv64\n!s390x", timeout="0")
    assert (waited.code, waited.outputs["result"], waited.outputs["packages"]) == (0, "success", "app=1.0/noble")
    assert json.loads(waited.outputs["json"])["releases"][0]["reason"] == "Installable"
    assert "amd64: Successfully built" in waited.summary and "Published in" in waited.log and not commands(waited.log)

    inputs = {"archive": ppa.name, "packages": waited.outputs["packages"], "to": stable.name, "credentials": OWNER}
    promoted = action(command="promote", wait="false", force="True", **inputs)
    assert (promoted.code, promoted.outputs["packages"]) == (0, "app=1.0/noble"), promoted.log
    assert stable.name in promoted.summary and "s3cret" not in repr(promoted)
    assert stable.stats()["operations"].keys() & {"copyPackage", "copyPackages"}


def test_text_from_launchpad_stays_text(action, ppa):
    ppa.upload("app", "1.0", architectures=["amd64", "arm64"])
    ppa.build("app", "1.0", status="FAILEDTOBUILD", log=f"{{\n{HOSTILE}\n")
    ppa.upload("other", "1.0")
    ppa.build("other", "1.0", status="MANUALDEPWAIT", dependencies=HOSTILE)
    result = action(archive=ppa.name, packages="app other")
    assert (result.code, result.outputs["result"]) == (1, "failed") and "| ::error::a" in result.log
    assert commands(result.log) == [
        f"::error title=ppaflow::Failed in {ppa.name}: app 1.0 noble. amd64: Failed to build."
    ]
    assert tags(result.summary) == {"h3", "p", "code", "table", "tr", "th", "td", "br"}
    assert "&lt;img" in result.summary and not re.search(r"\n\s*\n|[`\[]", result.summary)


@pytest.mark.parametrize(
    ("url", "is_link"),
    [
        ("https://launchpad.net/~a/+archive/ubuntu/b/+build/1/+files/log_1.0%2B1.txt.gz", True),
        ("javascript:alert(1)", False),
        ("https://launchpad.net.example.org/log", False),
        ('https://launchpad.net/"><img src=x>', False),
    ],
)
def test_only_launchpads_logs_become_links(url, is_link):
    line = script.build_line({"architecture": "amd64", "state": "Failed to build", "logUrl": url})
    assert tags(line) == ({"a", "code"} if is_link else {"code"})


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"packages": "$(touch ran);`touch ran`", "series": '"; touch ran; "', "timeout": HOSTILE}, "source package"),
        ({"packages": "app --force"}, "take no options"),
        ({"packages": "*.changes"}, "No such file"),
        ({"command": "rollback"}, "must be wait or promote"),
        ({"command": "promote", "dry_run": "yes"}, "dry-run must be true or false"),
    ],
)
def test_a_bad_input_is_refused_and_never_run(action, tmp_path, inputs, cause):
    result = action(archive="ppa:acme/any", **inputs)
    assert (result.code, result.outputs["result"], len(commands(result.log))) == (2, "usage", 1)
    assert cause in result.outputs["message"] and not (tmp_path / "ran").exists()


def test_it_runs_what_it_has_installed_from_the_lock_file(action, tmp_path):
    """A stand-in for Python makes the environment, since tests download nothing."""
    python = tmp_path / "python"
    python.write_text(
        f'#!/bin/sh\necho "$*" >> {tmp_path}/calls\n[ "$3" = venv ] || exit 0\nmkdir -p "$4/bin"\n'
        f'ln -s "$0" "$4/bin/python"\nln -s {PPAFLOW} "$4/bin/ppaflow"\nln -s {sys.executable} "$4/bin/python3"\n'
    )
    python.chmod(0o755)
    result = action(python, "/usr/bin:/bin", archive="nightly", install="true")
    assert "does not name a PPA" in result.outputs["message"]
    _, locked, own = (tmp_path / "calls").read_text().splitlines()
    assert locked.endswith(f"--require-hashes --requirement {ROOT}/requirements.txt")
    assert own.endswith(f"--no-deps {ROOT}")
