"""What is just within a stated limit really runs, and the routes Secret refuses what is past its own."""

import asyncio
from datetime import timedelta

import pytest

from harness.owner import shows
from harness.records import only, run_of, started_jobs
from ppaflow.api.routes import ROUTES_SECRET, Route, route_key
from ppaflow.base.clock import utc_now
from ppaflow.kube import Kube
from ppaflow_operator.webhook.routes import MAX_ROUTES, RouteTable
from ppaflow_sandbox.deliveries import PING, deliver
from ppaflow_sandbox.subscription import job_stage

ACCEPTED = [job_stage("note", "SourceAccepted")]


def test_a_hundred_stages_each_get_their_run(stack):
    stages = [job_stage("s0", "SourceAccepted"), *(job_stage(f"s{n}", needs=[f"s{n - 1}"]) for n in range(1, 100))]
    sub = stack.subscribe("hundred", stages, mode="Shadow")
    sub.deliver(sub.ppa.upload("hello", "1"))
    run_of(sub, "Shadowed", stage="s99")
    assert sorted(run["spec"]["stage"] for run in sub.runs()) == sorted(stage["name"] for stage in stages)


def test_the_longest_names_and_a_thousand_globs_start_a_job(stack, eventually):
    globs = [*(f"p{n}-*" for n in range(999)), "!p998-doc"]
    sub = stack.subscribe("n" * 63, [job_stage("s" * 63, "SourceAccepted")], match={"packages": globs})
    sub.deliver(event for package in ("p998-doc", "p999-a", "p998-a") for event in sub.ppa.upload(package, "1"))
    only(eventually(lambda: started_jobs(sub, "s" * 63)))
    assert only(sub.runs())["spec"]["package"] == "p998-a"


def test_a_webhook_secret_may_be_as_long_as_launchpad_allows(stack):
    stack.create_secret("long", fits="x" * 200, over="x" * 201)
    fits = stack.subscribe("fits", ACCEPTED, webhook={"secretRef": {"name": "long", "key": "fits"}})
    assert deliver(fits.url, PING, "x" * 200).status == 202
    over = stack.subscribe("over", ACCEPTED, webhook={"secretRef": {"name": "long", "key": "over"}}, wait=False)
    assert "200 characters at most" in shows(over, "Ready", "False", "SecretValueInvalid")


def route_of(size):
    """Another operator's route, of that many bytes."""
    return Route(archive="ppa:a/b", secret="x" * (size - len('{"archive":"ppa:a/b","secret":""}'))).encode()


@pytest.mark.parametrize(
    "sizes",
    [
        pytest.param([60] * 1999, id="2,000 routes"),
        # One of this test's own routes takes about 90 bytes.
        pytest.param([510] * 1960 + [400 - 130], id="a megabyte"),
    ],
)
def test_the_last_route_that_fits_is_served_and_the_next_is_refused(new_stack, sizes):
    stack = new_stack(start=False)
    others = {route_key("n" * 63, f"{number:063}"): route_of(size) for number, size in enumerate(sizes)}
    stack.kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": ROUTES_SECRET}, "data": others})
    stack.start()
    last = stack.subscribe("last", ACCEPTED)
    assert last.post(PING).status == 202
    refused = stack.subscribe("next", ACCEPTED, wait=False)
    assert "2000 subscriptions and 1 MB" in shows(refused, "Ready", "False", "TooManyRoutes")
    assert refused.post(PING).status == 404
    assert stack.receiver.metric("ppaflow_routes") == len(sizes) + 1


def test_a_route_that_is_being_written_counts_against_the_limit(kube, monkeypatch):
    others = {f"other_{number}": route_of(60) for number in range(MAX_ROUTES - 1)}
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": ROUTES_SECRET}, "data": others})
    monkeypatch.setenv("KUBECONFIG", str(kube.kubeconfig))

    async def publish_two_at_once():
        async with Kube.connect() as client:
            table = RouteTable(client, kube.namespace)
            await table.refresh()
            both = (table.publish(key, "ppa:a/b", "secret", utc_now(), timedelta()) for key in ("a_a", "a_b"))
            return await asyncio.gather(*both, return_exceptions=True)

    first, second = asyncio.run(publish_two_at_once())
    assert first is None and second.reason == "TooManyRoutes"
    assert len(kube.get("secrets", ROUTES_SECRET)["data"]) == MAX_ROUTES
