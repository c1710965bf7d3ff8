import json
import re

from ppaflow_sandbox.waiting import eventually
from qa import ROOT
from qa.e2e.installation import stage


def wait_for(subscription, name, phase):
    def reached():
        (run,) = subscription.runs(stage=name) or [{}]
        assert run["status"]["phase"] == phase, run["status"]
        return run

    return eventually(reached, 120, f"{name} to be {phase}")


def test_an_upload_is_built_published_tested_approved_and_promoted(ppaflow, simulator):
    testing, stable = simulator.archive("ppa:acme/testing"), simulator.archive("ppa:acme/stable")
    smoke = stage("smoke", "Published", "echo testing $PPAFLOW_PACKAGE $PPAFLOW_VERSION")
    promote = {"name": "promote", "needs": ["smoke"], "approval": "Manual", "promote": {"archive": stable.name}}
    subscription = ppaflow.subscribe("testing", [smoke, promote], sweepInterval="1h")

    announced = testing.upload("hello", "1.0~rc1") + testing.build("hello", "1.0~rc1")
    eventually(lambda: subscription.releases()[0]["status"]["phase"] == "Publishing")
    assert announced and subscription.events(event="build") and not subscription.jobs()
    testing.publish()
    wait_for(subscription, "smoke", "Succeeded")
    (job,) = subscription.jobs()
    assert ppaflow.team.kubectl("logs", f"job/{job['metadata']['name']}") == "testing hello 1.0~rc1\n"

    name = wait_for(subscription, "promote", "Waiting")["metadata"]["name"]
    ppaflow.cli(f"approve {name}", role="ppaflow-approver")
    wait_for(subscription, "promote", "Running")
    eventually(lambda: stable.publish() or subscription.runs(stage="promote")[0]["status"]["phase"] == "Succeeded", 120)
    ppaflow.shell(f"ppaflow wait {stable.name} hello=1.0~rc1 --timeout 30s")
    ppaflow.shell("ppaflow doctor testing --namespace release")
    ppaflow.cli("audit testing", role="edit")

    # This waits for the finalizer, and so for the removal of the managed webhook.
    ppaflow.team.kubectl("delete", "ppasubscription", "testing", "--timeout=60s")
    assert len(subscription.runs()) == 2


def firing(surroundings):
    return [alert["labels"] for alert in surroundings.prometheus("alerts")["alerts"] if alert["state"] == "firing"]


def test_a_failed_stage_fires_its_alert_and_an_editors_rerun_makes_it_good(ppaflow, simulator, surroundings):
    subscription = ppaflow.subscribe("broken", [stage("doomed", "Built", "exit 1")])
    assert firing(surroundings) == []
    simulator.archive("ppa:acme/broken").release("hello", "1.0")
    failed = wait_for(subscription, "doomed", "Failed")
    (labels,) = eventually(lambda: firing(surroundings))
    expected = {"alertname": "PPAFlowStageFailed", "subscription": "broken", "stage": "doomed", "phase": "Failed"}
    assert expected.items() <= labels.items()

    subscription.edit(stages=[stage("doomed", "Built", "true")])
    subscription.wait_ready()
    ppaflow.cli(f"rerun {failed['metadata']['name']}", role="edit")
    eventually(lambda: sorted(run["status"]["phase"] for run in subscription.runs()) == ["Failed", "Succeeded"])
    eventually(lambda: not surroundings.prometheus("query", query='ppaflow_runs{phase="Failed"} > 0')["result"])


def test_the_alerts_and_the_dashboard_ask_for_metrics_that_prometheus_has(ppaflow, simulator, surroundings):
    files = ROOT / "charts/ppaflow/files"
    panels = json.loads((files / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    for query in queries:
        surroundings.prometheus("query", query=query.replace("$__rate_interval", "1m"))

    # Two gauges exist only while a release is unpublished, and while an event waits.
    subscription = ppaflow.subscribe("slow", [stage("accepted", "SourceAccepted", "true")])
    slow = simulator.archive("ppa:acme/slow")
    slow.upload("hello", "1.0")
    eventually(subscription.releases)
    slow.faults(error_rate=1)
    slow.upload("other", "1.0")
    wanted = set(re.findall(r"(\w+)\{namespace=", " ".join(queries) + (files / "alerts.yaml").read_text()))

    def all_scraped():
        assert wanted - set(surroundings.prometheus("label/__name__/values")) == set()
        return len(wanted) > 10

    eventually(all_scraped)
    slow.faults(error_rate=0)
