"""Parts of a manifest that Kubernetes defines, checked against its client's models."""

import re
from collections.abc import Iterator
from typing import Any

from kubernetes.aio.client import models

from ppaflow.rules import kueue
from ppaflow_cli.linting.manifests import Document, Finding, Path

_SCALARS: dict[str, tuple[tuple[type, ...], str]] = {
    "str": ((str,), "a string"),
    "datetime": ((str,), "a string"),
    "int": ((int,), "a whole number"),
    "float": ((int, float), "a number"),
    "bool": ((bool,), "true or false"),
}
# The models call these strings, but the API takes numbers too.
_QUANTITIES = {"limits", "requests", "overhead", "sizeLimit", "divisor"}
_QUANTITY = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?"
_LABEL_VALUE = r"([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?"
_LABEL_KEY = r"([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
DNS_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"


def check_type(document: Document, path: Path, value: Any, type_name: str) -> Iterator[Finding]:
    if value is None or type_name == "object":
        return
    if items := re.fullmatch(r"List\[(.*)\]", type_name):
        if not isinstance(value, list):
            yield document.mistyped(path, "a list", value)
            return
        for index, item in enumerate(value):
            yield from check_type(document, (*path, index), {} if item is None and "V1" in items[1] else item, items[1])
    elif type_name in _SCALARS:
        yield from _check_scalar(document, path, value, type_name)
    elif not isinstance(value, dict):
        yield document.mistyped(path, "a mapping", value)
    elif values := re.fullmatch(r"Dict\[str, (.*)\]", type_name):
        for key, item in value.items():
            yield from check_type(document, (*path, key), item, values[1])
    else:
        yield from _check_model(document, path, value, getattr(models, type_name))


def _check_scalar(document: Document, path: Path, value: object, type_name: str) -> Iterator[Finding]:
    types, expected = _SCALARS[type_name]
    if path[-1] in ("sizeLimit", "divisor") or (path[-2] in _QUANTITIES and isinstance(path[-1], str)):
        if not re.fullmatch(_QUANTITY, str(value).strip()):
            yield document.finding(path, "must be a quantity, such as 500m or 256Mi.")
    elif type(value) not in types:
        yield document.mistyped(path, expected, value)


def _check_model(document: Document, path: Path, value: dict[str, Any], model: Any) -> Iterator[Finding]:
    attributes = {key: name for name, key in model.attribute_map.items()}
    for key, item in value.items():
        if key in attributes:
            yield from check_type(document, (*path, key), item, model.openapi_types[attributes[key]])
        else:
            yield document.unknown((*path, key), attributes)
    for name, field in model.model_fields.items():
        if field.is_required() and name in model.attribute_map and value.get(model.attribute_map[name]) is None:
            yield document.missing((*path, model.attribute_map[name]))


def check_labels(document: Document, path: Path, metadata: dict[str, Any]) -> Iterator[Finding]:
    for field in ("labels", "annotations"):
        for key, value in (metadata.get(field) or {}).items():
            if not re.fullmatch(_LABEL_KEY, key if field == "labels" else key.lower()):
                yield document.finding((*path, field, key), "is not a legal key, such as example.com/team.")
            elif field == "labels" and not re.fullmatch(_LABEL_VALUE, value or ""):
                yield document.finding((*path, field, key), "must be at most 63 letters, digits, '-', '_' or '.'.")


def check_job(document: Document, path: Path, job: dict[str, Any]) -> list[Finding]:
    """The form of a stage's Job and then, if that is right, the commonest mistakes in its values."""
    malformed = list(check_type(document, (*path, "spec"), job["spec"], "V1JobSpec"))
    return malformed or list(_check_job_values(document, path, job))


def _check_job_values(document: Document, path: Path, job: dict[str, Any]) -> Iterator[Finding]:
    spec, template = job["spec"], job["spec"]["template"]
    yield from check_labels(document, (*path, "metadata"), job.get("metadata") or {})
    if kueue.QUEUE_LABEL in ((job.get("metadata") or {}).get("labels") or {}):
        yield document.finding((*path, "metadata", "labels", kueue.QUEUE_LABEL), kueue.REFUSAL)
    for name in ("backoffLimit", "activeDeadlineSeconds", "parallelism", "completions", "ttlSecondsAfterFinished"):
        if (spec.get(name) or 0) < 0:
            yield document.finding((*path, "spec", name), "cannot be negative.")
    yield from check_labels(document, (*path, "spec", "template", "metadata"), template.get("metadata") or {})
    path, pod = (*path, "spec", "template", "spec"), template.get("spec") or {}
    if not pod.get("containers"):
        yield document.finding((*path, "containers"), "needs a container.")
    if pod.get("restartPolicy") not in (None, "Never", "OnFailure"):
        yield document.finding((*path, "restartPolicy"), "must be Never or OnFailure in a Job.")
    volumes = [volume["name"] for volume in pod.get("volumes") or ()]
    names: set[str] = set()
    for field in ("initContainers", "containers"):
        for index, container in enumerate(pod.get(field) or ()):
            if container["name"] in names:
                yield document.finding((*path, field, index, "name"), "two containers have this name.")
            names.add(container["name"])
            yield from _check_container(document, (*path, field, index), container, volumes)


def _check_container(
    document: Document, path: Path, container: dict[str, Any], volumes: list[str]
) -> Iterator[Finding]:
    if not re.fullmatch(DNS_LABEL, container["name"]):
        yield document.finding((*path, "name"), "must be at most 63 lower-case letters, digits or '-'.")
    if not container.get("image"):
        yield document.missing((*path, "image"))
    if container.get("imagePullPolicy") not in (None, "Always", "IfNotPresent", "Never"):
        yield document.finding((*path, "imagePullPolicy"), "must be Always, IfNotPresent or Never.")
    for index, mount in enumerate(container.get("volumeMounts") or ()):
        if mount["name"] not in volumes:
            yield document.finding((*path, "volumeMounts", index, "name"), f"the Pod has no volume {mount['name']}.")
