"""Ways in which a cluster refuses what is written to one namespace."""

import json
import socket
import ssl
import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ppaflow_sandbox.commands import run
from ppaflow_sandbox.kube import KubeError
from ppaflow_sandbox.waiting import eventually


def _rule(group, plural, *operations):
    return {"apiGroups": [group], "apiVersions": ["*"], "resources": [plural], "operations": list(operations)}


def _own_namespace(kube):
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": kube.namespace}}}


@contextmanager
def _installed(kube, kind, **fields):
    metadata = {"name": kube.namespace}
    kube.create({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, **fields})
    try:
        yield
    finally:
        kube.delete(kind, kube.namespace)


def _webhook(kube, rule, **client):
    hook = {"name": "policy.example.org", "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    hook |= {"rules": [rule], "clientConfig": client, **_own_namespace(kube)}
    return _installed(kube, "ValidatingWebhookConfiguration", webhooks=[hook])


def wait_refused(kube, body):
    """Admission takes a moment to learn of a change."""

    def is_refused():
        try:
            kube.create(body, dry_run=True)
        except KubeError as error:
            return error.status in (403, 409, 422, 500)

    eventually(is_refused, what="a refusal")


def _run(package):
    spec = {"subscription": "probe", "stage": "probe", "package": package}
    return {"apiVersion": "ppaflow.dev/v1alpha1", "kind": "StageRun", "metadata": {"name": "probe"}, "spec": spec}


@contextmanager
def refusing_runs(kube, package, message):
    check = {"expression": f"object.spec['package'] != '{package}'", "message": message}
    policy = {"matchConstraints": {"resourceRules": [_rule("ppaflow.dev", "stageruns", "CREATE")]}}
    binding = {"policyName": kube.namespace, "validationActions": ["Deny"], "matchResources": _own_namespace(kube)}
    with (
        _installed(kube, "ValidatingAdmissionPolicy", spec=policy | {"validations": [check]}),
        _installed(kube, "ValidatingAdmissionPolicyBinding", spec=binding),
    ):
        wait_refused(kube, _run(package))
        yield


@contextmanager
def job_webhook_down(kube):
    """Its port refuses connections."""
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "probe"}, "spec": {"template": {"spec": pod}}}
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        url = f"https://127.0.0.1:{port.getsockname()[1]}/"
        with _webhook(kube, _rule("batch", "jobs", "CREATE"), url=url):
            wait_refused(kube, job)
            yield


@contextmanager
def conflicting_runs(kube, package, directory):
    """Each write of that package's runs is told that it lost a race. Gives the list of those writes."""
    lost = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            response = {"uid": request["uid"], "allowed": True}
            if request["object"]["spec"].get("package") == package:
                lost.append(request["operation"])
                response |= {"allowed": False, "status": {"code": 409, "reason": "Conflict", "message": "Try again."}}
            body = json.dumps(review | {"response": response}).encode()
            head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
            self.wfile.write(head.encode() + body)

    key, certificate = directory / "webhook.key", directory / "webhook.crt"
    subject = ["-subj", "/CN=webhook", "-addext", "subjectAltName=IP:127.0.0.1"]
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, "-keyout", key, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        url, authority = f"https://127.0.0.1:{server.server_port}/", b64encode(certificate.read_bytes()).decode()
        rule = _rule("ppaflow.dev", "stageruns", "CREATE", "UPDATE")
        try:
            with _webhook(kube, rule, url=url, caBundle=authority):
                wait_refused(kube, _run(package))
                lost.clear()
                yield lost
        finally:
            server.shutdown()
