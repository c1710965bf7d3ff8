"""ppaflow as users install it: outside the checkout, with only the runtime lock's packages. These tests download."""

import sys
from pathlib import Path

import pytest

from ppaflow_sandbox.commands import on_host_network, run
from ppaflow_sandbox.services import PPAFLOW
from ppaflow_sandbox.subscription import job_stage

CHECKOUT = Path(__file__).parents[2]
UV = PPAFLOW.with_name("uv")


def wheel(directory):
    run(*on_host_network(UV, "build", "--wheel", f"--python={sys.executable}", f"--out-dir={directory}", CHECKOUT))
    [built] = directory.glob("*.whl")
    return built


def last_commit(directory):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, last_commit])
def test_an_installed_ppaflow_turns_a_delivery_into_a_job(source, workspace, new_stack, eventually):
    environment = workspace.directory / "venv"
    python = f"--python={environment}/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    run(*on_host_network(UV, "pip", "sync", python, "--require-hashes", CHECKOUT / "requirements.txt"))
    run(*on_host_network(sys.executable, "-m", "pip", python, "install", "--no-deps", source(workspace.directory)))
    # This fails when pyproject.toml has gained a dependency without `make lock`.
    run(UV, "pip", "check", python)

    stack = new_stack(start=False, PYTHONPATH=None)
    for service in (stack.receiver, stack.operator):
        service.command[0] = environment / "bin/ppaflow"
    nightly = stack.start().subscribe("nightly", [job_stage("smoke", "SourceAccepted")])
    nightly.deliver(nightly.ppa.upload("hello", "1.0"))
    eventually(lambda: not nightly.jobs()[0]["spec"]["suspend"])


@pytest.mark.parametrize("name", ["requirements.txt", "requirements-dev.txt"])
def test_a_lock_file_names_no_index_and_no_path(name):
    text = (CHECKOUT / name).read_text()
    assert "--hash=sha256:" in text
    assert "/" not in text
