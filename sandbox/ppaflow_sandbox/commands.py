"""Short-lived commands."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ppaflow_sandbox.errors import SandboxError

HOST_NETWORK = "PPAFLOW_SANDBOX_HOST_NETWORK"


def run(*command: str | Path, env: Mapping[str, str] | None = None, stdin: str = "") -> str:
    """Run a command to its end and return what it printed. A failure raises, with the command's own complaint."""
    words = [str(word) for word in command]
    result = subprocess.run(words, env=env, input=stdin, capture_output=True, text=True)
    if result.returncode:
        raise SandboxError(f"`{shlex.join(words)}` failed: {(result.stderr or result.stdout).strip()}")
    return result.stdout


def on_host_network(*command: str | Path) -> list[str | Path]:
    """Let a command download things. A node's own network leads nowhere; elsewhere this changes nothing."""
    if namespace := os.environ.get(HOST_NETWORK):
        return ["nsenter", f"--net={namespace}", *command]
    return list(command)
