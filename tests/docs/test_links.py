"""Every link into the repository leads somewhere: in the manual, and in messages, alerts and the chart."""

import os
import re

import pytest

from docs.pages import PAGES, ROOT, prose

SHIPPED = ("action", "charts", "cli", "deploy", "docker", "lib", "operator", "qa", "receiver", "sandbox")
TEXT = (".py", ".yaml", ".yml", ".json", ".txt", ".tpl", ".html", ".sh", ".md")


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(target):
    path, _, anchor = target.partition("#")
    return (ROOT / path).exists() and (not anchor or anchor in anchors(PAGES.get(path, "")))


def links(name):
    """Each as a path from the repository's root."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(#[^)]*)?\)", prose(PAGES[name])):
        yield (os.path.normpath(os.path.join(os.path.dirname(name), path)) if path else name) + anchor


def test_a_missing_page_or_heading_is_noticed():
    assert resolves("docs/runbook.md#did-the-webhook-come")
    assert not resolves("docs/runbook.md#no-such-heading")
    assert not resolves("docs/no-such-page.md")


@pytest.mark.parametrize("name", PAGES)
def test_the_links_of_a_page_resolve(name):
    assert [link for link in links(name) if not resolves(link)] == []


def test_the_readme_leads_to_every_page():
    assert PAGES.keys() - {link.partition("#")[0] for link in links("README.md")} == {"README.md"}


def test_the_pages_that_the_product_names_exist():
    files = [*ROOT.glob("*.yml"), ROOT / "Makefile", ROOT / "Dockerfile"]
    files += [path for top in SHIPPED for path in (ROOT / top).rglob("*") if path.suffix in TEXT]
    named = {link for path in files for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", path.read_text())}
    assert "docs/runbook.md#ppaflowstagefailed" in named
    assert [link for link in named if not resolves(link)] == []


def test_the_source_files_that_the_manual_names_exist():
    files = [str(path) for top in (*SHIPPED, "tests") for path in (ROOT / top).rglob("*.py")]
    named = {name for page in PAGES.values() for name in re.findall(r"`([\w/]+\.py)`", page)}
    assert "engine/passes.py" in named
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []
