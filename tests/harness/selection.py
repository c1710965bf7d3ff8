"""Marks the tests that use a cluster, which `make check` leaves out. No other test can start one."""

import os

import pytest

from ppaflow_sandbox.cluster.access import Cluster
from ppaflow_sandbox.cluster.control_plane import REFUSAL, ControlPlane


def pytest_configure(config):
    config.addinivalue_line("markers", "cluster: uses a cluster; needed by hand only if a child process starts it")
    config.addinivalue_line("markers", "pods: needs a node that runs Pods")


def _uses_a_cluster(item):
    """The `cluster` fixture counts because it names ControlPlane too."""
    fixtures = [each.func for overrides in item._fixtureinfo.name2fixturedefs.values() for each in overrides]
    return any(ControlPlane.__name__ in each.__code__.co_names for each in (item.function, *fixtures))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    has_node = (inherited := Cluster.inherited()) and inherited.has_node
    for item in items:
        needs_pods = item.get_closest_marker("pods")
        if needs_pods or _uses_a_cluster(item):
            item.add_marker("cluster")
        if needs_pods and not has_node:
            item.add_marker(pytest.mark.skip(reason="no node runs Pods here: use `make test` as root"))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("cluster"):
        os.environ.pop(REFUSAL, None)
    else:
        os.environ[REFUSAL] = "This test starts a cluster, so it needs the `cluster` fixture or @pytest.mark.cluster."
