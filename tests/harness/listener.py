"""A web server that stands in for a chat service, and keeps what it is sent."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from ppaflow_sandbox.waiting import eventually

ANSWER_BODY = b"words-from-the-listener"


class Message(NamedTuple):
    path: str
    headers: object
    body: dict


class Listener(ThreadingHTTPServer):
    """Answers with each of `answers` in turn, then with `status`. An answer is a status, or a status and headers."""

    def __init__(self, host="127.0.0.1"):
        super().__init__((host, 0), _Handler)
        self.url = f"http://{host}:{self.server_port}/secret-path"
        self.messages, self.answers, self.status = [], [], 200
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def received(self, count):
        """Waits for that many messages, and insists that there are no more."""
        eventually(lambda: len(self.messages) >= count, what=f"{count} messages")
        assert len(self.messages) == count, [message.body for message in self.messages]
        return list(self.messages)

    def texts(self, count):
        return [message.body["text"] for message in self.received(count)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.messages.append(Message(self.path, self.headers, body))
        self.server.answering.wait()
        answer = self.server.answers.pop(0) if self.server.answers else self.server.status
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(ANSWER_BODY)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(ANSWER_BODY)

    def log_message(self, *_):
        pass
