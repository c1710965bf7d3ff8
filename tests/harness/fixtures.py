"""Real processes on a real cluster. Each is started only when a test asks for it."""

import re
from contextlib import ExitStack, contextmanager

import pytest

from harness.logs import logged_workspace
from ppaflow_sandbox import waiting
from ppaflow_sandbox.cluster.access import Cluster
from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.simulator import Simulator
from ppaflow_sandbox.stack import Stack


class StackWithoutSweeps(Stack):
    """Sweeps keep to the clock, so under any usual interval the second may come right after the first."""

    def subscribe(self, name, stages, **spec):
        return super().subscribe(name, stages, **{"sweepInterval": "3650d", **spec})


@contextmanager
def scratch_namespace(cluster, request):
    kube = cluster.create_namespace(re.sub("[^a-z0-9]+", "-", request.path.stem.removeprefix("test_"))[:30])
    yield kube
    # A test's own control plane may be gone by now.
    if cluster.kube.is_ready():
        cluster.kube.delete("namespaces", kube.namespace)


@contextmanager
def running_stack(cluster, request, simulator, settings=None, start=True):
    with scratch_namespace(cluster, request) as kube, logged_workspace() as workspace:
        stack = StackWithoutSweeps(workspace, kube, simulator, settings)
        yield stack.start() if start else stack


@pytest.fixture(scope="session")
def cluster():
    """The cluster of `make test`, or else a control plane. All tests share it, so none may stop it."""
    if inherited := Cluster.inherited():
        yield inherited
    else:
        with ControlPlane() as plane:
            yield plane


@pytest.fixture
def kube(cluster, request):
    """A client in a fresh namespace."""
    with scratch_namespace(cluster, request) as kube:
        yield kube


@pytest.fixture
def namespace(kube):
    """The name of that fresh namespace."""
    return kube.namespace


@pytest.fixture
def workspace():
    """For processes and files that should end with the test."""
    with logged_workspace() as workspace:
        yield workspace


@pytest.fixture(scope="module")
def simulator():
    with logged_workspace() as workspace:
        yield Simulator(workspace).start()


@pytest.fixture(scope="module")
def stack(cluster, simulator, request):
    """A receiver and an operator for the whole module. Tests use distinct subscription names, and stop nothing."""
    with running_stack(cluster, request, simulator) as stack:
        yield stack


@pytest.fixture
def new_stack(cluster, simulator, request):
    """Makes a stack for this test alone, in a namespace of its own. Keywords are environment variables."""
    with ExitStack() as stacks:

        def make(*, cluster=cluster, simulator=simulator, start=True, **settings):
            return stacks.enter_context(running_stack(cluster, request, simulator, settings, start))

        yield make


@pytest.fixture(scope="session")
def eventually():
    return waiting.eventually
