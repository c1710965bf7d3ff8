"""What stands around an API server: certificates, a kubeconfig, a credential plugin and a proxy."""

import base64
import ipaddress
import json
import select
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


class Certificate:
    """With no key identifiers and no key usage, as older clusters have them."""

    def __init__(self, name, issuer=None):
        self.secret = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name.from_rfc4514_string(f"CN={name}")
        signer, now, day = issuer or self, datetime.now(UTC), timedelta(days=1)
        names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
        built = x509.CertificateBuilder(signer.name, self.name, self.secret.public_key(), 1, now - day, now + day)
        built = built.add_extension(names if issuer else x509.BasicConstraints(True, None), critical=False)
        self.pem = built.sign(signer.secret, hashes.SHA256()).public_bytes(Encoding.PEM).decode()
        self.key = self.secret.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def write_kubeconfig(path, cluster, user):
    config = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
    }
    path.write_text(yaml.safe_dump(config))
    return str(path)


def like(kube):
    """The cluster and the user of a sandbox's kubeconfig."""
    config = yaml.safe_load(kube.kubeconfig.read_text())
    return config["clusters"][0]["cluster"], config["users"][0]["user"]


def plugin(directory, *statuses, first="", **options):
    """Gives one status each time, and the last for ever. `first` is shell code."""
    (directory / "answers").write_text("".join(json.dumps({"status": each}) + "\n" for each in statuses))
    script = directory / "plugin"
    answer = 'echo "$KUBERNETES_EXEC_INFO" >> calls; head -n "$(wc -l < calls)" answers | tail -n 1'
    script.write_text(f'#!/bin/sh\ncd "{directory}"\n{first}\n{answer}\n')
    script.chmod(0o700)
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "env": None, **options}}


class _Serving:
    daemon_threads = True

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Server(_Serving, ThreadingHTTPServer):
    """Notes who calls. It answers as `answers` lists, then with an empty list."""

    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.authority, self.callers, self.answers = Certificate("authority"), [], []
        own = Certificate("server", self.authority)
        (directory / "server.pem").write_text(own.pem + own.key)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(directory / "server.pem")
        tls.load_verify_locations(cadata=self.authority.pem)
        tls.verify_mode = ssl.CERT_OPTIONAL
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        url = f"https://127.0.0.1:{self.server_port}"
        self.cluster = {"server": url, "certificate-authority-data": encoded(self.authority.pem)}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        peer = self.connection.getpeercert()
        self.server.callers.append(peer["subject"][0][0][1] if peer else self.headers["Authorization"])
        status, headers = self.server.answers.pop(0) if self.server.answers else (200, {})
        body = b'{"items": [], "metadata": {}}'
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Proxy(_Serving, socketserver.ThreadingTCPServer):
    """Tunnels to `server` alone, whatever is asked for, and notes the requests."""

    request_queue_size = 128

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.requests, self.refuses = urlsplit(server), [], False
        self.url = f"http://me:sesame@127.0.0.1:{self.server_address[1]}"

    def finish_request(self, client, _):
        self.requests.append(client.recv(65536).decode())
        if self.refuses:
            return client.sendall(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
        with socket.create_connection((self.target.hostname, self.target.port)) as server, suppress(ConnectionError):
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while data := (sender := select.select([client, server], [], [])[0][0]).recv(65536):
                (server if sender is client else client).sendall(data)
        return None
