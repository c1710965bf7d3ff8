import pytest

from harness.fixtures import scratch_namespace
from harness.logs import logged_workspace
from receiver.hook import Hook, route


@pytest.fixture(scope="module")
def hook(cluster, simulator, request):
    """A receiver for the whole module, with the route `nightly`."""
    with scratch_namespace(cluster, request) as kube, logged_workspace() as workspace:
        hook = Hook(workspace, kube, simulator.settings)
        hook.publish(nightly=route())
        yield hook.start()


@pytest.fixture
def new_hook(workspace, simulator):
    """Makes a receiver that the test starts, and may stop. Keywords are environment variables."""

    def make(kube, account=None, name="receiver", **settings):
        return Hook(workspace, kube, simulator.settings | settings, account, name)

    return make
