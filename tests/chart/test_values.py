import json
import re
import tomllib

import pytest
import yaml

from chart.programs import CHART, ROOT, helm, render
from ppaflow_sandbox.errors import SandboxError

INGRESS = {"enabled": True, "host": "hooks.example.com"}
ROUTE = {**INGRESS, "parentRefs": [{"name": "public", "sectionName": "https"}]}


def container(found, component):
    return found["Deployment", f"ppaflow-{component}"]["spec"]["template"]["spec"]["containers"][0]


def settings(found):
    return {each["name"]: each["value"] for each in container(found, "operator")["env"]}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"watchNamespace": ["a"]}, "watchNamespace"),
        ({"watchNamespaces": "a,b"}, "watchNamespaces.*array"),
        ({"watchNamespaces": ["team-*"]}, "watchNamespaces/0"),
        ({"image": {"repository": "example.com/ppaflow:1"}}, "image/repository"),
        ({"notifyAllow": ["10.0.0.300/8"]}, "notifyAllow/0"),
        ({"notifyProxy": "proxy.example.com"}, "notifyProxy"),
        ({"notifyProxy": "http://a:b@proxy.example.com"}, "from a Secret"),
        ({"proxy": {"url": "http://a:b@proxy.example.com"}}, "from a Secret"),
        ({"proxy": {"noProxy": ["example.com"]}}, "without proxy.url"),
        ({"caBundle": {"configMap": "a", "secret": "b"}}, "not both"),
        ({"ubuntuURL": "mirror.example.com"}, "ubuntuURL"),
        ({"ubuntuURL": "http://a:b@mirror.example.com"}, "from a Secret"),
        ({"publicURL": "hooks.example.com"}, "publicURL"),
        ({"receiver": {"replicas": "two"}}, "receiver/replicas"),
        ({"launchpad": {"url": "https://api.example.com/"}}, "set both launchpad.url and launchpad.aptURL"),
        ({"ingress": {"enabled": True}}, "needs ingress.host"),
        ({"ingress": {**INGRESS, "host": "https://hooks.example.com"}}, "ingress/host"),
        ({"ingress": {"sourceAllowlist": {"cidrs": ["192.0.2.0/24"]}}}, "would filter nothing"),
        ({"httpRoute": INGRESS}, "httpRoute.parentRefs"),
        ({"networkPolicy": {"metricsFrom": [{"podSelector": {}}]}}, "would limit nothing"),
        ({"monitoring": {"prometheusRule": {"enabled": True, "disabled": ["Typo"]}}}, "Typo, which is no alert"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_wrong_value_is_refused_by_name(values, message):
    with pytest.raises(SandboxError, match=message):
        render(**values)


def test_the_chart_passes_lint():
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART)


def test_the_default_image_has_the_version_of_the_program():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert container(render(), "receiver")["image"] == f"localhost/ppaflow:{version}"


def test_values_reach_the_operator():
    digest = "sha256:" + "0" * 64
    found = render(
        "ci",
        image={"repository": "example.com:5000/ppaflow", "tag": "1", "digest": digest},
        watchNamespaces=["b", "a"],
        notifyAllow=["127.0.0.1/32", "::1/128", "*.chat.svc"],
        ingress=INGRESS,
        ubuntuURL="http://mirror.example.com/ubuntu",
        operator={"env": [{"name": "HTTPS_PROXY", "value": "http://proxy.example.com"}]},
    )
    assert container(found, "operator")["image"] == f"example.com:5000/ppaflow@{digest}"
    assert settings(found) == {
        "PPAFLOW_NAMESPACE": "ci",
        "PPAFLOW_LOG_LEVEL": "info",
        "PPAFLOW_WATCH_NAMESPACES": "a,b",
        "PPAFLOW_NOTIFY_ALLOW": "127.0.0.1/32,::1/128,*.chat.svc",
        "PPAFLOW_PUBLIC_URL": "https://hooks.example.com",
        "PPAFLOW_UBUNTU_URL": "http://mirror.example.com/ubuntu",
        "PPAFLOW_CACHE_DIR": "/var/cache/ppaflow/indexes",
        "PPAFLOW_LAUNCHPAD_CONCURRENCY": "6",
        "PPAFLOW_LAUNCHPAD_BUDGET": "2.5",
        "HTTPS_PROXY": "http://proxy.example.com",
    }


def test_proxies_are_the_operators_alone_and_spare_the_api_server():
    proxy = {"url": "http://a.example.com:3128", "noProxy": ["10.0.0.0/8"]}
    found = render(proxy=proxy, notifyProxy="http://b.example.com", caBundle={"secret": "ca"})
    assert {name: value for name, value in settings(found).items() if "PROXY" in name} == {
        "HTTP_PROXY": proxy["url"],
        "HTTPS_PROXY": proxy["url"],
        "NO_PROXY": "$(KUBERNETES_SERVICE_HOST),10.0.0.0/8",
        "PPAFLOW_NOTIFY_PROXY": "http://b.example.com",
    }
    assert found["Deployment", "ppaflow-receiver"] == render()["Deployment", "ppaflow-receiver"]


@pytest.mark.parametrize(("kind", "field"), [("configMap", "name"), ("secret", "secretName")])
def test_the_ca_bundle_is_where_ssl_cert_file_points(kind, field):
    found = render(caBundle={kind: "trust", "key": "all.pem"})
    volume = found["Deployment", "ppaflow-operator"]["spec"]["template"]["spec"]["volumes"][-1]
    (mount,) = (each for each in container(found, "operator")["volumeMounts"] if each["name"] == volume["name"])
    (item,) = volume[kind]["items"]
    assert (volume[kind][field], item["key"]) == ("trust", "all.pem")
    assert settings(found)["SSL_CERT_FILE"] == f"{mount['mountPath']}/{item['path']}"


def test_only_hooks_are_exposed():
    allowlist = {"cidrs": ["192.0.2.0/24", "198.51.100.7/32"], "annotation": "example.com/allow"}
    found = render(ingress={**INGRESS, "sourceAllowlist": allowlist}, httpRoute=ROUTE)
    ingress = found["Ingress", "ppaflow-receiver"]
    assert [path["path"] for rule in ingress["spec"]["rules"] for path in rule["http"]["paths"]] == ["/hooks/"]
    assert ingress["spec"]["tls"] == [{"hosts": ["hooks.example.com"], "secretName": "ppaflow-tls"}]
    assert ingress["metadata"]["annotations"] == {"example.com/allow": "192.0.2.0/24,198.51.100.7/32"}
    (rule,) = found["HTTPRoute", "ppaflow-receiver"]["spec"]["rules"]
    assert rule["matches"] == [{"path": {"type": "PathPrefix", "value": "/hooks/"}}]
    assert rule["backendRefs"] == [
        {"name": "ppaflow-receiver", "port": 80, "group": "", "kind": "Service", "weight": 1}
    ]


def test_a_route_states_what_the_gateway_api_would_default():
    found = render(httpRoute={**INGRESS, "parentRefs": [{"name": "a"}, {"name": "b", "group": "", "kind": "Service"}]})
    assert found["HTTPRoute", "ppaflow-receiver"]["spec"]["parentRefs"] == [
        {"name": "a", "group": "gateway.networking.k8s.io", "kind": "Gateway"},
        {"name": "b", "group": "", "kind": "Service"},
    ]


def test_network_policies_open_each_port_to_its_own_peers():
    ingress, prometheus = ([{"namespaceSelector": {"matchLabels": {"is": name}}}] for name in ("ingress", "prometheus"))
    egress = [{"ports": [{"port": 53, "protocol": "UDP"}]}]
    values = {"enabled": True, "webhooksFrom": ingress, "metricsFrom": prometheus, "receiverEgress": egress}
    found = render(networkPolicy=values)
    receiver, operator = (found["NetworkPolicy", f"ppaflow-{name}"]["spec"] for name in ("receiver", "operator"))
    metrics = {"ports": [{"port": 9090, "protocol": "TCP"}], "from": prometheus}
    assert receiver["ingress"] == [{"ports": [{"port": 8080, "protocol": "TCP"}], "from": ingress}, metrics]
    assert (receiver["policyTypes"], receiver["egress"]) == (["Ingress", "Egress"], egress)
    assert (operator["policyTypes"], operator["ingress"]) == (["Ingress"], [metrics])


def test_limited_egress_leaves_the_way_to_ubuntus_own_hosts_open():
    dns = {"ports": [{"port": 53, "protocol": "UDP"}]}

    def egress(policy=None, **values):
        found = render(networkPolicy={"enabled": True, "operatorEgress": [dns], **(policy or {})}, **values)
        return found["NetworkPolicy", "ppaflow-operator"]["spec"]["egress"]

    own, added = egress()
    assert (own, added["ports"]) == (dns, [{"port": 443, "protocol": "TCP"}])
    assert "169.254.0.0/16" in added["to"][0]["ipBlock"]["except"]
    assert egress({"ubuntuTo": []}) == [dns]
    assert egress(ubuntuURL="http://mirror.example.com/ubuntu") == [dns]
    assert egress(proxy={"url": "http://proxy.example.com"}) == [dns]


def test_the_service_monitor_finds_both_services_and_the_dashboard_is_whole():
    found = render(monitoring={"serviceMonitor": {"enabled": True}, "dashboard": {"enabled": True}})
    monitor = found["ServiceMonitor", "ppaflow"]["spec"]
    for name in ("ppaflow-receiver", "ppaflow-operator"):
        service = found["Service", name]
        assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
        assert monitor["endpoints"][0]["port"] in [port["name"] for port in service["spec"]["ports"]]
    shipped = found["ConfigMap", "ppaflow-dashboard"]["data"]["ppaflow.json"]
    assert json.loads(shipped) == json.loads((CHART / "files/dashboard.json").read_text())


@pytest.mark.parametrize("page", ["install", "security", "monitoring"])
def test_the_values_in_the_docs_are_valid(page):
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    assert examples and all(render(**yaml.safe_load(example)) for example in examples)
