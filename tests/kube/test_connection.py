import json
import time
from urllib.parse import urlsplit

import pytest

from harness.records import checked, only, started_jobs
from kube.parts import Proxy, encoded, like, plugin, write_kubeconfig
from ppaflow.kube import JOBS, PODS, Kube, Refused, Unreachable
from ppaflow_cli.cluster.access import SELF_REVIEWS
from ppaflow_sandbox.subscription import job_stage

pytestmark = pytest.mark.usefixtures("no_proxies")
# Only the test's proxy knows this name.


@pytest.mark.parametrize("status", [429, 503])
async def test_retry_after_is_waited_out(server, use, status):
    use(server.cluster, {})
    server.answers = [(status, {"Retry-After": "1"})]
    async with Kube.connect() as client:
        began = time.monotonic()
        assert await client.list(PODS, "a") == []
    assert time.monotonic() - began >= 1


@pytest.mark.parametrize("answer", [(429, {"Retry-After": "3600"}), (429, {}), (504, {"Retry-After": "1"})], ids=str)
async def test_other_requests_are_not_repeated(server, use, answer):
    use(server.cluster, {})
    server.answers = [answer]
    async with Kube.connect(timeout=3) as client:
        with pytest.raises(Unreachable, match=f"answered {answer[0]}"):
            await client.list(PODS, "a")
    assert len(server.callers) == 1


@pytest.mark.parametrize(("no_proxy", "is_proxied"), [("10.96.0.0/12", False), ("10.0.0.0/12", True)])
async def test_a_range_in_no_proxy_covers_the_api_server(use, monkeypatch, no_proxy, is_proxied):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.invalid")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    use({"server": "https://10.96.0.1"}, {})
    # No request is made.
    async with Kube.connect() as client:
        assert bool(client.client.proxy) is is_proxied


async def test_proxy_url_wins_over_the_environment(server, use, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    with Proxy(server.cluster["server"]) as proxy:
        use(server.cluster | {"proxy-url": proxy.url}, {"token": "hush"})
        async with Kube.connect() as client:
            await client.list(PODS, "a")
        assert encoded("me:sesame") in only(proxy.requests) and "hush" not in only(proxy.requests)
        proxy.refuses = True
        async with Kube.connect() as client:
            with pytest.raises(Unreachable, match="The proxy answered 407"):
                await client.list(PODS, "a")


async def test_we_act_as_the_user_that_kubectl_acts_as(kube, use, tmp_path):
    cluster, user = like(kube)
    extra = {"example.com/scope%": ["a", "b"]}
    use(cluster, user | {"as": "ada", "as-uid": "7", "as-groups": ["dev", "ops"], "as-user-extra": extra})
    kubectl = json.loads(kube.kubectl("auth", "whoami", "--output=json", f"--kubeconfig={tmp_path}/config"))
    async with Kube.connect() as client:
        ours = (await client.create(SELF_REVIEWS, None, {}))["status"]["userInfo"]
        with pytest.raises(Refused, match='User "ada" cannot list'):
            await client.list(PODS, kube.namespace)
        async with client.client.session_for(await client.client.credential()) as session:
            body = {"apiVersion": SELF_REVIEWS.api_version, "kind": SELF_REVIEWS.kind}
            answer = await session.post(client.client.server + SELF_REVIEWS.path(None), json=body)
            watches = (await answer.json())["status"]["userInfo"]
    assert ours == watches == kubectl["status"]["userInfo"]
    assert (ours["uid"], ours["groups"][:2], ours["extra"]) == ("7", ["dev", "ops"], extra)


async def test_a_dry_run_returns_pod_securitys_warning(kube):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "a"}]}
    job = {"metadata": {"name": "a"}, "spec": {"template": {"spec": pod}}}
    async with Kube.connect() as client:
        assert await client.rehearse(JOBS, kube.namespace, job) == []
        kube.kubectl("label", "namespace", kube.namespace, "pod-security.kubernetes.io/enforce=restricted")
        while not (warnings := await client.rehearse(JOBS, kube.namespace, job)):
            pass
    assert only(warnings).startswith('would violate PodSecurity "restricted:latest"') and "seccomp" in warnings[0]
    assert kube.list("jobs") == []


def test_the_operator_and_its_watches_take_the_proxy_and_a_plugin(new_stack, tmp_path):
    stack = new_stack(start=False)
    cluster, user = like(stack.kube)
    # The plugin's first token is one that the API server refuses.
    renewing = plugin(tmp_path, {"token": "revoked"}, user)
    with Proxy(cluster["server"]) as proxy:
        behind = {"server": "https://cluster.invalid", "tls-server-name": urlsplit(cluster["server"]).hostname}
        config = write_kubeconfig(tmp_path / "config", cluster | behind, renewing)
        stack.operator.env = {**stack.operator.env, "KUBECONFIG": config, "HTTPS_PROXY": proxy.url}
        sub = stack.start().subscribe("proxied", [job_stage("note", "SourceAccepted")])
        checked(sub, sub.ppa.upload("hello", "1"))
        assert len(started_jobs(sub)) == 1
        stack.operator.stop()
    assert all(request.startswith("CONNECT cluster.invalid:443 ") for request in proxy.requests)
    assert "sesame" not in stack.operator.log()
