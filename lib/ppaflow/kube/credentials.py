"""Proving who we are, with a token or a certificate that may expire."""

import asyncio
import math
import os
import ssl
import sys
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from subprocess import DEVNULL, PIPE

import orjson

from ppaflow.api.base import Json
from ppaflow.kube.kubeconfig import Cluster, Context, Plugin

REREAD_SECONDS = 60
"""The kubelet replaces a Pod's token, and cert-manager a certificate, well before it expires."""


@dataclass(frozen=True, repr=False)
class Credential:
    headers: list[tuple[str, str]]
    pair: tuple[str | None, str | None]
    tls: ssl.SSLContext
    expiry: float


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


async def obtain(context: Context, previous: Credential | None) -> Credential:
    """Raises OSError or ValueError, with no secret in the message."""
    user = context.user
    if not context.cluster.url.lower().startswith("https://"):
        # As kubectl does. `kubectl proxy` needs no credentials, and anybody on the way could read them.
        return Credential(user.impersonation, (None, None), _tls(context.cluster, None, None), math.inf)
    token = user.token
    if user.token_file and (not token or os.path.exists(user.token_file)):
        token = Path(user.token_file).read_text()
    pair, expiry = (user.certificate, user.key), time.time() + REREAD_SECONDS
    if user.plugin and not (token or user.username or all(pair)):
        status = await _run(user.plugin, context.cluster)
        token, pair = status.get("token"), (status.get("clientCertificateData"), status.get("clientKeyData"))
        until = status.get("expirationTimestamp")
        expiry = datetime.fromisoformat(str(until)).timestamp() if until else math.inf
    headers = user.impersonation
    if token:
        if not token.strip().isprintable():
            raise ValueError("the token holds a control character")
        headers.append(("Authorization", f"Bearer {token.strip()}"))
    elif user.auth_provider:
        headers.append(("Authorization", await _ask_provider(user.auth_provider)))
        expiry = math.inf
    elif user.username:
        headers.append(("Authorization", f"Basic {b64encode(f'{user.username}:{user.password}'.encode()).decode()}"))
    # Connections are pooled by TLS context, so those with a replaced certificate are not used again.
    tls = previous.tls if previous and previous.pair == pair else _tls(context.cluster, *pair)
    return Credential(headers, pair, tls, expiry)


def _tls(cluster: Cluster, certificate: str | None, key: str | None) -> ssl.SSLContext:
    authority = cluster.authority
    tls = ssl.create_default_context(cadata=authority and authority.encode("ascii", "ignore").decode())
    # As in Go. Python 3.13 would refuse older clusters' certificates, which lack key identifiers.
    tls.verify_flags = tls.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    if cluster.insecure_skip_tls_verify:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if certificate:
        with _piped(certificate) as certificate_path, _piped(key or certificate) as key_path:
            try:
                tls.load_cert_chain(certificate_path, key_path, password="")
            except ssl.SSLError:
                raise ValueError("the client certificate and key are no pair of unencrypted PEM") from None
    return tls


@contextmanager
def _piped(text: str) -> Iterator[str]:
    """`ssl` takes keys only by path. A pipe has one, and leaves nothing behind however the process ends."""
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb", buffering=0) as pipe:
            os.set_blocking(writing, False)
            pipe.write(text.encode())
        yield f"/dev/fd/{reading}"


async def _run(plugin: Plugin, cluster: Cluster) -> Json:
    """It shares our standard error, and our terminal if there is one, so that it can prompt."""
    name = f"its credential plugin {plugin.command}"
    is_interactive = plugin.interactive_mode != "Never" and has_terminal()
    if plugin.interactive_mode == "Always" and not is_interactive:
        raise ValueError(f"{name} needs a terminal")
    spec: Json = {"interactive": is_interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _described(cluster)
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    env = os.environ | {each.name: each.value for each in plugin.env}
    env["KUBERNETES_EXEC_INFO"] = orjson.dumps(request).decode()
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command, *plugin.args, env=env, stdin=None if is_interactive else DEVNULL, stdout=PIPE
        )
    except OSError as error:
        raise ValueError(f"{name} cannot be run: {error.strerror}. {plugin.install_hint}".strip(". \n")) from None
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise ValueError(f"{name} ended with status {process.returncode}")
    try:
        status: Json = orjson.loads(output)["status"]
        if isinstance(status.get("token") or status["clientCertificateData"], str):
            return status
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise ValueError(f"{name} printed no token or certificate")


def _described(cluster: Cluster) -> Json:
    shown = {"server", "tls_server_name", "insecure_skip_tls_verify", "proxy_url"}
    described = cluster.model_dump(by_alias=True, exclude_defaults=True, include=shown)
    if authority := cluster.authority:
        described["certificate-authority-data"] = b64encode(authority.encode()).decode()
    for each in cluster.extensions:
        if each.name == "client.authentication.k8s.io/exec":
            described["config"] = each.extension
    return described


async def _ask_provider(provider: Json) -> str:
    """`auth-provider`, which exec plugins have replaced, is left to the client library. It is slow to import."""
    from kubernetes.aio.client.configuration import Configuration
    from kubernetes.aio.config import load_kube_config_from_dict

    # The library would leave this certificate in a temporary file.
    provider.setdefault("config", {}).pop("idp-certificate-authority-data", None)
    config = {
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {}}],
        "users": [{"name": "it", "user": {"auth-provider": provider}}],
    }
    configuration = Configuration()
    try:
        await load_kube_config_from_dict(config, "it", configuration)
        return str(configuration.api_key["BearerToken"])
    except Exception as error:
        cause = f"its auth-provider gave no token: {type(error).__name__}. Any kubectl command renews it"
        raise ValueError(cause) from None
