"""A process from fork_server.py, with the part of Popen's interface that tests use."""

import atexit
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from multiprocessing import Pipe
from multiprocessing.reduction import send_handle
from pathlib import Path

from harness.guard import NO_PUBLIC_CAS

READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "SSL_")
"""Python and the imports read these variables only once, so a fork cannot have values of its own."""

_SERVER_ENV = os.environ | NO_PUBLIC_CAS
_one_request = threading.Lock()


def can_fork(env):
    return not any(name.startswith(READ_AT_START) for name, _ in env.items() ^ _SERVER_ENV.items())


@cache
def _server():
    ours, theirs = Pipe()
    with theirs:
        server = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("fork_server.py"), str(theirs.fileno())],
            env=_SERVER_ENV,
            pass_fds=[theirs.fileno()],
            # Pipes, because Python notes at its start whether it can seek in them, and the children inherit that.
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )
    atexit.register(server.communicate)
    atexit.register(ours.close)
    return server, ours


def _ask(request, details, streams=()):
    with _one_request:
        server, connection = _server()
        try:
            connection.send((request, details))
            for stream in streams:
                send_handle(connection, stream, server.pid)
            return connection.recv()
        except BaseException as error:
            # After an interruption, such as a test's timeout, the next request would get this one's answer.
            _server.cache_clear()
            server.kill()
            if isinstance(error, EOFError | ConnectionError):
                error.add_note(f"The fork server said: {server.stderr.read().decode()}")
            raise


class Forked:
    """Its streams are pipes of text, or else all three are `file`, the descriptor of a terminal or a log."""

    def __init__(self, argv, env, file=None, process_group=None):
        self.args, self.returncode = list(map(str, argv)), None
        self.stdin = self.stdout = self.stderr = None
        if file is None:
            (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = (os.pipe() for _ in range(3))
            self.stdin, self.stdout, self.stderr = map(open, (to_stdin, from_stdout, from_stderr), "wrr")
            streams = [stdin, stdout, stderr]
        else:
            streams = [os.dup(file) for _ in range(3)]
        self.pid = _ask("fork", (self.args, env, os.getcwd(), process_group or os.getpgrp()), streams)
        for stream in streams:
            os.close(stream)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for stream in filter(None, (self.stdout, self.stderr, self.stdin)):
            with suppress(BrokenPipeError):
                stream.close()
        self.wait()

    def poll(self):
        if self.returncode is None:
            self.returncode = _ask("poll", self.pid)
        return self.returncode

    def wait(self, timeout=None):
        began = time.monotonic()
        while self.poll() is None:
            if timeout is not None and time.monotonic() - began > timeout:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.005)
        return self.returncode

    def send_signal(self, number):
        # The id stays this process's own until a poll has seen its end.
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def communicate(self, text="", timeout=None):
        with ThreadPoolExecutor() as threads:
            typing = threads.submit(self._type, text)
            out, err = (threads.submit(stream.read) for stream in (self.stdout, self.stderr))
            try:
                self.wait(timeout)
            finally:
                self.kill()
            typing.result()
            return out.result(), err.result()

    def _type(self, text):
        if not self.stdin.closed:
            with suppress(BrokenPipeError), self.stdin:
                self.stdin.write(text)
