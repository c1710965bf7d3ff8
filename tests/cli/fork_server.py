"""Imports ppaflow once, and forks a process for each command. Most of a short command's time goes to imports."""

import gc
import os
import pkgutil
import sys
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle


def import_everything():
    gc.disable()
    for package in map(import_module, ("ppaflow", "ppaflow_cli")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            # A broken module should fail only the commands that import it.
            with suppress(Exception):
                import_module(module.name)
    import_module("ppaflow_sandbox.launchpad.server")
    # Or each child's first collection would copy all the memory.
    gc.freeze()
    gc.enable()


def serve(tests):
    """Returns only in a child, with what it is to become."""
    while True:
        try:
            request, details = tests.recv()
        except (EOFError, KeyboardInterrupt):
            os._exit(0)
        if request == "poll":
            ended, status = os.waitpid(details, os.WNOHANG)
            tests.send(os.waitstatus_to_exitcode(status) if ended else None)
            continue
        streams = [recv_handle(tests) for _ in range(3)]
        if not (pid := os.fork()):
            tests.close()
            return streams, *details
        for stream in streams:
            os.close(stream)
        tests.send(pid)


def become(streams, argv, env, directory, process_group):
    os.setpgid(0, process_group)
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = argv
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdout.reconfigure(line_buffering=os.isatty(1))


if __name__ == "__main__":
    import_everything()
    become(*serve(Connection(int(sys.argv[1]))))
    sys.exit(import_module("ppaflow_cli.main").main())
