"""The routes Secret, and the rights that the receiver needs."""

import base64
from datetime import timedelta

import pytest

from ppaflow.api.routes import ROUTES_SECRET, RetiredSecret, Route
from ppaflow.base.clock import utc_now
from receiver.hook import SECRET, route

READ_ROUTES = {
    "apiGroups": [""],
    "resources": ["secrets"],
    "resourceNames": [ROUTES_SECRET],
    "verbs": ["list", "watch"],
}
WRITE_EVENTS = {"apiGroups": ["ppaflow.dev"], "resources": ["packageuploadevents"], "verbs": ["create", "get"]}


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def grant(kube, name, rule):
    common = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
    kube.create({**common, "kind": "Role", "rules": [rule]})
    subject = {"kind": "ServiceAccount", "name": "receiver", "namespace": kube.namespace}
    kube.create({**common, "kind": "RoleBinding", "roleRef": {"kind": "Role", "name": name}, "subjects": [subject]})


def test_routes_come_and_go(hook):
    before = hook.metric("ppaflow_routes")
    hook.publish(**{"new.one": route()})
    hook.wait_for(202, to="new.one")
    assert hook.metric("ppaflow_routes") == before + 1
    hook.publish(**{"new.one": None})
    hook.wait_for(404, to="new.one")


def test_a_retired_secret_works_until_its_time(hook):
    soon = utc_now() + timedelta(seconds=2)
    retired = (RetiredSecret(value="old", until=soon + timedelta(hours=1)), RetiredSecret(value="older", until=soon))
    hook.publish(rotated=route("n\xe9w", retired=retired))
    hook.wait_for(202, to="rotated", secret="n\xe9w")
    hook.wait_for(401, to="rotated", secret="older")
    assert utc_now() >= soon
    assert hook.post(to="rotated", secret="old").status == 202
    assert hook.post(to="rotated", secret=SECRET).status == 401


UNREADABLE = {
    "cut-short": encoded('{"secret": "hush-hush", '),
    "no-ppa": Route(archive="nightly", secret="hush-hush").encode(),
    "empty-secret": route(""),
    "no-time-zone": encoded(
        '{"archive": "a/b", "secret": "a", "retired": [{"value": "hush-hush", "until": "2099-01-01T00:00:00"}]}'
    ),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_route_harms_no_other(hook, name):
    hook.publish(**{name: UNREADABLE[name]})
    hook.wait_for(503, to=name)
    assert hook.post().status == 202
    assert [line["key"] for line in hook.lines("Cannot read a route")].count(f"{hook.kube.namespace}_{name}") == 1
    assert "hush-hush" not in hook.log()


def test_without_the_secret_nothing_is_loaded(new_hook, kube):
    hook = new_hook(kube).start(wait=False)
    hook.wait_until(lambda: f"There is no Secret {ROUTES_SECRET} in {kube.namespace}" in hook.log())
    assert (hook.is_healthy(), hook.is_ready()) == (True, False)
    answer = hook.post(to="anything")
    assert (answer.status, answer.text.partition(":")[0]) == (503, "RoutesNotLoaded")
    assert 'ppaflow_deliveries_total{code="401",reason="SignatureWrong"} 0.0' in hook.metrics()

    hook.publish()
    hook.wait_ready()
    assert hook.post().status == 404
    kube.delete("secrets", ROUTES_SECRET)
    hook.wait_for(503)
    hook.publish(nightly=route())
    hook.wait_for(202)


def test_missing_rights_are_named_and_the_least_are_enough(new_hook, cluster, kube):
    kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "receiver"}})
    hook = new_hook(kube, cluster.as_service_account(kube.namespace, "receiver"))
    hook.publish(nightly=route())
    hook.start(wait=False).wait_until(lambda: f"needs list and watch on the Secret {ROUTES_SECRET}" in hook.log())

    grant(kube, "routes", READ_ROUTES)
    for verb in ("create", "get"):
        message = f"needs {verb} on packageuploadevents.ppaflow.dev in {kube.namespace}"
        hook.wait_until(lambda message=message: message in hook.log())
    assert hook.post().status == 503
    assert "forbidden" in hook.lines("Delivery refused")[-1]["cause"]

    grant(kube, "events", WRITE_EVENTS)
    hook.wait_for(202, delivery_id="1")
    assert hook.post(delivery_id="1").status == 200
    hook.publish(nightly=None)
    hook.wait_for(404)


def test_a_namespace_that_is_gone_is_a_503(hook):
    hook.kube.patch("secrets", ROUTES_SECRET, {"data": {"long-gone_nightly": route()}})
    request = hook.request("1").replace(hook.kube.namespace.encode(), b"long-gone")

    def is_refused():
        with hook.connect(request) as connection:
            return connection.recv(100).startswith(b"HTTP/1.1 503")

    hook.wait_until(is_refused)
    assert "long-gone" in hook.lines("Delivery refused")[-1]["cause"]
