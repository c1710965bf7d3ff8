"""Pods go while pings arrive through the ingress, and while Launchpad announces releases that each need a Job."""

import base64
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http import HTTPStatus

import pytest
from urllib3.exceptions import ReadTimeoutError

from ppaflow_sandbox.deliveries import PING, signed
from ppaflow_sandbox.waiting import eventually
from qa.e2e.installation import stage

PINGS_PER_RELEASE = 15
LEASE_SECONDS = 15


class Traffic:
    def __init__(self, ppaflow, name):
        self.ppaflow = ppaflow
        self.subscription = ppaflow.subscribe(name, [stage("once", "Built", "true")], sweepInterval="5s")
        self.ppa = ppaflow.surroundings.simulator.archive(f"ppa:acme/{name}")
        self.url = f"{ppaflow.surroundings.ingress_url}/hooks/release/{name}"
        self.secret = base64.b64decode(ppaflow.team.get("secrets", f"{name}-webhook")["data"]["secret"]).decode()
        self.answers, self.packages = {}, []

    def ping(self):
        body, headers = signed(PING, self.secret)
        delivery = headers["X-Launchpad-Delivery"]
        try:
            self.answers[delivery] = self.ppaflow.https.request("POST", self.url, body=body, headers=headers).status
        except ReadTimeoutError:
            self.answers[delivery] = HTTPStatus.GATEWAY_TIMEOUT

    def flow(self, stop):
        while not stop.wait(0.2):
            if len(self.answers) % PINGS_PER_RELEASE == 0:
                self.packages.append(f"package{len(self.packages)}")
                self.ppa.release(self.packages[-1], "1.0")
            self.ping()

    def check(self):
        acknowledged = {delivery for delivery, status in self.answers.items() if status < 300}
        assert acknowledged and acknowledged <= {event["spec"]["deliveryID"] for event in self.subscription.events()}

        def all_done():
            runs = {run["spec"]["package"]: run["status"]["phase"] for run in self.subscription.runs()}
            assert runs == dict.fromkeys(self.packages, "Succeeded")
            return all(event["status"]["phase"] != "Received" for event in self.subscription.events())

        eventually(all_done, 120)
        jobs = {job["metadata"]["uid"] for job in self.subscription.jobs()}
        pods = [pod["metadata"]["ownerReferences"][0]["uid"] for pod in self.ppaflow.team.list("pods")]
        assert len(self.subscription.runs()) == len(jobs) == sum(uid in jobs for uid in pods) == len(self.packages)


@pytest.fixture
def steady_traffic(ppaflow, report):
    @contextmanager
    def during(name):
        traffic, stop = Traffic(ppaflow, name), threading.Event()
        with ThreadPoolExecutor() as threads:
            flowing = threads.submit(traffic.flow, stop)
            try:
                eventually(traffic.subscription.jobs)
                yield
                ppaflow.wait_until_settled()
            finally:
                stop.set()
            flowing.result()
        traffic.check()
        refused = sum(status >= 300 for status in traffic.answers.values())
        report(f"{name}: {refused} of {len(traffic.answers)} pings refused, {len(traffic.packages)} stages run once")

    return during


def seconds_to_take_over(ppaflow, remove):
    pod, holder = ppaflow.active_operator(), ppaflow.lease_holder()
    start = time.monotonic()
    remove(pod)
    eventually(lambda: ppaflow.lease_holder() not in (holder, None, ""))
    return time.monotonic() - start


def test_a_rolling_upgrade_loses_nothing_and_repeats_nothing(ppaflow, steady_traffic):
    before = {pod["metadata"]["name"] for pod in ppaflow.kube.list("pods")}
    with steady_traffic("rolling-upgrade"):
        ppaflow.upgrade("logLevel=debug")
    assert not before & {pod["metadata"]["name"] for pod in ppaflow.kube.list("pods")}


def test_losing_pods_loses_nothing_and_repeats_nothing(ppaflow, steady_traffic, report):
    with steady_traffic("lost-pods"):
        ppaflow.kill(ppaflow.pods("receiver")[0])
        clean = seconds_to_take_over(ppaflow, lambda pod: ppaflow.kube.delete("pods", pod["metadata"]["name"]))
        ppaflow.wait_until_settled()
        # Frozen, as on a lost node. Killed at once, it would restart and take its own Lease back.
        lost = ppaflow.active_operator()
        silent = seconds_to_take_over(ppaflow, lambda pod: ppaflow.kill(pod, "SIGSTOP"))
        ppaflow.kill(lost)
    assert clean < LEASE_SECONDS, "a clean stop must release the Lease, not let it expire"
    report(f"Takeover: {clean:.1f} s after a clean stop, {silent:.1f} s after the active operator fell silent")

    def restarts():
        return sorted(pod["status"]["containerStatuses"][0]["restartCount"] for pod in ppaflow.kube.list("pods"))

    eventually(lambda: restarts() == [0, 0, 1, 1])
    ppaflow.wait_until_settled()


def test_a_new_operator_still_knows_of_the_failed_run(ppaflow, simulator):
    subscription = ppaflow.subscribe("remembered", [stage("doomed", "Built", "exit 1")])
    simulator.archive("ppa:acme/remembered").release("hello", "1.0")
    eventually(lambda: subscription.runs()[0]["status"]["phase"] == "Failed")
    ppaflow.kube.delete("pods", ppaflow.active_operator()["metadata"]["name"])
    ppaflow.wait_until_settled()
    active = ppaflow.active_operator()
    eventually(lambda: ppaflow.metric(active, "ppaflow_runs", subscription="remembered", phase="Failed") == 1)


def test_an_operator_that_lacks_a_right_exits_and_names_it(ppaflow, cluster):
    name = "ppaflow-in-ppaflow-operator"
    rules = cluster.kube.get("clusterroles", name)["rules"]
    cluster.kube.patch("clusterroles", name, {"rules": [rule for rule in rules if rule["resources"] != ["jobs"]]})
    ppaflow.kube.kubectl("rollout", "restart", "deployment/ppaflow-operator")

    def last_words():
        states = [pod["status"]["containerStatuses"][0]["lastState"] for pod in ppaflow.pods("operator")]
        return "".join(state.get("terminated", {}).get("message", "") for state in states)

    try:
        eventually(lambda: "MissingRights" in last_words() and "jobs" in last_words())
    finally:
        cluster.kube.patch("clusterroles", name, {"rules": rules})
