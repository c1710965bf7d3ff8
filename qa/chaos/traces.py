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
        found = [each for each in objects[kind] if work.package in (each["spec"].get(field), *_members(each))]
        yield from map(_state, found) if found else [f"no {kind}"]


def _members(record: Object) -> Iterator[str]:
    return (each["package"] for each in record.get("status", {}).get("members", ()))


def _state(record: Object) -> str:
    meta, status = record["metadata"], record.get("status", {})
    is_done = "ppaflow.dev/done" in meta.get("labels", {})
    said = " ".join(f"{each.get('reason')}: {each.get('message')}" for each in status.get("conditions") or [status])
    said += "".join(f" A copy is {e['state']}, requested at {e.get('requestedAt')}." for e in status.get("copies", ()))
    return f"{record['kind']} {meta['name']}, {'done' if is_done else 'open'}, {status.get('phase')}. {said}"
