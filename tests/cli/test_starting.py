"""init, login and preview: the way to a first subscription."""

import base64
import re
from datetime import UTC, datetime, timedelta

import yaml

from cli.command import finished, ppaflow, read_until, started
from ppaflow.launchpad.session import Token
from ppaflow_cli.commands.init import SUBSCRIPTION
from ppaflow_cli.linting.report import Report
from ppaflow_sandbox.subscription import API_VERSION, job_stage
from ppaflow_sandbox.web import pool


def test_the_starter_applies_and_only_shadows(ppa, kube):
    result = ppaflow("init", f"https://launchpad.net/~acme/+archive/ubuntu/{ppa.name.partition('/')[2]}")
    assert (result.code, result.err) == (0, "")
    spec = kube.create(yaml.safe_load(result.out))["spec"]
    assert (spec["archive"], spec["mode"]) == (ppa.name, "Shadow")
    assert [(stage["when"], stage["per"]) for stage in spec["stages"]] == [("BuildFailed", "Version")]


def test_what_the_starter_comments_out_is_valid_too(tmp_path):
    text = SUBSCRIPTION.format(metadata="metadata: {name: a}", archive="ppa:a/b")
    (tmp_path / "a.yaml").write_text(re.sub(r"(?m)^( +)# (?=[a-z]\w+:|- |  +\w+:|  +- )", r"\1", text))
    report = Report()
    report.read(str(tmp_path / "a.yaml"))
    ((_, spec),) = report.specs
    assert not report.findings and spec.webhook.managed and spec.match.series and spec.stages[1].job


def logging_in(permission):
    with started("login", "--name=token") as login:
        page = read_until(login.stderr, "+authorize-token").split()[-1]
        pool.request("GET", f"{page}&permission={permission}")
        return finished(login)


def test_login_prints_a_secret_that_applies(simulator, kube):
    secret = kube.create(yaml.safe_load(logging_in("WRITE_PUBLIC").out))
    assert secret["metadata"]["name"] == "token"
    assert all(Token.parse(base64.b64decode(secret["data"]["credentials"]).decode()).identity)


def test_a_declined_login_prints_nothing(simulator):
    assert logging_in("UNAUTHORIZED")[:2] == (1, "")


def test_preview_plays_versions_that_have_since_been_superseded(ppa):
    def upload(version, series, days_ago, status="FULLYBUILT", hours=1):
        start = datetime.now(UTC) - timedelta(days=days_ago)
        ppa.upload("hello", version, series, date=start.isoformat())
        ppa.build("hello", version, series, status=status, date=(start + timedelta(hours=hours)).isoformat())
        ppa.publish(date=(start + timedelta(hours=hours, minutes=20)).isoformat())

    upload("0.9~noble1", "noble", 30)
    upload("0.9~jammy1", "jammy", 29)
    upload("1.0~noble1", "noble", 10)
    upload("1.0~jammy1", "jammy", 9, hours=8)
    upload("1.1~noble1", "noble", 5, "FAILEDTOBUILD")
    upload("1.2~noble1", "noble", 2)
    stages = [
        job_stage("smoke", "Published"),
        job_stage("ship", needs=["smoke"], per="Version", approval="Manual"),
        job_stage("page", "BuildFailed", per="Version"),
        job_stage("late", "Stalled", after="6h"),
        job_stage("better", "Recovered"),
        job_stage("refused", "UploadRejected"),
    ]
    body = {"apiVersion": API_VERSION, "kind": "PPASubscription", "metadata": {"name": "a"}}
    text = yaml.safe_dump(body | {"spec": {"archive": ppa.name, "mode": "Live", "stages": stages}})
    (preview,) = ppaflow("preview", "-", "--since=14d", "-o", "json", stdin=text).json["subscriptions"]
    assert [(run["stage"], run["version"]) for run in preview["runs"]] == [
        ("smoke", "1.0~noble1"),
        ("late", "1.0~noble1"),
        ("late", "1.0~jammy1"),
        ("smoke", "1.0~jammy1"),
        ("ship", "1.0"),
        ("page", "1.1"),
        ("late", "1.1~noble1"),
        ("better", "1.2~noble1"),
        ("smoke", "1.2~noble1"),
        ("ship", "1.2"),
    ]
    assert preview["notPreviewed"] == ["refused"]
