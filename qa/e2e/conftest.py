import pytest

from ppaflow_sandbox.cluster.access import Cluster
from ppaflow_sandbox.tokens import credentials_file
from ppaflow_sandbox.workspace import Workspace
from qa.e2e.installation import Installation
from qa.e2e.surroundings import Surroundings

pytest_plugins = ["harness.guard"]

MEASUREMENTS = pytest.StashKey[list]()


@pytest.fixture(scope="session")
def cluster():
    return Cluster.inherited() or pytest.exit("These tests need the cluster of `make e2e`.", 2)


@pytest.fixture(scope="session")
def surroundings(cluster):
    with Workspace() as workspace:
        yield Surroundings(cluster, workspace)


@pytest.fixture(scope="session")
def simulator(surroundings):
    return surroundings.simulator


@pytest.fixture(scope="session")
def installed(surroundings, simulator):
    return Installation(surroundings)


@pytest.fixture(scope="session")
def ppaflow(installed):
    """The same, ready for managed webhooks. The simulator resolves no names, so it posts to the Service's address."""
    address = installed.kube.get("services", "ppaflow-receiver")["spec"]["clusterIP"]
    installed.upgrade(f"publicURL=http://{address}")
    credentials = f"--from-literal=credentials={credentials_file('token')}"
    installed.team.kubectl("create", "secret", "generic", "launchpad", credentials)
    return installed


@pytest.fixture
def report(request):
    """Adds a line to the end of the run. Times are reported rather than asserted, since they depend on the machine."""
    return request.config.stash.setdefault(MEASUREMENTS, []).append


def pytest_terminal_summary(terminalreporter, config):
    if lines := config.stash.get(MEASUREMENTS, []):
        terminalreporter.section("measured")
        terminalreporter.write_line("\n".join(lines))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    result = yield
    if result.failed and (cluster := Cluster.inherited()):
        kube = cluster.kube.within("ppaflow")
        result.sections.append(("Pods", kube.kubectl("get", "pods", "--all-namespaces")))
        selector = "--selector=app.kubernetes.io/name=ppaflow"
        result.sections.append(("Logs", kube.kubectl("logs", selector, "--prefix", "--tail=25", "--ignore-errors")))
        ingress = cluster.kube.within("").list("pods", fields="metadata.name=traefik")
        result.sections += [("Ingress", kube.within(pod["metadata"]["namespace"]).logs("traefik")) for pod in ingress]
    return result
