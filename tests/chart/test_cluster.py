"""The chart on a control plane of its own, because its policies would bind every other test. No Pod runs here."""

import itertools
import json

import pytest

from chart.programs import CHART, helm
from ppaflow_sandbox import tools
from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.commands import run
from ppaflow_sandbox.kube import KubeError
from ppaflow_sandbox.subscription import API_VERSION
from ppaflow_sandbox.waiting import eventually

RELEASE = {"subscription": "s", "archive": "ppa:a/b", "package": "hello", "version": "1", "series": "noble"}
NOW = "2026-01-01T00:00:00Z"
BODIES = {
    "PPASubscription": {"spec": {"archive": "ppa:a/b"}},
    "PackageUploadEvent": {
        "spec": {"subscription": "s", "receivedAt": NOW}
        | dict.fromkeys(["deliveryID", "eventType", "schemaVersion", "bodyDigest"], "1"),
        "status": {"phase": "Received"},
    },
    "PackageRelease": {
        "spec": RELEASE,
        "status": {"phase": "Building", "source": {"id": 1, "status": "Pending", "createdAt": NOW}},
    },
    "StageRun": {"spec": {**RELEASE, "stage": "smoke"}},
}
# Each is a ServiceAccount in the namespace `team`, with this ClusterRole there.
PEOPLE = {
    "viewer": "view",
    "editor": "edit",
    "owner": "admin",
    "reader": "ppaflow-view",
    "author": "ppaflow-edit",
    "approver": "ppaflow-approver",
}
numbers = itertools.count()


def user(name):
    return f"system:serviceaccount:team:{name}"


def new(kind, labels=None, status=None, **spec):
    metadata = {"name": f"x{next(numbers)}", "labels": {"ppaflow.dev/subscription": "s", **(labels or {})}}
    body = {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, **BODIES[kind]}
    return {**body, "spec": {**body["spec"], **spec}, **({"status": status} if status else {})}


def with_copy(body, status="{}"):
    return body | {"metadata": body.get("metadata", {}) | {"annotations": {"ppaflow.dev/status": status}}}


def approval(name):
    return {"approval": {"by": user(name), "approved": True}}


def waivers(*names):
    return {"waivers": [{"by": user(name), "reason": "urgent", "passes": ["Soaking"]} for name in names]}


def cancellation(name):
    return {"cancellation": {"by": user(name)}}


def refusal(action, *arguments, **options):
    """The message of the 403, or None if the action was allowed."""
    try:
        action(*arguments, **options)
    except KubeError as error:
        assert error.status == 403, error
        return error.message
    return None


def check(message, expected):
    assert message is None if expected is None else expected in (message or "it was allowed")


def may(kube, verb, resource, namespace, name=""):
    plural, _, group = resource.partition(".")
    attributes = {"verb": verb, "group": group, "resource": plural, "namespace": namespace, "name": name}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview"}
    return kube.create({**review, "spec": {"resourceAttributes": attributes}})["status"]["allowed"]


def release(plane, *arguments, **values):
    return helm(*arguments, "ppaflow", CHART, "--namespace=ppaflow", f"--kubeconfig={plane.kubeconfig}", values=values)


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(crds=False, controllers=False) as plane:
        restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
        for name in ("ppaflow", "team", "other", "doomed"):
            plane.kube.create(
                {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": restricted}}
            )
        plane.notes = release(plane, "install")
        eventually(lambda: [plane.kube.list(kind) for kind in BODIES])
        # Started before the CRDs, the garbage collector would take half a minute to notice them.
        plane.controller_manager.start()
        yield plane


@pytest.fixture(scope="module")
def clients(plane):
    team = plane.kube.within("team")
    clients = {"admin": team}
    for name, role in PEOPLE.items():
        team.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
        team.kubectl("create", "rolebinding", name, f"--clusterrole={role}", f"--serviceaccount=team:{name}")
        clients[name] = plane.as_service_account("team", name)
    for name in ("receiver", "operator"):
        clients[name] = plane.as_service_account("ppaflow", f"ppaflow-{name}").within("team")
    # Roles take a moment to aggregate, and policies to bite.
    eventually(lambda: may(clients["owner"], "create", "stageruns.ppaflow.dev", "team"))
    eventually(lambda: all(refusal(clients["author"].create, new(kind), dry_run=True) for kind in BODIES))
    return clients


def test_default_values_give_pods_that_the_restricted_level_admits(plane):
    assert "works by polling" in plane.notes
    eventually(lambda: len(plane.kube.within("ppaflow").list("pods")) == 4)


@pytest.mark.parametrize(
    ("who", "body", "expected"),
    [
        ("editor", new("PPASubscription"), None),
        ("author", new("PPASubscription"), "the right to create jobs"),
        ("viewer", new("PPASubscription"), "cannot create"),
        ("operator", new("PPASubscription"), "cannot create"),
        ("receiver", new("PackageUploadEvent"), None),
        ("operator", new("PackageUploadEvent"), None),
        ("admin", new("PackageUploadEvent"), "only ppaflow writes"),
        ("operator", new("PackageRelease"), None),
        ("receiver", new("PackageRelease"), "cannot create"),
        ("admin", new("PackageRelease"), "only ppaflow writes"),
        ("operator", new("StageRun", status={"phase": "Running"}), None),
        ("receiver", new("StageRun"), "cannot create"),
        ("approver", new("StageRun", requestedBy=user("approver")), "cannot create"),
        ("author", new("StageRun", requestedBy=user("author")), "the right to create jobs"),
        ("editor", new("StageRun", requestedBy=user("editor")), None),
        ("editor", new("StageRun", status={"phase": "Waiting", "members": []}, requestedBy=user("editor")), None),
        ("editor", new("StageRun"), f"requestedBy must be your own user name, {user('editor')}"),
        ("editor", new("StageRun", requestedBy=user("owner")), "requestedBy must be your own"),
        ("editor", new("StageRun", status={"phase": "Succeeded"}, requestedBy=user("editor")), "a run's status"),
        ("editor", new("StageRun", status={"attempts": 9}, requestedBy=user("editor")), "a run's status"),
        ("editor", with_copy(new("StageRun", requestedBy=user("editor"))), "the copy of a run's status"),
        ("editor", new("StageRun", {"ppaflow.dev/done": "true"}, requestedBy=user("editor")), "labelled as done"),
        ("editor", new("StageRun", {"ppaflow.dev/subscription": "t"}, requestedBy=user("editor")), "labelled as"),
        ("editor", new("StageRun", requestedBy=user("editor"), **approval("editor")), "role ppaflow-approver"),
        ("owner", new("StageRun", requestedBy=user("owner"), **approval("approver")), "approval.by must be your own"),
        ("owner", new("StageRun", requestedBy=user("owner"), **approval("owner")), None),
        ("editor", new("StageRun", requestedBy=user("editor"), **waivers("editor")), "role ppaflow-approver"),
        ("owner", new("StageRun", requestedBy=user("owner"), **waivers("approver")), "by your own user name"),
        ("owner", new("StageRun", requestedBy=user("owner"), **waivers("owner")), None),
    ],
    ids=lambda each: each["kind"] if isinstance(each, dict) else each,
)
def test_who_may_create_what(clients, who, body, expected):
    check(refusal(clients[who].create, body), expected)


NOTE = {"metadata": {"annotations": {"note": "x"}}}
RUNS_JOB = {"phase": "Running", "job": {"name": "j", "uid": "1"}}
DONE = {"metadata": {"labels": {"ppaflow.dev/done": "true"}}}
OWNER = {"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "gone", "uid": "0"}]}}


@pytest.mark.parametrize(
    ("who", "body", "change", "expected"),
    [
        ("approver", new("StageRun"), {"spec": approval("approver")}, None),
        ("approver", new("StageRun", status={"phase": "Waiting"}), {"spec": approval("approver")}, None),
        ("owner", new("StageRun"), {"spec": approval("owner")}, None),
        ("editor", new("StageRun"), {"spec": approval("editor")}, "cannot patch"),
        ("approver", new("StageRun"), {"spec": approval("owner")}, "approval.by must be your own"),
        ("approver", new("StageRun", **approval("owner")), {"spec": {"approval": {"approved": False}}}, "your own"),
        ("approver", new("StageRun", **approval("owner")), {"spec": {"approval": None}}, "your own"),
        ("approver", new("StageRun", status={"phase": "Succeeded"}), {"spec": approval("approver")}, "only a Waiting"),
        ("approver", new("StageRun"), {"status": {"phase": "Succeeded"}}, "a run's status"),
        ("approver", new("StageRun"), {"spec": waivers("approver")}, None),
        ("editor", new("StageRun"), {"spec": waivers("editor")}, "cannot patch"),
        ("approver", new("StageRun"), {"spec": waivers("owner")}, "by your own user name"),
        ("approver", new("StageRun"), {"spec": waivers("owner", "approver")}, "add one new waiver"),
        ("approver", new("StageRun", **waivers("owner")), {"spec": waivers("owner", "approver")}, None),
        ("approver", new("StageRun", **waivers("owner")), {"spec": waivers("approver")}, "add one new waiver"),
        ("approver", new("StageRun", **waivers("owner")), {"spec": waivers("editor", "approver")}, "add one new"),
        ("approver", new("StageRun", **waivers("owner")), {"spec": approval("approver")}, None),
        ("approver", new("StageRun", status={"phase": "Running"}), {"spec": waivers("approver")}, "only a Waiting"),
        ("approver", new("StageRun"), {"spec": cancellation("approver")}, None),
        ("approver", new("StageRun"), {"spec": cancellation("owner")}, "cancellation.by must be your own"),
        ("approver", new("StageRun", status=RUNS_JOB), {"spec": cancellation("approver")}, None),
        ("approver", new("StageRun", status={"phase": "Running"}), {"spec": cancellation("approver")}, "running Job"),
        ("approver", new("StageRun"), NOTE, "the right to delete"),
        ("approver", new("StageRun"), OWNER, "the right to delete"),
        ("admin", new("StageRun", **approval("owner")), NOTE, None),
        ("admin", new("StageRun"), with_copy({}), "the copy of a run's status"),
        ("admin", with_copy(new("StageRun")), with_copy({}, "[]"), "the copy of a run's status"),
        ("admin", with_copy(new("StageRun")), with_copy({}, None), "the copy of a run's status"),
        ("admin", with_copy(new("StageRun")), NOTE, None),
        ("approver", with_copy(new("StageRun")), {"spec": approval("approver")}, None),
        ("operator", with_copy(new("StageRun")), with_copy({}, "[]"), None),
        ("admin", new("StageRun"), DONE, "ppaflow.dev labels"),
        ("admin", new("StageRun"), {"metadata": {"labels": None}}, "ppaflow.dev labels"),
        ("operator", new("StageRun"), {**DONE, "status": {"phase": "Succeeded"}}, None),
        ("operator", new("PackageUploadEvent"), {**DONE, "status": {"phase": "Processed"}}, None),
        ("receiver", new("PackageUploadEvent"), NOTE, "cannot patch"),
        ("admin", new("PackageUploadEvent"), DONE, "ppaflow.dev labels"),
        ("admin", new("PackageRelease"), {"status": {"phase": "Published"}}, "only ppaflow writes"),
        ("admin", new("PackageRelease"), NOTE, None),
        ("editor", new("PPASubscription"), {"spec": {"mode": "Live"}}, None),
        ("author", new("PPASubscription"), {"spec": {"mode": "Live"}}, "the right to create jobs"),
        ("author", new("PPASubscription"), NOTE, None),
        ("operator", new("PPASubscription"), {"metadata": {"finalizers": ["ppaflow.dev/webhook"]}}, None),
    ],
    ids=lambda each: each.get("kind", "+".join(each)) if isinstance(each, dict) else each,
)
def test_who_may_change_what(clients, who, body, change, expected):
    clients["admin" if body["kind"] == "PPASubscription" else "operator"].create(body)
    check(refusal(clients[who].patch, body["kind"], body["metadata"]["name"], change), expected)


@pytest.mark.parametrize(
    ("who", "request_", "allowed"),
    [
        ("receiver", "watch secrets ppaflow ppaflow-routes", True),
        ("receiver", "list secrets ppaflow", False),
        ("receiver", "get secrets team launchpad", False),
        ("receiver", "patch secrets ppaflow ppaflow-routes", False),
        ("receiver", "list packageuploadevents.ppaflow.dev team", False),
        ("receiver", "create jobs.batch team", False),
        ("operator", "get secrets team launchpad", True),
        ("operator", "list secrets team", False),
        ("operator", "patch secrets team launchpad", False),
        ("operator", "patch secrets ppaflow ppaflow-routes", True),
        ("operator", "create pods team", False),
        ("operator", "patch leases.coordination.k8s.io ppaflow", True),
        ("operator", "patch leases.coordination.k8s.io kube-system", False),
        ("viewer", "list stageruns.ppaflow.dev team", True),
        ("viewer", "list stageruns.ppaflow.dev other", False),
        ("viewer", "get configmaps team", True),
        ("reader", "list stageruns.ppaflow.dev team", True),
        ("reader", "get configmaps team", False),
        ("approver", "get configmaps team", False),
        ("author", "get configmaps team", True),
        ("author", "list configmaps team", False),
        ("owner", "delete stageruns.ppaflow.dev team", False),
    ],
)
def test_rights(clients, who, request_, allowed):
    assert may(clients[who], *request_.split()) is allowed


def test_the_garbage_collector_and_namespace_deletion_get_past_the_policies(plane, clients):
    doomed, operator = plane.kube.within("doomed"), clients["operator"].within("doomed")
    for kind in ("PackageUploadEvent", "PackageRelease", "StageRun"):
        operator.create(new(kind))
        name = operator.create(new(kind))["metadata"]["name"]
        # The collector must then remove a finalizer, which is an update.
        doomed.kubectl("delete", kind, name, "--cascade=foreground", "--timeout=90s")
    plane.kube.delete("namespaces", "doomed")
    eventually(lambda: not any(doomed.list(kind) for kind in BODIES))


def test_a_backup_is_restored_in_the_operators_name(clients):
    body = new("StageRun", {"ppaflow.dev/done": "true"}, {"phase": "Succeeded"}, **approval("approver"))
    as_operator = "--as=system:serviceaccount:ppaflow:ppaflow-operator"
    clients["admin"].kubectl("create", as_operator, "--filename=-", stdin=json.dumps(body))
    assert clients["viewer"].get("stageruns", body["metadata"]["name"])["status"]["phase"] == "Succeeded"


def test_an_upgrade_narrows_the_rights_to_listed_namespaces_and_admits_a_restore_user(plane, clients):
    everything = {"ingress": {"enabled": True, "host": "hooks.example.com"}, "networkPolicy": {"enabled": True}}
    notes = release(plane, "upgrade", watchNamespaces=["team"], admission={"restoreUsers": ["admin"]}, **everything)
    assert "https://hooks.example.com/hooks/<namespace>/<subscription>" in notes
    eventually(lambda: not may(clients["operator"], "get", "secrets", "other"))
    assert not may(clients["operator"], "create", "jobs.batch", "ppaflow")
    assert "cannot create" in refusal(clients["receiver"].within("other").create, new("PackageUploadEvent"))
    assert refusal(clients["receiver"].create, new("PackageUploadEvent")) is None
    assert "the right to create jobs" in refusal(clients["author"].create, new("PPASubscription"))

    body = new("PackageRelease")
    eventually(lambda: not refusal(clients["admin"].create, body))
    assert refusal(clients["admin"].patch, body["kind"], body["metadata"]["name"], {"status": {"phase": "Failed"}})


def test_an_uninstall_keeps_the_ledger_and_a_new_install_adopts_the_crds(plane, clients):
    name = clients["operator"].create(new("StageRun"))["metadata"]["name"]
    run(tools.program("helm"), "uninstall", "ppaflow", "--namespace=ppaflow", f"--kubeconfig={plane.kubeconfig}")
    assert plane.kube.list("validatingadmissionpolicies") == []
    release(plane, "install")
    assert clients["admin"].get("stageruns", name)
