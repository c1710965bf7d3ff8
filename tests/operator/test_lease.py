"""Starting, taking turns, and outliving the API server."""

import sys
from contextlib import closing
from http.client import HTTPConnection

from harness.records import checked, started_jobs
from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.services import Operator
from ppaflow_sandbox.subscription import job_stage

ACCEPTED = [job_stage("note", "SourceAccepted")]
WILL_NOT_STOP = """
import asyncio, contextlib, sys
from ppaflow_operator.manager import dispatcher, main, tasks

async def stubborn():
    while True:
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

dispatcher._keep_clearing_memos = stubborn
tasks.MOST_CANCELLATIONS = 2
main.run(int(sys.argv[1].removeprefix("--metrics-port=")))
"""
STOPPED_AS_IT_CLAIMS = """
import asyncio, os, signal, sys
from ppaflow_operator.manager import lease, main

async def acquire(self, claim=lease.Lease.acquire):
    await claim(self)
    os.kill(os.getpid(), signal.SIGTERM)
    await asyncio.Event().wait()

lease.Lease.acquire = acquire
main.run(int(sys.argv[1].removeprefix("--metrics-port=")))
"""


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


def test_a_former_leader_whose_work_will_not_stop_exits_and_its_restart_takes_over(new_stack, eventually):
    stack = new_stack()
    operator, usual = stack.operator, stack.operator.command
    operator.command = [sys.executable, "-c", WILL_NOT_STOP, usual[-1]]
    operator.restart()
    sub = stack.subscribe("stuck", ACCEPTED)
    checked(sub, sub.ppa.upload("one", "1"))

    (lease,) = stack.kube.list("leases")
    stack.kube.patch("leases", lease["metadata"]["name"], {"spec": {"holderIdentity": "another"}})
    assert operator.child.wait(60) == 1
    assert "StopTimedOut" in operator.log_tail(1) and "stubborn" in operator.log_tail(1)

    stack.kube.patch("leases", lease["metadata"]["name"], {"spec": {"holderIdentity": None}})
    operator.command = usual
    operator.start()
    checked(sub, sub.ppa.upload("two", "1"))
    eventually(lambda: len(started_jobs(sub)) == 2)


def test_an_operator_that_is_stopped_as_it_claims_the_lease_gives_it_back(kube, workspace, simulator):
    operator = Operator(workspace, kube, simulator.settings | {"PPAFLOW_WATCH_NAMESPACES": kube.namespace})
    operator.command = [sys.executable, "-c", STOPPED_AS_IT_CLAIMS, operator.command[-1]]
    assert operator.start(wait=False).child.wait(60) == 0
    (lease,) = kube.list("leases")
    assert "holderIdentity" not in lease["spec"]


def test_the_end_of_a_turn_leaves_the_connection_of_a_scrape_open(new_stack, eventually):
    stack = new_stack()
    eventually(lambda: is_active(stack.operator))
    with closing(HTTPConnection(stack.operator.metrics_url.removeprefix("http://"), timeout=30)) as scraper:

        def scrape():
            scraper.request("GET", "/metrics")
            return scraper.getresponse().read().decode()

        assert "ppaflow_operator_active 1" in scrape()
        (lease,) = stack.kube.list("leases")
        stack.kube.patch("leases", lease["metadata"]["name"], {"spec": {"holderIdentity": "another"}})
        eventually(lambda: "no longer active" in stack.operator.log())
        assert "ppaflow_operator_active" in scrape()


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
