"""Starting, stopping, and an API server that fails."""

import json
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from ppaflow_sandbox.cluster.control_plane import ControlPlane
from receiver.hook import read_answer, route
from receiver.relay import Relay


def only_line(hook):
    assert hook.start(wait=False).child.wait(60) == 1
    (line,) = map(json.loads, hook.log().splitlines())
    return line["message"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"PPAFLOW_NAMESPACE": "Not_A_Name"}, "PPAFLOW_NAMESPACE"),
        ({"PPAFLOW_RECEIVER_WRITE_TIMEOUT": "16"}, "TIMEOUT: Input should be less than or equal to 15"),
        ({"KUBECONFIG": "nowhere"}, "There is no kubeconfig at nowhere"),
    ],
)
def test_a_bad_setting_is_one_line(new_hook, kube, settings, expected):
    assert expected in only_line(new_hook(kube, **settings))


@pytest.mark.parametrize("which", ["url", "metrics_url"])
def test_a_port_in_use_is_one_line(new_hook, kube, which):
    hook = new_hook(kube)
    port = urlsplit(getattr(hook, which)).port
    with socket.create_server(("127.0.0.1", port)):
        assert only_line(hook) == f"Cannot listen on port {port}: Address already in use."


def test_a_request_in_flight_finishes_before_it_stops(new_hook, kube, eventually):
    hook = new_hook(kube, PPAFLOW_RECEIVER_READ_TIMEOUT="30", PYTHONPROFILEIMPORTTIME="1")
    hook.publish(nightly=route())
    with hook.start().connect(hook.request("1")[:-1]) as connection, hook.connect() as idle:
        hook.wait_in_flight(1)
        hook.child.terminate()
        eventually(lambda: not hook.is_ready())
        assert hook.is_healthy()
        with pytest.raises(ConnectionRefusedError):
            hook.connect()
        connection.sendall(b"}")
        assert read_answer(connection) == (202, "Stored")
        assert idle.recv(1) == b""
    assert hook.child.wait(60) == 0
    assert list(hook.events()) == ["1"]
    imported = {line.rpartition("|")[2].strip() for line in hook.log().splitlines()}
    assert imported & {"uvloop", "kopf", "launchpadlib"} == {"uvloop"}


def test_nothing_is_lost_while_the_cluster_fails(new_hook, eventually):
    with ControlPlane(crds=False, controllers=False) as plane, ExitStack() as connections:
        hook = new_hook(plane.kube, PPAFLOW_RECEIVER_QUEUE="5", PPAFLOW_RECEIVER_WRITE_TIMEOUT="3")
        hook.publish(nightly=route())
        hook.start().wait_until(lambda: "CRD packageuploadevents.ppaflow.dev (v1alpha1) is not installed" in hook.log())
        assert hook.post(delivery_id="1").status == 503
        plane.install_crds()
        hook.wait_for(202, delivery_id="2")

        # With etcd paused the API server takes a write and cannot finish it.
        plane.etcd.pause()
        stuck = [connections.enter_context(hook.connect(hook.request(n))) for n in range(10, 15)]
        hook.wait_in_flight(5)
        assert hook.post(to="anything", secret=None).text.startswith("Overloaded")
        assert {read_answer(connection) for connection in stuck} == {(503, "JournalWriteFailed")}
        plane.etcd.resume()
        for n in range(10, 15):
            landed = eventually(lambda n=n: (status := hook.post(delivery_id=str(n)).status) != 503 and status)
            assert landed in (200, 202)

        plane.apiserver.kill()
        hook.wait_until(lambda: hook.lines("Cannot read the routes"))
        assert hook.is_ready()
        assert hook.post(secret="guess").status == 401
        assert hook.post(delivery_id="20").text.startswith("JournalWriteFailed")
        late = new_hook(plane.kube, name="late").start(wait=False)
        late.wait_until(lambda: late.lines("Cannot read the routes"))
        assert late.post().text.startswith("RoutesNotLoaded")

        plane.apiserver.start()
        hook.wait_for(202, delivery_id="20")
        late.wait_for(200, delivery_id="20")
        assert hook.events().keys() == {"2", "10", "11", "12", "13", "14", "20"}
        hook.publish(nightly=None)
        hook.wait_for(404)


def test_a_write_that_timed_out_yet_succeeded_is_a_duplicate_on_retry(new_hook, kube, tmp_path):
    with Relay(kube, tmp_path) as relay:
        hook = new_hook(kube, KUBECONFIG=str(relay.kubeconfig), PPAFLOW_RECEIVER_WRITE_TIMEOUT="2")
        hook.publish(nightly=route())
        hook.start().wait_for(202, delivery_id="1")

        relay.drops_answers = True
        assert hook.post(delivery_id="2").text.startswith("JournalWriteFailed")
        hook.wait_until(lambda: "2" in hook.events())
        relay.drops_answers = False
        hook.wait_for(200, delivery_id="2")
        assert list(hook.events()) == ["1", "2"]
