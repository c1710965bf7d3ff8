import asyncio
import base64
import json
import os
import pty
import subprocess

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from kube.parts import Certificate, encoded, plugin
from ppaflow.base.errors import Stall
from ppaflow.kube import PODS, Kube, Refused, Unreachable, credentials, kubeconfig
from ppaflow_sandbox.services import PPAFLOW

PAST, FUTURE = "2000-01-01T00:00:00Z", "2999-01-01T00:00:00Z"


async def ask(times=1):
    async with Kube.connect() as client:
        for _ in range(times):
            await client.list(PODS, "a")


def issued(server, name, **more):
    client = Certificate(name, server.authority)
    return {"clientCertificateData": client.pem, "clientKeyData": client.key, **more}


@pytest.mark.parametrize("source", ["kubeconfig", "plugin"])
def test_a_command_leaves_nothing_in_the_temporary_folder(server, use, tmp_path, source):
    status = issued(server, "ada")
    inline = {"client-certificate-data": status["clientCertificateData"], "client-key-data": status["clientKeyData"]}
    use(server.cluster, plugin(tmp_path, status) if source == "plugin" else {k: encoded(v) for k, v in inline.items()})
    (folder := tmp_path / "tmp").mkdir()
    os.utime(folder, (0, 0))
    subprocess.run([PPAFLOW, "status"], env=os.environ | {"TMPDIR": str(folder)}, capture_output=True)
    assert set(server.callers) == {"ada"}
    # No file was there even for a moment, so no way of ending can leave one.
    assert folder.stat().st_mtime == 0


async def test_an_older_clusters_authority_is_trusted_and_no_other(server, use):
    use(server.cluster, {"token": "t"})
    await ask()
    stranger = server.cluster | {"certificate-authority-data": encoded(Certificate("stranger").pem)}
    use(stranger, {"token": "t"})
    with pytest.raises(Unreachable, match="certificate verify failed"):
        await ask()
    use({"server": server.cluster["server"], "insecure-skip-tls-verify": True}, {"username": "a", "password": "b"})
    await ask()
    assert server.callers == ["Bearer t", "Basic YTpi"]


def test_a_plugin_prompts_on_the_terminal(server, use, tmp_path):
    prompt = 'echo "Your code:" >&2; read code; echo "{\\"status\\": {\\"token\\": \\"$code\\"}}" > answers'
    use(server.cluster, plugin(tmp_path, first=prompt, interactiveMode="Always", provideClusterInfo=True))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"1234\n")
    done = subprocess.run([PPAFLOW, "status"], stdin=terminal, capture_output=True, text=True)
    os.close(keyboard), os.close(terminal)
    assert "Your code:" in done.stderr and set(server.callers) == {"Bearer 1234"}
    assert json.loads((tmp_path / "calls").read_text())["spec"] == {"interactive": True, "cluster": server.cluster}


async def test_a_plugins_token_is_renewed_once_it_has_expired_or_is_refused(server, use, tmp_path):
    tokens = [{"token": "a", "expirationTimestamp": PAST}, {"token": "b", "expirationTimestamp": FUTURE}]
    use(server.cluster, plugin(tmp_path, *tokens, {"token": "c"}))
    async with Kube.connect() as client:
        await asyncio.gather(*(client.list(PODS, "a") for _ in range(3)))
        server.answers = [(401, {})]
        await client.list(PODS, "a")
        assert server.callers == [*["Bearer b"] * 4, "Bearer c"]
        server.answers = [(401, {})] * 2
        with pytest.raises(Refused):
            await client.list(PODS, "a")
    assert len((tmp_path / "calls").read_text().splitlines()) == 4


async def test_a_renewed_certificate_gets_a_new_connection(server, use, tmp_path):
    use(server.cluster, plugin(tmp_path, issued(server, "old"), issued(server, "new")))
    server.answers = [(401, {})]
    await ask()
    assert server.callers == ["old", "new"]


async def test_a_renewal_that_fails_can_be_tried_again(server, use, tmp_path):
    use(server.cluster, plugin(tmp_path, {"token": "a", "expirationTimestamp": PAST}, {}, {"token": "b"}))
    async with Kube.connect() as client:
        with pytest.raises(Unreachable, match="printed no token"):
            await client.list(PODS, "a")
        await client.list(PODS, "a")
    assert server.callers == ["Bearer b"]


async def test_a_pod_follows_its_accounts_token(server, tmp_path, monkeypatch):
    monkeypatch.setattr(kubeconfig, "POD_ACCOUNT", tmp_path)
    monkeypatch.setattr(credentials, "REREAD_SECONDS", 0)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.server_port))
    (tmp_path / "ca.crt").write_text(server.authority.pem)
    (tmp_path / "token").write_text("a\n")
    (tmp_path / "namespace").write_text("team")
    async with Kube.connect() as client:
        await client.list(PODS, "a")
        (tmp_path / "token").write_text("b")
        await client.list(PODS, "a")
    assert (client.default_namespace, server.callers) == ("team", ["Bearer a", "Bearer b"])


async def test_a_token_stands_in_for_its_missing_file(server, use):
    use(server.cluster, {"token": "inline", "tokenFile": "absent"})
    await ask()
    assert server.callers == ["Bearer inline"]


async def test_no_token_is_sent_without_tls(use):
    async def echo(request):
        return web.json_response(dict(request.headers))

    async with RawTestServer(echo) as plain:
        use({"server": str(plain.make_url(""))}, {"token": "sesame", "as": "ada"})
        async with Kube.connect() as client:
            sent = await client.request("GET", "/")
    assert (sent.get("Authorization"), sent["Impersonate-User"]) == (None, "ada")


async def test_an_auth_providers_token_is_used(server, use):
    token = f"a.{base64.b64encode(b'{}').decode().rstrip('=')}.c"
    use(server.cluster, {"auth-provider": {"name": "oidc", "config": {"id-token": token}}})
    await ask()
    assert server.callers == [f"Bearer {token}"]


async def test_files_merge_as_in_kubectl(server, use, tmp_path, monkeypatch):
    use(server.cluster, {"token": "second"})
    (home := tmp_path / "first").mkdir()
    (home / "token").write_text("first")
    (home / "empty").touch()
    mine = {"name": "mine", "context": {"cluster": "it", "user": "it", "namespace": "team"}}
    users = [{"name": "it", "user": {"tokenFile": "token"}}]
    (home / "config").write_text(json.dumps({"current-context": "mine", "contexts": [mine], "users": users}))
    monkeypatch.setenv("KUBECONFIG", f"{home}/empty:{home}/absent:{home}/config:{tmp_path}/config")
    async with Kube.connect() as client:
        await client.list(PODS, "a")
    assert (client.default_namespace, server.callers) == ("team", ["Bearer first"])


@pytest.mark.parametrize(
    ("changes", "user", "cause"),
    [
        ({}, {"as-groups": ["a"]}, "need `as`"),
        ({}, {"as": "a\nb"}, "as: "),
        ({}, {"token": ["sesame"]}, "token: "),
        ({}, {"token": "sesame\nx"}, "control character"),
        ({}, {"tokenFile": "absent"}, "No such file"),
        ({}, {"client-certificate-data": encoded("sesame")}, "no pair"),
        ({}, {"exec": {"apiVersion": "v1", "command": "./absent", "installHint": "Get it."}}, "cannot be run.*Get it"),
        ({}, {"exec": {"apiVersion": "v1", "command": "false"}}, "status 1"),
        ({}, {"exec": {"apiVersion": "v1", "command": "echo", "args": ["sesame"]}}, "printed no token"),
        ({}, {"exec": {"apiVersion": "v1", "command": "true", "interactiveMode": "Always"}}, "needs a terminal"),
        ({"proxy-url": "socks5://me:sesame@127.0.0.1"}, {}, "proxy-url: "),
        ({"server": "https://127.0.0.1:PORT"}, {}, "server is no URL"),
        ({"certificate-authority-data": "сертификат"}, {}, "not PEM in base64"),
        ({"certificate-authority-data": "DATA+OMITTED"}, {}, "not PEM in base64"),
        ({"server": None}, {}, "server: "),
    ],
)
async def test_a_mistake_is_named_and_no_secret_is(server, use, changes, user, cause):
    use(server.cluster | changes, user)
    with pytest.raises(Stall, match=cause) as stall:
        await ask()
    assert "sesame" not in stall.value.message and not server.callers


@pytest.mark.parametrize("text", [b"token: [sesame", b"sesame", b"users: sesame", b"\xff\x00sesame", b""])
async def test_a_broken_file_is_not_quoted(tmp_path, monkeypatch, text):
    (tmp_path / "config").write_bytes(text)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    with pytest.raises(Stall, match="Cannot use the kubeconfig") as stall:
        await ask()
    assert "sesame" not in stall.value.message


async def test_a_broken_line_is_named(tmp_path, monkeypatch):
    (tmp_path / "config").write_text("users:\n\t- name: a\n")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    with pytest.raises(Stall, match="line 2 is not YAML"):
        await ask()
