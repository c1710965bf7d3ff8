"""A TCP relay in front of the sandbox's API server that can lose its answers."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, host, port):
        super().__init__((host, 0), None)
        self.target = (host, port)
        self.port = self.server_address[1]
        self.drops_answers = False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        with socket.create_connection(self.target) as server, suppress(ConnectionError):
            while data := (sender := select.select([client, server], [], [])[0][0]).recv(65536):
                if sender is client:
                    server.sendall(data)
                elif not self.drops_answers:
                    client.sendall(data)
