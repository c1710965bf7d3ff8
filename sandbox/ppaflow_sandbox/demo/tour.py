"""Plays four deliveries through the real receiver and operator. It checks each outcome before it reports it."""

import sys
from http import HTTPStatus

from ppaflow_sandbox.cluster.access import Cluster
from ppaflow_sandbox.cluster.launch import INTERRUPTED
from ppaflow_sandbox.deliveries import Answer, Event, deliver
from ppaflow_sandbox.demo.screen import heading, kubectl, say
from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.kube import Object
from ppaflow_sandbox.simulator import Simulator
from ppaflow_sandbox.stack import SimulatedSubscription, Stack
from ppaflow_sandbox.subscription import job_stage
from ppaflow_sandbox.waiting import eventually
from ppaflow_sandbox.workspace import Workspace

ARCHIVE = "ppa:acme/nightly"
SCRIPT = 'echo "Smoke-testing $PPAFLOW_PACKAGE $PPAFLOW_VERSION for $PPAFLOW_SERIES from $PPAFLOW_ARCHIVE"'


def play(cluster: Cluster) -> None:
    heading("Starting the Launchpad simulator, the receiver and the operator")
    with Workspace() as workspace:
        stack = Stack(workspace, cluster.create_namespace("demo"), Simulator(workspace).start()).start()
        try:
            nightly = stack.subscribe("nightly", [job_stage("smoke", "Built", SCRIPT)], archive=ARCHIVE)
            say(f"Subscribed to {ARCHIVE}. Its one stage, smoke, runs a Job when a package is built.")
            event, delivery_id = _upload(nightly)
            _repeat(nightly, event, delivery_id)
            _forge(nightly, event)
            _drop(nightly)
            _show_results(nightly, cluster.has_node)
        except TimeoutError as error:
            raise SandboxError(f"{error}\nThe operator's log ends:\n{stack.operator.log_tail()}") from None


def _upload(nightly: SimulatedSubscription) -> tuple[Event, str]:
    heading("1. hello 1.0-1 is uploaded and built")
    for event in nightly.ppa.upload("hello", "1.0-1") + nightly.ppa.build("hello", "1.0-1"):
        answer = nightly.post(event)
        _expect(answer, HTTPStatus.ACCEPTED, f"{event['type']} {event['payload']['status']}")
    say(f"Launchpad confirms it, so the operator started the Job {_started_job(nightly, 'hello')}.")
    return event, answer.delivery_id


def _repeat(nightly: SimulatedSubscription, event: Event, delivery_id: str) -> None:
    heading("2. A delivery is repeated")
    _expect(nightly.post(event, delivery_id), HTTPStatus.OK, "The same delivery, already stored")
    _expect(nightly.post(event), HTTPStatus.ACCEPTED, "The same body under a new delivery ID")
    eventually(
        lambda: all(stored["status"]["phase"] == "Processed" for stored in nightly.events()),
        what="the deliveries to be processed",
    )
    _expect_count(nightly.jobs(), 1, "Jobs")
    say("Both are dealt with, and there is still one Job.")


def _forge(nightly: SimulatedSubscription, event: Event) -> None:
    heading("3. A delivery is forged")
    stored = len(nightly.events())
    _expect(deliver(nightly.url, event, "a guess"), HTTPStatus.UNAUTHORIZED, "Signed with the wrong secret")
    _expect_count(nightly.events(), stored, "stored deliveries")
    say("Nothing was stored.")


def _drop(nightly: SimulatedSubscription) -> None:
    heading("4. world 2.0-1 is uploaded and built, but its deliveries are dropped")
    nightly.ppa.upload("world", "2.0-1")
    nightly.ppa.build("world", "2.0-1")
    nightly.edit(sweepInterval="2s")
    say("The operator also sweeps the PPA, from now on every 2 seconds.")
    say(f"With no delivery, it found the build and started the Job {_started_job(nightly, 'world')}.")


def _show_results(nightly: SimulatedSubscription, pods_run: bool) -> None:
    if pods_run:
        eventually(
            lambda: all(run["status"]["phase"] == "Succeeded" for run in nightly.runs()), what="the Jobs to succeed"
        )
    jobs = nightly.jobs()
    _expect_count(jobs, 2, "Jobs")
    for kind in ("ppasubscriptions", "packageuploadevents", "packagereleases", "stageruns", "jobs"):
        kubectl(nightly.kube, "get", kind)
    if pods_run:
        for job in jobs:
            kubectl(nightly.kube, "logs", f"job/{job['metadata']['name']}")
    else:
        heading("The Jobs were created, but no Pod ran: that takes a node, which needs root.")
    heading("Two uploads, two Jobs. Cleaning up.")


def _started_job(nightly: SimulatedSubscription, package: str) -> str:
    def started() -> str | None:
        name: str = nightly.runs(package=package)[0]["status"]["job"]["name"]
        return None if nightly.kube.get("jobs", name)["spec"]["suspend"] else name

    return eventually(started, what=f"the Job for {package} to start")


def _expect(answer: Answer, status: HTTPStatus, delivery: str) -> None:
    if answer.status != status:
        raise SandboxError(f"{delivery}: the receiver answered {answer.status}, not {status}: {answer.text}")
    say(f"{delivery}: {status.value} {status.phrase}")


def _expect_count(found: list[Object], count: int, what: str) -> None:
    if len(found) != count:
        raise SandboxError(f"Expected {count} {what}, but there are {len(found)}.")


if __name__ == "__main__":
    try:
        if not (inherited := Cluster.inherited()):
            raise SandboxError("Start the tour with `ppaflow sandbox demo`.")
        play(inherited)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except SandboxError as error:
        sys.exit(f"The demo failed: {error}")
