"""A receiver with no operator: the tests write the routes Secret themselves."""

import json
import socket
from http.client import HTTPResponse
from urllib.parse import urlsplit

from ppaflow.api.routes import ROUTES_SECRET, Route, route_key, webhook_path
from ppaflow_sandbox.deliveries import PING, deliver, sign
from ppaflow_sandbox.kube import NotFound
from ppaflow_sandbox.services import Receiver
from ppaflow_sandbox.waiting import eventually

SECRET = "correct-horse-battery"
ARCHIVE = "/~acme/+archive/ubuntu/nightly"
_COMMON = {"action": "status-changed", "archive": ARCHIVE}
_UPLOAD = {**_COMMON, "status": "ACCEPTED", "package_upload": "/ubuntu/noble/+upload/7"}
SOURCE = {
    "type": "archive:source-package-upload:0.1",
    "payload": {**_UPLOAD, "package_name": "hello", "package_version": "1:2.10-3~ppa1"},
}
BINARY = {"type": "archive:binary-package-upload:0.1", "payload": {**_UPLOAD, "source_package_name": "hello"}}
BUILD = {
    "type": "archive:binary-build:0.1",
    "payload": {
        **_COMMON,
        "status": "FULLYBUILT",
        "build": f"{ARCHIVE}/+build/9",
        "source_package_name": "hello",
        "buildlog": None,
    },
}


def changed(event, without=(), **fields):
    payload = {key: value for key, value in event["payload"].items() if key not in without}
    return {"type": event["type"], "payload": payload | fields}


def route(secret=SECRET, **fields):
    return Route(archive="ppa:acme/nightly", secret=secret, **fields).encode()


def read_answer(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response.status, response.read().decode().partition(":")[0]


class Hook(Receiver):
    """`kube` is the test's own client, and `account` the receiver's if it has fewer rights."""

    def __init__(self, workspace, kube, settings, account=None, name="receiver"):
        super().__init__(workspace, account or kube, settings, name)
        self.kube = kube

    def publish(self, **routes):
        """Adds or replaces routes. None removes one."""
        data = {route_key(self.kube.namespace, name): value for name, value in routes.items()}
        try:
            self.kube.patch("secrets", ROUTES_SECRET, {"data": data})
        except NotFound:
            self.kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": ROUTES_SECRET}, "data": data})

    def path(self, to="nightly"):
        return webhook_path(self.kube.namespace, to)

    def post(self, event=PING, secret=SECRET, to="nightly", **options):
        return deliver(self.url + self.path(to), event, secret, **options)

    def wait_for(self, status, **options):
        eventually(lambda: self.post(**options).status == status)

    def wait_in_flight(self, count):
        eventually(lambda: self.metric("ppaflow_deliveries_in_flight") == count)

    def events(self):
        return {event["metadata"]["name"]: event for event in self.kube.list("packageuploadevents")}

    def lines(self, event):
        lines = map(json.loads, self.log().splitlines())
        return [line for line in lines if line["event"] == event]

    def connect(self, send=b""):
        connection = socket.create_connection(("127.0.0.1", urlsplit(self.url).port), timeout=60)
        connection.sendall(send)
        return connection

    def request(self, delivery_id, *headers, body=b'{"ping": true}', length=True, to="nightly"):
        """A signed ping, as bytes."""
        lines = [
            f"POST {self.path(to)} HTTP/1.1",
            "Host: hooks",
            "Content-Type: application/json",
            "X-Launchpad-Event-Type: ping",
            f"X-Launchpad-Delivery: {delivery_id}",
            f"X-Hub-Signature: {sign(body, SECRET)}",
            *([f"Content-Length: {len(body)}"] if length else []),
            *headers,
        ]
        return "\r\n".join([*lines, "", ""]).encode("latin-1") + (body if length else b"")
