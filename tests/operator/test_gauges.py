"""What the operator reports of its state, that it writes nothing while idle, and the limit on routes."""

from datetime import UTC, datetime

from harness.owner import credentials, shows
from harness.records import checked, run_of, swept
from ppaflow.api.routes import ROUTES_SECRET, Route, route_key
from ppaflow_operator.webhook.routes import MAX_ROUTES
from ppaflow_sandbox.deliveries import PING, deliver
from ppaflow_sandbox.subscription import job_stage

ACCEPTED = [job_stage("note", "SourceAccepted")]


def test_an_idle_operator_writes_only_its_lease_and_the_time_of_each_sweep(stack, eventually):
    stages = [job_stage("smoke", "Published", approval="Manual"), job_stage("failed", "BuildFailed", mode="Shadow")]
    spec = {"sweepInterval": "1s", "webhook": {"managed": True}, "credentialsSecretRef": credentials(stack)}
    sub = stack.subscribe("idle", stages, **spec)
    sub.ppa.upload("broken", "1")
    sub.ppa.build("broken", "1", status="FAILEDTOBUILD")
    sub.ppa.release("hello", "1")
    sub.ppa.upload("queued", "1")
    run_of(sub, "Waiting", "AwaitingApproval", package="hello")

    def everything():
        kinds = ("packageuploadevents", "packagereleases", "stageruns", "configmaps", "secrets", "events", "jobs")
        status = sub.get()["status"] | {"lastSweepTime": None}
        return status, [stack.kube.list(kind) for kind in kinds]

    # Within three sweeps, it notes how far it has read Launchpad's record of deliveries.
    before = eventually(lambda: (state := everything(), swept(sub, 4), everything() == state)[-1] and state)
    sub.ppa.control("stats")
    swept(sub, 6)
    assert everything() == before
    assert not {"setSecret", "ping", "newWebhook", "PATCH webhook"} & sub.ppa.stats()["operations"].keys()


def test_a_full_routes_table_refuses_a_new_route_and_still_rotates_an_old_one(stack, eventually):
    old = stack.subscribe("old", ACCEPTED, sweepInterval="1s")
    route = Route(archive="ppa:acme/nightly", secret="x").encode()
    others = {route_key("another-operators", f"s{number}"): route for number in range(MAX_ROUTES)}
    stack.kube.patch("secrets", ROUTES_SECRET, {"data": others})
    stack.kube.patch("secrets", "old-webhook", {"stringData": {"secret": "second"}})
    eventually(lambda: deliver(old.url, PING, "second").status == 202)
    stack.kube.patch("secrets", "old-webhook", {"stringData": {"secret": "third"}})
    eventually(lambda: deliver(old.url, PING, "third").status == 202)
    new = stack.subscribe("new", ACCEPTED, sweepInterval="1s", wait=False)
    assert str(MAX_ROUTES) in shows(new, "Ready", "False", "TooManyRoutes")
    stack.kube.patch("secrets", ROUTES_SECRET, {"data": dict.fromkeys(others)})
    new.wait_ready()


def test_the_gauges_are_the_same_after_a_restart(new_stack, eventually):
    stack = new_stack()
    stages = [job_stage("note", "BuildFailed", "sleep 600"), job_stage("ask", "Built", approval="Manual")]
    sub = stack.subscribe("gauges", stages, sweepInterval="2d")
    packages = ("failed", "blocked", "queued", "built", "unfollowed")
    events = [event for package in packages for event in sub.ppa.upload(package, "1")]
    events += sub.ppa.build("failed", "1", status="FAILEDTOBUILD")
    sub.ppa.build("blocked", "1", status="MANUALDEPWAIT")
    sub.ppa.publish()
    checked(sub, events, sub.ppa.build("built", "1"))
    stack.kube.delete("jobs", run_of(sub, "Running", stage="note")["status"]["job"]["name"])
    run_of(sub, "Lost", stage="note")
    sub.edit(match={"packages": ["!unfollowed"]})
    sub.wait_ready()
    swept_at = datetime.fromisoformat(sub.get()["status"]["lastSweepTime"]).timestamp()
    accepted_at = datetime.fromisoformat(sub.releases(package="blocked")[0]["status"]["source"]["createdAt"])

    def are_right():
        def value(name, **labels):
            return stack.operator.metric(f"ppaflow_{name}", subscription="gauges", **labels)

        assert [value("releases", phase=phase) for phase in ("Building", "Publishing", "Blocked", "Failed")] == [1] * 4
        assert value("runs") == 2 and value("runs", stage="note", phase="Lost") == value("runs", phase="Waiting") == 1
        assert value("oldest_unpublished_release_timestamp_seconds") == accepted_at.timestamp()
        assert value("subscription_condition") == 3 and value("sweep_interval_seconds") == 172800
        assert swept_at <= value("sweep_last_success_timestamp_seconds") <= datetime.now(UTC).timestamp()
        return value("events_pending") == 0

    eventually(are_right)
    # They must not need Launchpad, least of all when it is the trouble.
    sub.ppa.faults(latency_ms=25_000)
    stack.operator.kill()
    stack.operator.start()
    eventually(are_right)
    sub.deliver(sub.ppa.upload("later", "1"))
    eventually(lambda: stack.operator.metric("ppaflow_oldest_pending_event_timestamp_seconds") > swept_at)
    assert stack.operator.metric("ppaflow_events_pending") == 1
