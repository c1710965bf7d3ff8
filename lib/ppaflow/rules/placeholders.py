"""The PPAFLOW_ variables of a run, and `$(PPAFLOW_NAME)` in the fields of a stage that may hold it."""

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from ppaflow.api.base import Json
from ppaflow.api.stage import Per
from ppaflow.base.errors import Stall
from ppaflow.base.names import version_tag
from ppaflow.base.text import one_line
from ppaflow.rules.fitting import fitted

Path = tuple[str | int, ...]

MAX_CONTEXT = 96_000
"""Linux refuses to start a program with an environment value over 128 KiB."""
MAX_FILLED = 256_000
"""Characters, with room for the value of each placeholder. A key, number or bracket counts too."""
MAX_DEPTH = 32
_ROOM = 256

_ALWAYS = tuple(Per)
_WITH_SERIES = (Per.ARCHITECTURE, Per.RELEASE)
_WITH_PACKAGE = (*_WITH_SERIES, Per.VERSION)
_WITH_VERSION = (*_WITH_PACKAGE, Per.SET)
VARIABLES: dict[str, tuple[Per, ...]] = {
    "PPAFLOW_ARCHIVE": _ALWAYS,
    "PPAFLOW_PACKAGE": _WITH_PACKAGE,
    "PPAFLOW_VERSION": _WITH_VERSION,
    "PPAFLOW_VERSION_TAG": _WITH_VERSION,
    "PPAFLOW_SERIES": _WITH_SERIES,
    "PPAFLOW_SERIES_VERSION": _WITH_SERIES,
    "PPAFLOW_ARCHITECTURE": (Per.ARCHITECTURE,),
    "PPAFLOW_NODE_ARCH": (Per.ARCHITECTURE,),
    "PPAFLOW_TRIGGER": _ALWAYS,
    "PPAFLOW_STAGE": _ALWAYS,
    "PPAFLOW_IDEMPOTENCY_KEY": _ALWAYS,
    "PPAFLOW_CONTEXT": _ALWAYS,
}
"""Each with the runs that have it."""
IN_JOBS = (
    "PPAFLOW_SERIES",
    "PPAFLOW_SERIES_VERSION",
    "PPAFLOW_ARCHITECTURE",
    "PPAFLOW_NODE_ARCH",
    "PPAFLOW_VERSION_TAG",
)
"""Those whose values are legal in an image's tag."""
_NODE_ARCHS = {"amd64v3": "amd64", "armhf": "arm", "i386": "386", "ppc64el": "ppc64le"}

# As in Kubernetes, a doubled $ keeps it as text. The loose spellings are matched only to be refused.
_PLACEHOLDER = re.compile(r"(?P<escape>\$?)\$\((?P<name> {0,8}(?i:PPAFLOW_)[\w -]{0,64})(?P<end>\)?)", re.ASCII)
_SHELL_STYLE = re.compile(r"\$\{?(PPAFLOW_\w{0,64})", re.ASCII)


class BadPlaceholder(Stall):
    """`path` leads to the string at fault."""

    def __init__(self, message: str, path: Path) -> None:
        super().__init__("InvalidStage", message)
        self.path = path


def node_arch(architecture: str) -> str:
    return _NODE_ARCHS.get(architecture, architecture)


def variables(context: Json) -> dict[str, str]:
    """All of VARIABLES. One that the run lacks is empty."""
    keys = ("archive", "package", "version", "series", "architecture", "trigger", "stage")
    values = {f"PPAFLOW_{key.upper()}": context.get(key) or "" for key in keys}
    version, architecture = values["PPAFLOW_VERSION"], values["PPAFLOW_ARCHITECTURE"]
    return values | {
        "PPAFLOW_VERSION_TAG": version and version_tag(version),
        "PPAFLOW_SERIES_VERSION": context.get("seriesVersion") or "",
        "PPAFLOW_NODE_ARCH": node_arch(architecture),
        "PPAFLOW_IDEMPOTENCY_KEY": context.get("idempotencyKey") or "",
        "PPAFLOW_CONTEXT": fitted(context, MAX_CONTEXT),
    }


def fill(template: Any, values: Mapping[str, str]) -> Any:
    """A copy of parsed JSON that has passed `check`. Keys stay as they are, and no value is searched again."""

    def replacement(found: re.Match[str]) -> str:
        if found["escape"]:
            return found[0][1:]
        return values.get(found["name"], found[0]) if found["end"] else found[0]

    if isinstance(template, str):
        return _PLACEHOLDER.sub(replacement, template)
    if isinstance(template, dict):
        return {key: fill(value, values) for key, value in template.items()}
    return [fill(each, values) for each in template] if isinstance(template, list | tuple) else template


def check(template: object, per: Per, allowed: Collection[str] = VARIABLES, at: Path = ()) -> None:
    """Raises BadPlaceholder. It stops at the first thing past a limit, however large the template."""
    size = 0

    def count(characters: int) -> None:
        nonlocal size
        if (size := size + characters) > MAX_FILLED:
            raise BadPlaceholder(f"with its placeholders filled, it could exceed {MAX_FILLED:,} characters.", at)

    def visit(value: object, path: Path) -> None:
        if len(path) - len(at) > MAX_DEPTH:
            raise BadPlaceholder(f"it is nested more than {MAX_DEPTH} deep.", at)
        count(4 + (len(value) if isinstance(value, str) else 0))
        if isinstance(value, str):
            for found in _PLACEHOLDER.finditer(value):
                if not found["escape"] and (fault := _fault(found, per, allowed)):
                    raise BadPlaceholder(fault, path)
                count(MAX_CONTEXT if found["name"] == "PPAFLOW_CONTEXT" else _ROOM)
        elif isinstance(value, dict):
            for key, each in value.items():
                count(len(key))
                visit(each, (*path, key))
        elif isinstance(value, list | tuple):
            for index, each in enumerate(value):
                visit(each, (*path, index))

    visit(template, at)


def _fault(found: re.Match[str], per: Per, allowed: Collection[str]) -> str | None:
    name, shown = found["name"], one_line(found[0], 80)
    if not found["end"]:
        return f"{shown} lacks its closing bracket."
    if name not in VARIABLES:
        near = get_close_matches(name.strip().upper(), list(allowed), 1, 0.8)
        hint = f"Did you mean $({near[0]})?" if near else f"There are {', '.join(allowed)}."
        return f"{shown} is not a placeholder. {hint}"
    if name not in allowed:
        return f"{shown} cannot be used here; use one of {', '.join(allowed)}."
    if per not in VARIABLES[name]:
        return f"a run per {per} has no {shown}. It needs per: {' or '.join(VARIABLES[name])}."
    return None


def check_job(spec: Json, per: Per, at: Path = ()) -> None:
    for path, parent in _job_fields(spec):
        check_job_field(parent[path[-1]], per, (*at, *path))


def check_job_field(text: str, per: Per, at: Path) -> None:
    check(text, per, IN_JOBS, at)
    if found := _SHELL_STYLE.search(text):
        raise BadPlaceholder(f"no shell reads this field, so write $({found[1]}).", at)


def fill_job(spec: Json, values: Mapping[str, str]) -> None:
    """In place."""
    for path, parent in _job_fields(spec):
        parent[path[-1]] = fill(parent[path[-1]], values)


def _job_fields(spec: Json) -> Iterator[tuple[Path, dict[Any, Any]]]:
    """Each image and nodeSelector value, with the mapping that holds it. Elsewhere $(NAME) is Kubernetes' own."""
    for pattern in ("initContainers.*.image", "containers.*.image", "volumes.*.image.reference", "nodeSelector.*"):
        yield from _strings_at(spec, ("template", "spec", *pattern.split(".")), ())


def _strings_at(parent: Any, pattern: tuple[str, ...], path: Path) -> Iterator[tuple[Path, dict[Any, Any]]]:
    """A malformed spec just has fewer. Its dry run says what is wrong."""
    items = parent.items() if isinstance(parent, dict) else enumerate(parent) if isinstance(parent, list) else ()
    for key, value in items:
        if pattern[0] in ("*", key):
            if pattern[1:]:
                yield from _strings_at(value, pattern[1:], (*path, key))
            elif isinstance(value, str):
                yield (*path, key), parent
