"""Cleans up after a Workspace, however its owner ends.

It runs as a script that leads a process group, and waits for its input to close, which the kernel does even after
`kill -9`. It then kills that group and removes the directories that it was told of.
"""

import contextlib
import os
import shutil
import signal
import sys
import time


def remove_cgroup(path: str) -> None:
    """A cgroup's files cannot be deleted, and its directory only once the last process in it has gone."""
    deadline = time.monotonic() + 30
    while os.path.exists(path) and time.monotonic() < deadline:
        try:
            for directory, _, _ in os.walk(path, topdown=False):
                os.rmdir(directory)
        except OSError:
            time.sleep(0.05)


def main(directory: str) -> None:
    # The kernel hangs up on an orphaned group that has a paused member.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    cgroups = sys.stdin.read().splitlines()
    group = os.getpgrp()
    if os.fork():
        return
    os.setsid()
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
    for cgroup in cgroups:
        remove_cgroup(cgroup)
    # A process that is being killed may yet finish creating a file.
    for _ in range(100):
        shutil.rmtree(directory, ignore_errors=True)
        if not os.path.exists(directory):
            break
        time.sleep(0.05)


if __name__ == "__main__":
    main(sys.argv[1])
