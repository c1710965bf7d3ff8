"""A stand-in for two calls of GitHub's REST API, which refuses what GitHub is known to refuse."""

import json
import re
from http.server import BaseHTTPRequestHandler

from harness.listener import Listener, Message


class GitHub(Listener):
    def __init__(self, token):
        super().__init__()
        self.api, self.token = self.url.rpartition("/")[0], token
        self.RequestHandlerClass = _Handler

    def status_for(self, path, headers, body):
        if not headers["User-Agent"]:
            return 403
        if headers["Authorization"] != f"Bearer {self.token}":
            return 401
        if re.fullmatch("/repos/[^/]+/[^/]+/dispatches", path):
            return 204 if _is_dispatch(body) else 422
        if found := re.fullmatch("/repos/[^/]+/[^/]+/statuses/(.+)", path):
            return 201 if re.fullmatch("[0-9a-f]{40}", found[1]) and _is_status(body) else 422
        return 404


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = Message(self.path, self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.messages.append(message)
        self.send_response_only(self.server.status_for(*message))
        self.end_headers()


def _is_dispatch(body):
    payload = body.get("client_payload", {})
    is_small = len(payload) <= 10 and len(json.dumps(payload)) < 64_000
    return body.keys() <= {"event_type", "client_payload"} and 0 < len(body.get("event_type", "")) <= 100 and is_small


def _is_status(body):
    return (
        body.keys() <= {"state", "target_url", "description", "context"}
        and body.get("state") in ("error", "failure", "pending", "success")
        and len(body.get("description", "")) <= 140
    )
