"""A TCP relay in front of the sandbox's API server that can lose its answers, or hold them back."""

import select
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, kube, directory):
        server = urlsplit(kube.server)
        super().__init__((server.hostname, 0), None)
        self.target = (server.hostname, server.port)
        self.kubeconfig = directory / "kubeconfig"
        address = f"https://{server.hostname}:{self.server_address[1]}"
        self.kubeconfig.write_text(kube.kubeconfig.read_text().replace(kube.server, address))
        self.drops_answers = False
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        with socket.create_connection(self.target) as server, suppress(ConnectionError):
            while data := (sender := select.select([client, server], [], [])[0][0]).recv(65536):
                if sender is client:
                    server.sendall(data)
                elif self.answering.wait() and not self.drops_answers:
                    client.sendall(data)
