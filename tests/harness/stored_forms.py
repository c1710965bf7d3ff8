"""What the API server makes of an object on its way in and out, for MemoryKube."""

import re
from base64 import b64encode
from functools import cache

from ppaflow.api.base import GROUP
from ppaflow.api.crds import manifests

_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?", re.ASCII)


def complete(body):
    meta = body["metadata"]
    meta.pop("managedFields", None)
    for key in ("labels", "annotations", "finalizers", "ownerReferences"):
        if not meta.get(key):
            meta.pop(key, None)
    if body["kind"] == "Job":
        body["spec"].setdefault("suspend", False)
    elif body["kind"] == "PPASubscription":
        _fill_defaults(body, _subscription_schema())
    elif body["kind"] == "Secret":
        for key, text in body.pop("stringData", {}).items():
            body.setdefault("data", {})[key] = b64encode(text.encode()).decode()
    if not body.get("data"):
        body.pop("data", None)


def invalid_text(meta):
    labels = meta.get("labels", {}).values()
    pairs = [(_NAME, meta["name"]), *((_LABEL_VALUE, each) for each in labels)]
    return [text for pattern, text in pairs if not pattern.fullmatch(text)]


def as_listed(body):
    """Kubernetes' own kinds lose their type in a list."""
    if body["apiVersion"].startswith(GROUP):
        return body
    return {key: value for key, value in body.items() if key not in ("apiVersion", "kind")}


@cache
def _subscription_schema():
    [crd] = [each for each in manifests() if each["spec"]["names"]["kind"] == "PPASubscription"]
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]


def _fill_defaults(value, schema):
    if isinstance(value, list):
        for each in value:
            _fill_defaults(each, schema.get("items", {}))
    elif isinstance(value, dict):
        for key, field in schema.get("properties", {}).items():
            if "default" in field:
                value.setdefault(key, {} if field["default"] == {} else field["default"])
            _fill_defaults(value.get(key), field)
