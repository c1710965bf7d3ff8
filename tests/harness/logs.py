"""Adds to a failed test's report what the processes logged while it ran."""

from contextlib import contextmanager

import pytest

from ppaflow_sandbox.workspace import Workspace

MAX_LINES = 80
SIZES_AT_START = pytest.StashKey[dict]()

_open_workspaces = []


@contextmanager
def logged_workspace():
    with Workspace() as workspace:
        _open_workspaces.append(workspace)
        try:
            yield workspace
        finally:
            _open_workspaces.remove(workspace)


def _log_files():
    return [path for workspace in _open_workspaces for path in sorted(workspace.directory.glob("*.log"))]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    item.stash[SIZES_AT_START] = {path: path.stat().st_size for path in _log_files()}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        sizes = item.stash.get(SIZES_AT_START, {})
        for path in _log_files():
            if lines := path.read_bytes()[sizes.get(path, 0) :].decode(errors="replace").splitlines():
                report.sections.append((f"Log of the {path.stem}", "\n".join(lines[-MAX_LINES:])))
    return report
