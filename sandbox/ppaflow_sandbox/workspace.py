"""A scratch directory, ports and a process group that last no longer than their owner."""

import random
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from ppaflow_sandbox import janitor

# Below the ports that the kernel gives to outgoing connections, so that none is taken while its server restarts.
PORTS = range(10000, 30000)


class Workspace:
    """Closing it, or the death of this process, kills its processes and removes its files."""

    def __init__(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="ppaflow-"))
        self._claims = ExitStack()
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", janitor.__file__, self.directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            process_group=0,
        )
        self.process_group = self._janitor.pid
        self.children: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._janitor.returncode is None:
            self._janitor.communicate()
        for child in self.children:
            child.wait()
        self._claims.close()

    def adopt_cgroup(self, path: Path) -> None:
        assert self._janitor.stdin
        self._janitor.stdin.write(bytes(path) + b"\n")

    def free_port(self) -> int:
        """A port that nothing listens on, and that no other workspace will choose while this one is open."""
        while True:
            port = random.SystemRandom().choice(PORTS)
            claim = self._claims.enter_context(socket.socket(socket.AF_UNIX))
            with socket.socket() as probe:
                try:
                    claim.bind(f"\0ppaflow-port-{port}")
                    probe.bind(("", port))
                except OSError:
                    continue
            return port
