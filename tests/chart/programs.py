"""Helm, and two programs that conda-forge lacks."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

from ppaflow_sandbox import tools
from ppaflow_sandbox.commands import on_host_network, run

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts/ppaflow"


def helm(*arguments, values=None):
    return run(tools.program("helm"), *arguments, "--values=-", stdin=json.dumps(values or {}))


def objects(text):
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.load_all(text, yaml.CSafeLoader) if each}


def render(namespace="ppaflow", **values):
    return objects(helm("template", "ppaflow", CHART, f"--namespace={namespace}", values=values))


def debian_program(name, package):
    """Unpacks the package among the other tools: installing it would need root, and might start a server."""
    if installed := shutil.which(name):
        return installed
    program = tools.home() / name
    if not program.exists():
        if not shutil.which("apt-get"):
            pytest.skip(f"{name} is not installed")
        program.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=program.parent) as scratch:
            Path(scratch, "lists/partial").mkdir(parents=True)
            apt = on_host_network("apt-get", f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}")
            # One unreachable source fails the update, and need not be the one that has the package.
            subprocess.run([*apt, "update"], check=False)
            subprocess.run([*apt, "download", package], cwd=scratch, check=True)
            run("dpkg-deb", "--extract", *Path(scratch).glob("*.deb"), scratch)
            Path(scratch, "usr/bin", name).rename(program)
    return program
