"""The command as a process of its own, in a pipe or on a terminal."""

import json
import os
import pty
import subprocess
import termios
from contextlib import contextmanager, suppress
from typing import NamedTuple

from cli.forked import Forked, can_fork
from harness.guard import NO_PUBLIC_CAS
from ppaflow_sandbox.services import PPAFLOW

CREDENTIALS = "[1]\nconsumer_key = ppaflow\nconsumer_secret = \naccess_token = {}\naccess_secret = s3cret\n"
OWNER = CREDENTIALS.format("owner")


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def refusal(self, code=2):
        """The one line of an error."""
        assert (self.code, self.out, self.err.count("\n")) == (code, "", 1), self
        return self.err.removeprefix("error: ").strip()


def _start(program, arguments, env, terminal=None):
    argv = [program or PPAFLOW, *map(str, arguments)]
    if not program and can_fork(env):
        return Forked(argv, env, terminal)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal or subprocess.PIPE)
    return subprocess.Popen(argv, text=True, env=env, **streams)


@contextmanager
def started(*arguments, program=None, **env):
    """A fork with the imports done. Name a `program`, such as PPAFLOW, to run an installed executable instead."""
    with _start(program, arguments, os.environ | NO_PUBLIC_CAS | env) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(process, stdin=""):
    out, err = process.communicate(stdin, timeout=60)
    assert "Traceback" not in err, err
    return Result(process.returncode, out, err)


def ppaflow(*arguments, stdin="", **options):
    with started(*arguments, **options) as process:
        return finished(process, stdin)


def read_until(stream, text):
    lines = [""]
    while text not in lines[-1]:
        lines.append(stream.readline())
        assert lines[-1], f"it ended without {text!r}: {lines}"
    return "".join(lines)


def on_terminal(*arguments, **env):
    """All that it writes to a terminal of 80 columns."""
    screen, line = pty.openpty()
    termios.tcsetwinsize(line, (50, 80))
    inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "NO_COLOR")}
    with _start(None, arguments, inherited | NO_PUBLIC_CAS | {"TERM": "xterm"} | env, line) as process:
        os.close(line)
        written = b""
        # Linux ends a terminal's output with an error.
        with suppress(OSError):
            while chunk := os.read(screen, 65536):
                written += chunk
    os.close(screen)
    return Result(process.returncode, written.decode().replace("\r\n", "\n"), "")
