"""Starting, taking turns, and outliving the API server."""

from harness.records import checked, started_jobs
from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.services import Operator
from ppaflow_sandbox.subscription import job_stage

ACCEPTED = [job_stage("note", "SourceAccepted")]


def is_active(operator):
    return operator.metric("ppaflow_operator_active") == 1


def refusal(operator):
    operator.start(wait=False)
    assert operator.child.wait(60) == 1
    assert "Traceback" not in operator.log()
    return operator.log_tail(1)


def test_a_standby_takes_over_from_a_leader_that_hangs_and_from_one_that_stops(new_stack, eventually):
    stack = new_stack()
    first, second = stack.operator, stack.new_operator("standby")
    eventually(lambda: is_active(first))
    second.start()
    sub = stack.subscribe("turns", ACCEPTED)
    checked(sub, sub.ppa.upload("one", "1"))
    assert not is_active(second) and "ppaflow_releases" not in second.metrics()

    first.pause()
    checked(sub, sub.ppa.upload("two", "1"))
    first.resume()
    eventually(lambda: is_active(second) and not is_active(first))

    assert second.stop() == 0
    holder = stack.kube.list("leases")[0]["spec"].get("holderIdentity", "")
    assert not holder.endswith(second.metrics_url.removeprefix("http://127.0.0.1"))
    checked(sub, sub.ppa.upload("three", "1"))
    assert len(started_jobs(sub)) == len(sub.jobs()) == 3
    assert first.stop() == 0


def test_missing_rights_are_named(cluster, kube, workspace, simulator):
    kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "weak"}})
    account = cluster.as_service_account(kube.namespace, "weak")
    line = refusal(Operator(workspace, account, simulator.settings))
    assert "MissingRights" in line and "create jobs in all namespaces" in line


def test_missing_crds_are_named_and_an_outage_of_the_api_server_needs_no_restart(
    new_stack, workspace, simulator, eventually
):
    with ControlPlane(crds=False, controllers=False) as plane:
        line = refusal(Operator(workspace, plane.kube, simulator.settings))
        assert "MissingCRDs" in line and "stageruns.ppaflow.dev" in line
        plane.install_crds()
        stack = new_stack(cluster=plane)
        sub = stack.subscribe("outage", ACCEPTED, sweepInterval="1s")
        checked(sub, sub.ppa.upload("before", "1"))
        plane.apiserver.kill()
        sub.ppa.upload("during", "1")
        eventually(lambda: not is_active(stack.operator))
        assert stack.operator.is_healthy()
        plane.apiserver.start()
        checked(sub, sub.ppa.upload("after", "1"))
        eventually(lambda: len(started_jobs(sub)) == 3)
        assert len(sub.jobs()) == 3
        plane.apiserver.kill()
        assert stack.operator.stop() == 0
