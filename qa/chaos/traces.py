"""What the cluster holds about a stage that never started, which shows where it is stuck."""

from collections.abc import Iterator, Mapping

from ppaflow_sandbox.kube import Object
from qa.chaos.starts import Work


def traces(work: Work, objects: Mapping[str, list[Object]]) -> Iterator[str]:
    """All the package's runs, since the stage may be waiting for another."""
    for kind, field in (
        ("stageruns", "package"),
        ("packagereleases", "package"),
        ("packageuploadevents", "packageName"),
    ):
        found = [each for each in objects[kind] if each["spec"].get(field) == work.package]
        yield from map(_state, found) if found else [f"no {kind}"]


def _state(record: Object) -> str:
    meta, status = record["metadata"], record.get("status", {})
    is_done = "ppaflow.dev/done" in meta.get("labels", {})
    said = " ".join(f"{each.get('reason')}: {each.get('message')}" for each in status.get("conditions") or [status])
    return f"{record['kind']} {meta['name']}, {'done' if is_done else 'open'}, {status.get('phase')}. {said}"
