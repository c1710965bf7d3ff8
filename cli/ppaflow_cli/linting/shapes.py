"""The words for a field that is unknown, missing or of the wrong type."""

import json
from collections.abc import Iterable

from ppaflow_cli.inputs import suggestion
from ppaflow_cli.linting.manifests import Document, Finding, Path


def unknown(document: Document, path: Path, known: Iterable[str]) -> Finding:
    return document.finding(path, f"unknown field.{suggestion(str(path[-1]), known)}")


def missing(document: Document, path: Path) -> Finding:
    return document.finding(path, "is required.")


def mistyped(document: Document, path: Path, expected: str, value: object) -> Finding:
    hint = ""
    if expected == "a string" and value is not None and path in document.spellings:
        hint = f' Quote it: "{document.spellings[path]}".'
    elif expected == "a list" and isinstance(value, str):
        hint = f" Write [{json.dumps(value[:80])}]."
    elif expected in ("true or false", "a whole number") and isinstance(value, str) and path not in document.spellings:
        hint = " Write it without quotes." if value.isdigit() or value.lower() in ("true", "false") else ""
    return document.finding(path, f"must be {expected}.{hint}")
