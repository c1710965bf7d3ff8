"""The reference pages name all that a user can set, type or scrape, and their examples are valid."""

import re
import textwrap

import pytest
import typer
import yaml

from cli.command import ppaflow
from docs.pages import PAGES, ROOT, blocks, quoted
from ppaflow_cli.main import app
from ppaflow_operator.manager.gauges import Gauges
from ppaflow_operator.settings import OperatorSettings
from ppaflow_receiver.settings import ReceiverSettings

COMMANDS = typer.main.get_command(app).commands
SOURCE = "".join(
    path.read_text() for top in ("cli", "lib", "operator", "receiver") for path in (ROOT / top).rglob("*.py")
)


def named_in(*pages):
    return {word for page in pages for word in quoted(PAGES[f"docs/{page}.md"])}


def load(path):
    return yaml.load((ROOT / path).read_text(), yaml.CSafeLoader)


def test_every_setting_is_on_the_settings_page_and_no_other():
    settings = {
        f"PPAFLOW_{name.upper()}" for kind in (OperatorSettings, ReceiverSettings) for name in kind.model_fields
    }
    settings |= {"PPAFLOW_CREDENTIALS", "PPAFLOW_SANDBOX_NODE", "PPAFLOW_TOOLS"}
    assert {name for name in named_in("settings") if name.startswith("PPAFLOW_")} == settings


def test_every_chart_value_is_on_the_settings_page():
    assert load("charts/ppaflow/values.yaml").keys() - named_in("settings") == set()


def names_in(schema):
    yield from schema.get("enum", ())
    if "items" in schema:
        yield from names_in(schema["items"])
    for name, field in schema.get("properties", {}).items():
        yield name
        yield from names_in(field)


def test_every_field_and_choice_of_a_subscription_is_described():
    [crd] = (ROOT / "deploy/crds").glob("*ppasubscriptions*")
    names = set(names_in(load(crd)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]))
    assert {"timeZone", "Snapshot"} <= names
    # The singular is only a spelling that is forgiven.
    assert names - named_in("subscription", "actions", "notifications") == {"CloudEvent"}


def test_every_command_is_listed_and_no_other():
    table = PAGES["docs/cli.md"].partition("\n## ")[0].partition("|---")[2]
    assert quoted(table) == COMMANDS.keys()


def test_every_command_line_in_the_manual_has_real_options():
    lines = [
        line for page in PAGES.values() for line in re.findall(r"(?:^|\$ |`)ppaflow ([a-z]+)([^`#|\n]*)", page, re.M)
    ]
    lines = [(name, rest) for name, rest in lines if name in COMMANDS.keys() - {"sandbox"}]
    assert len(lines) > 50
    for name, rest in lines:
        known = {option for each in COMMANDS[name].params for option in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r" (--?[a-z][a-z-]*)", rest)) <= known, f"ppaflow {name}{rest}"


def test_every_metric_is_on_the_monitoring_page_and_no_other():
    made = re.findall(r'(Counter|Gauge|Histogram)\(\s*"(ppaflow_\w+)"', SOURCE)
    made += [(family.type.title(), family.name) for family in Gauges({}).collect()]
    metrics = {name.removesuffix("_total") + "_total" if kind == "Counter" else name for kind, name in made}
    assert {name for name in named_in("monitoring") if name.startswith("ppaflow_")} == metrics


def test_every_alert_is_on_the_monitoring_page_and_no_other():
    alerts = re.findall(r"alert: (\w+)", (ROOT / "charts/ppaflow/files/alerts.yaml").read_text())
    assert set(re.findall(r"(?m)^\| \[(PPAFlow\w+)\]", PAGES["docs/monitoring.md"])) == set(alerts)


def test_every_example_is_listed():
    assert [path.name for path in (ROOT / "deploy/examples").iterdir() if path.name not in PAGES["docs/howto.md"]] == []


def subscriptions():
    """Whole ones, also in a shell's here-document, and lists of stages."""
    for name, page in PAGES.items():
        for language, text in blocks(page):
            if "kind: PPASubscription" in text:
                yield name, text.partition("<<END\n")[2].partition("\nEND")[0].replace("$PPA\n", "ppa:a/b\n") or text
            elif language == "yaml" and text.startswith("- {name:"):
                head = "apiVersion: ppaflow.dev/v1alpha1\nkind: PPASubscription\nmetadata: {name: a}\nspec:\n"
                yield name, f"{head}  archive: ppa:a/b\n  stages:\n{textwrap.indent(text, '  ')}"


@pytest.mark.usefixtures("simulator")
def test_every_subscription_in_the_manual_passes_lint(tmp_path):
    found = list(subscriptions())
    assert {"README.md", "docs/tutorial.md", "docs/install.md", "docs/howto.md"} <= {name for name, _ in found}
    for number, (name, text) in enumerate(found):
        (tmp_path / f"{name.replace('/', '-')}-{number}.yaml").write_text(text)
    assert ppaflow("lint", tmp_path) == (0, f"{len(found)} subscriptions in {len(found)} files: no errors.\n", "")
