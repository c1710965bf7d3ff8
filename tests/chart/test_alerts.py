import re

import pytest
import yaml

from chart.programs import CHART, ROOT, debian_program, render
from ppaflow_sandbox.commands import run

RULES = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"][0]["rules"]
CASES = ROOT / "tests/chart/alerts_test.yaml"


def rendered_rules(namespace="ppaflow", **values):
    found = render(namespace, monitoring={"prometheusRule": {"enabled": True, **values}})
    return found["PrometheusRule", "ppaflow"]["spec"]["groups"][0]["rules"]


def test_alerts_fire_when_they_should_and_not_before():
    assert "SUCCESS" in run(debian_program("promtool", "prometheus"), "test", "rules", CASES)


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_an_alert_has_both_cases_and_a_runbook_section(rule):
    cases = yaml.load(CASES.read_text(), yaml.CSafeLoader)["tests"]
    checks = [check for case in cases for check in case["alert_rule_test"]]
    assert {"exp_alerts" in check for check in checks if check["alertname"] == rule["alert"]} == {True, False}
    assert f"\n### {rule['alert']}\n" in (ROOT / "docs/runbook.md").read_text()


def test_the_chart_ships_the_rules_that_were_tested():
    assert rendered_rules() == RULES


def test_rules_follow_the_namespace_and_the_values():
    rules = rendered_rules(
        "ci",
        runbookURL="https://wiki.example.com/ppaflow",
        alertLabels={"team": "release"},
        disabled=["PPAFlowReceiverDown"],
        overrides={"PPAFlowBuildFailed": {"for": "1h", "labels": {"severity": "info"}}},
    )
    by_name = {rule["alert"]: rule for rule in rules}
    assert {rule["alert"] for rule in RULES} - by_name.keys() == {"PPAFlowReceiverDown"}
    assert set(re.findall(r'\bnamespace="(\w+)"', "".join(rule["expr"] for rule in rules))) == {"ci"}
    changed = by_name["PPAFlowBuildFailed"]
    assert (changed["for"], changed["labels"]) == ("1h", {"severity": "info", "team": "release"})
    assert changed["annotations"]["runbook_url"] == "https://wiki.example.com/ppaflow#ppaflowbuildfailed"
