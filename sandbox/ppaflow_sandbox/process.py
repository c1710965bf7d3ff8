"""A long-running program that can be stopped, killed, paused and started again."""

import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.waiting import eventually
from ppaflow_sandbox.workspace import Workspace

START_TIMEOUT = 120


class Process:
    """Every start uses the current `command` and `env`, and appends to the same log file."""

    def __init__(
        self,
        workspace: Workspace,
        name: str,
        command: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        ready: Callable[[], object] = lambda: True,
    ) -> None:
        self.name = name
        self.command = list(command)
        self.env = env
        self.log_file = workspace.directory / f"{name}.log"
        self.log_file.touch()
        self._workspace = workspace
        self._ready = ready
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def child(self) -> subprocess.Popen[bytes]:
        if self._child is None:
            raise SandboxError(f"{self.name} has not been started.")
        return self._child

    @property
    def pid(self) -> int:
        return self.child.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def log_tail(self, lines: int = 30) -> str:
        return "\n".join(self.log().splitlines()[-lines:])

    def start(self, *, wait: bool = True) -> Self:
        if self.running:
            raise SandboxError(f"{self.name} is already running.")
        with self.log_file.open("ab") as log:
            self._child = subprocess.Popen(
                self.command,
                env=self.env,
                cwd=self._workspace.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._workspace.process_group,
            )
        self._workspace.children.append(self._child)
        return self.wait_ready() if wait else self

    def wait_ready(self) -> Self:
        return self.wait_until(self._ready)

    def wait_until(self, check: Callable[[], object]) -> Self:
        """Wait for something that this process brings about, and give up at once if it exits."""
        try:
            eventually(lambda: not self.running or check(), START_TIMEOUT)
        except TimeoutError:
            raise SandboxError(f"{self.name} is not ready after {START_TIMEOUT} s:\n{self.log_tail()}") from None
        self.check_running()
        return self

    def check_running(self) -> None:
        if not self.running:
            raise SandboxError(f"{self.name} exited with status {self.child.returncode}:\n{self.log_tail()}")

    def stop(self, timeout: float = 30) -> int:
        """Send SIGTERM and return the exit status. After `timeout` seconds it is killed, as a kubelet would do."""
        self.child.terminate()
        self.resume()
        try:
            return self.child.wait(timeout)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int:
        self.child.kill()
        return self.child.wait()

    def pause(self) -> None:
        self.child.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.child.send_signal(signal.SIGCONT)

    def restart(self, *, wait: bool = True) -> Self:
        """Stop it cleanly, if it still runs, and start it again."""
        self.stop()
        return self.start(wait=wait)
