"""The lines of a `StageFailed` alert. Runs that ended with the same words share one entry."""

import re
from collections.abc import Iterator

from ppaflow.api.base import Json
from ppaflow.api.run import RunPhase
from ppaflow_operator.actions.notify.markup import block, code, names

_OWN = ("version", "package", "series", "architecture")


def failed_runs(context: Json) -> list[Json]:
    return [each for each in context["results"] if RunPhase(each["phase"]).failed]


def entries(runs: list[Json], limit: int) -> Iterator[str]:
    """The commonest first. `limit` is the length of each one's words."""
    alike: dict[tuple[str, int | None, str], list[Json]] = {}
    for run in runs:
        alike.setdefault((run["stage"], run["exitCode"], _pattern(run)), []).append(run)
    has_stages = len({run["stage"] for run in runs}) > 1
    for same in sorted(alike.values(), key=len, reverse=True):
        first = same[0]
        parts = ["•", f"{len(same)} runs," if same[1:] else "", f"{code(first['stage'])} of" * has_stages, where(same)]
        start = " ".join(filter(None, parts))
        such_as = "such as " if any(_words(run) != _words(first) for run in same) else ""
        if first["terminationMessage"]:
            ending = f", with words {such_as}these" if such_as else ""
            yield f"{start}: exit code {first['exitCode']}{ending}\n{block(first['terminationMessage'], limit)}"
        else:
            yield f"{start}: {such_as}{code(first['message'] or first['phase'], limit)}"


def _words(run: Json) -> str:
    return str(run["terminationMessage"] or run["message"])


def _pattern(run: Json) -> str:
    """Its words without its own names, by which 54 runs with one cause would differ."""
    # Kubernetes cuts a Job's name to 58 characters in the names of its Pods.
    words = re.sub(re.escape(run["run"][:58]) + "[a-z0-9-]*", "", _words(run))
    for name in filter(None, map(run.__getitem__, _OWN)):
        words = re.sub(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", "", words)
    return words


def where(runs: list[Json]) -> str:
    versions, packages, series, architectures = (sorted({run[field] for run in runs} - {None}) for field in _OWN)
    is_one = len(versions) == 1 and len(packages) <= 1
    what = code(" ".join(packages + versions), 150) if is_one else names(packages or versions, limit=150)
    parts = [
        what if packages or versions else "the snapshot",
        f"in {names(series, limit=100)}" if series else "",
        f"on {names(architectures, limit=100)}" if architectures else "",
    ]
    return " ".join(filter(None, parts))
