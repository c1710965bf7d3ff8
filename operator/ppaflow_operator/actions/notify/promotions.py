"""The lines about a promotion: its announcement, and the request to approve it. They are few, however much it holds."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.model.archive import Archive
from ppaflow_operator.actions.notify.markup import code, counted, link, names

MAX_CHANGES = 6
"""Lines."""


class Change(NamedTuple):
    """What happens to one package, or to several alike."""

    version: str
    series: tuple[str, ...]
    replaces: tuple[str, ...]
    is_new: bool


def shipped(context: Json) -> list[Json]:
    return [copy for copy in context["copies"] if copy["change"] != "Skipped"]


def announcement(context: Json) -> str:
    there = shipped(context)
    news = _news(there)
    verb = "is now in" if news else "was already in"
    headline = f"{_subject(news or there)} {verb} {destinations(news or there)}"
    stages = {copy["stage"] for copy in there}
    approvers = [each["by"] for each in context["approvals"] if each["stage"] in stages]
    return f"{headline}, approved by {names(approvers, 3, 200)}" if approvers else headline


def request(context: Json) -> str:
    there = shipped(context)
    return f"{_subject(_news(there) or there)} awaits approval to go to {destinations(there)}"


def destinations(copies: Iterable[Json]) -> str:
    return names((copy["archive"] for copy in copies), 3, 200)


def changes(context: Json) -> Iterator[str]:
    there = shipped(context)
    news = _news(there)
    if any(copy["change"] == "Planned" for copy in there):
        yield "What is there now could not be read, so this is all that it covers:"
    alike = list(_changes(news).items())
    for (version, series, replaces, is_new), packages in alike[:MAX_CHANGES]:
        before = f"{names(replaces, 2, 100)} → " if replaces else ""
        yield f"• {names(packages, limit=150)}: {before}{code(version, 100)}{' (new)' * is_new} in {names(series)}"
    if more := {package for _, packages in alike[MAX_CHANGES:] for package in packages}:
        yield f"• and {counted(len(more), 'more package')}"
    if skipped := [copy["message"] or copy["package"] for copy in context["copies"] if copy["change"] == "Skipped"]:
        yield f"Left out: {names(skipped, 2)}"
    same = len({copy["package"] for copy in there} - {copy["package"] for copy in news})
    note = "Nothing changes there." if not news else f"{counted(same, 'other package')} unchanged." if same else ""
    page = link(f"https://launchpad.net{Archive.parse((news or there)[0]['archive']).path}/+packages", "Open the PPA")
    yield f"{note} {page}".strip()


def _news(copies: list[Json]) -> list[Json]:
    return [copy for copy in copies if copy["change"] != "AlreadyThere"]


def _subject(copies: list[Json]) -> str:
    packages, versions = {copy["package"] for copy in copies}, {change.version for change in _changes(copies)}
    if len(versions) > 1:
        return f"An update of {code(min(packages)) if len(packages) == 1 else counted(len(packages), 'package')}"
    return code(" ".join((*packages, *versions)) if len(packages) == 1 else min(versions))


def _changes(copies: Iterable[Json]) -> dict[Change, list[str]]:
    """With the packages of each. Versions that differ only by their series are named by their base."""
    releases: dict[tuple[str, str], list[Json]] = {}
    for copy in copies:
        releases.setdefault((copy["package"], copy["baseVersion"]), []).append(copy)
    found: dict[Change, list[str]] = {}
    for (package, base), own in sorted(releases.items()):
        version = own[0]["version"] if len({copy["version"] for copy in own}) == 1 else base
        replaces = {
            copy["replaces"].removesuffix(copy["version"].removeprefix(version)) for copy in own if copy["replaces"]
        }
        series = tuple(sorted({copy["series"] for copy in own}))
        is_new = all(copy["change"] == "New" for copy in own)
        found.setdefault(Change(version, series, tuple(sorted(replaces)), is_new), []).append(package)
    return found
