"""One subscription, checked as the API server and then the operator would check it."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ppaflow.api.base import GROUP
from ppaflow.api.crds import KINDS
from ppaflow.api.stage import InstallAction
from ppaflow.api.subscription import PPASubscription, SubscriptionSpec
from ppaflow.base.errors import Stall
from ppaflow.base.names import MAX_NAME, slug
from ppaflow.model.series import SeriesTable
from ppaflow.rules.compiler import BadSpec, compile_pipeline
from ppaflow.rules.install import job_spec
from ppaflow_cli.inputs import duration_hint, suggestion
from ppaflow_cli.linting.kubernetes_types import DNS_LABEL, check_job, check_labels, check_type
from ppaflow_cli.linting.manifests import Document, Finding, Path

RESOURCE = PPASubscription.resource
_TOP_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status")
_DURATIONS = ("sweepInterval", "retention", "rotationOverlap", "after", "timeout", "startTimeout", "delay", "soak")
_EXPECTED = {
    "string_type": "a string",
    "bool_type": "true or false",
    "int_type": "a whole number",
    "tuple_type": "a list",
    "model_type": "a mapping",
    "dict_type": "a mapping",
}


def is_subscription(document: Document) -> bool:
    """Also one whose kind or apiVersion is mistyped, which would otherwise pass as some other kind."""
    if not isinstance(document.value, dict):
        return False
    kind, group = str(document.value.get("kind")), str(document.value.get("apiVersion")).partition("/")[0]
    others = [each.resource.kind for each in KINDS if each is not PPASubscription]
    return kind.lower() == RESOURCE.kind.lower() or (group == GROUP and kind not in others)


def check_form(document: Document) -> tuple[SubscriptionSpec | None, list[Finding]]:
    """What the API server checks when the subscription is applied."""
    findings = list(_check_head(document))
    findings += [
        document.finding(path, "is given twice. kubectl takes the last; kustomize and Flux refuse.", "warning")
        for path in document.repeated
    ]
    if document.value.get("spec") is None:
        return None, [*findings, document.missing(("spec",))]
    written = _without_nulls(document.value["spec"], SubscriptionSpec)
    try:
        spec = SubscriptionSpec.model_validate_json(json.dumps(written), strict=True, by_name=False)
    except ValidationError as error:
        return None, findings + [_translated(document, each) for each in error.errors()]
    if spec.webhook and not (spec.webhook.secret_ref or spec.webhook.managed):
        message = "give it a secretRef or set managed: true; leave it out to work by polling."
        findings.append(document.finding(("spec", "webhook"), message))
    return spec, findings


def check_meaning(document: Document, spec: SubscriptionSpec, series: SeriesTable) -> list[Finding]:
    """What the operator checks before it calls the subscription Ready."""
    findings = []
    try:
        compile_pipeline(spec, series)
    except BadSpec as bad:
        message = re.sub(r"^(Stage \S+, .*?|[\w.]+): ", "", bad.message)
        findings.append(document.finding(("spec", *bad.path), message))
    for index, stage in enumerate(spec.stages):
        path, written = ("spec", "stages", index), document.value["spec"]["stages"][index]
        if stage.job:
            findings += check_job(document, (*path, "job"), written["job"])
        if stage.install:
            findings += _check_install(document, (*path, "install"), stage.install)
    return findings


def _check_install(document: Document, path: Path, install: InstallAction) -> list[Finding]:
    written = install.dump()
    types = {"env": "List[V1EnvVar]", "resources": "V1ResourceRequirements", "tolerations": "List[V1Toleration]"}
    malformed = [each for name in types for each in check_type(document, (*path, name), written[name], types[name])]
    try:
        return malformed or check_job(document, path, written | {"spec": job_spec(install)})
    except Stall:
        # The compiler says why.
        return []


def names_series(spec: SubscriptionSpec) -> bool:
    matches = (spec.match, *(stage.match for stage in spec.stages))
    return any(m and m.series for m in matches) or any(s.promote and s.promote.series for s in spec.stages)


def _check_head(document: Document) -> Iterator[Finding]:
    value = document.value
    for field, right in (("apiVersion", RESOURCE.api_version), ("kind", RESOURCE.kind)):
        if value.get(field) != right:
            yield document.finding((field,), f"must be {right}.")
    yield from (document.unknown((key,), _TOP_FIELDS) for key in value if key not in _TOP_FIELDS)
    metadata = value.get("metadata") or {}
    if malformed := list(check_type(document, ("metadata",), metadata, "V1ObjectMeta")):
        yield from malformed
        return
    yield from check_labels(document, ("metadata",), metadata)
    if not metadata.get("name"):
        yield document.missing(("metadata", "name"))
    for field, pattern in (("name", rf"{DNS_LABEL}(\.{DNS_LABEL})*"), ("namespace", DNS_LABEL)):
        if (text := metadata.get(field)) and (len(text) > MAX_NAME or not re.fullmatch(pattern, text)):
            yield document.finding(("metadata", field), _not_a_name(text))


def _not_a_name(text: str) -> str:
    return f"must be at most 63 lower-case letters, digits or '-', such as {slug(text, MAX_NAME) or 'nightly'}."


@cache
def _fields(model: type[BaseModel]) -> dict[str, type[BaseModel] | None]:
    """Each field as people write it, with the model that it holds."""

    def held(annotation: Any) -> type[BaseModel] | None:
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            return annotation
        return next(filter(None, map(held, get_args(annotation))), None)

    return {field.alias or name: held(field.annotation) for name, field in model.model_fields.items()}


def _without_nulls(value: Any, model: type[BaseModel] | None) -> Any:
    """The API server takes a known field that is left empty as absent."""
    if model and isinstance(value, list):
        return [_without_nulls(item, model) for item in value]
    if not model or not isinstance(value, dict):
        return value
    fields = _fields(model)
    kept = {key: item for key, item in value.items() if item is not None or key not in fields}
    # pydantic passes over a field's Python name in silence, so it is made unknown.
    return {key if key in fields else f" {key}": _without_nulls(item, fields.get(key)) for key, item in kept.items()}


def _translated(document: Document, error: ErrorDetails) -> Finding:
    path: Path = ("spec", *error["loc"])
    kind, value = error["type"], error["input"]
    if kind == "missing":
        return document.missing(path)
    if kind == "extra_forbidden":
        model: type[BaseModel] = SubscriptionSpec
        for part in path[1:-1]:
            model = _fields(model).get(str(part)) or model
        return document.unknown((*path[:-1], str(path[-1])[1:]), _fields(model))
    if kind == "string_type" and type(value) is int and path[-1] in _DURATIONS:
        return document.finding(path, f"is not a duration{duration_hint(str(value))}")
    if kind in _EXPECTED:
        return document.mistyped(path, _EXPECTED[kind], value)
    if kind in ("enum", "literal_error"):
        choices = re.findall(r"'(\w+)'", error["msg"])
        return document.finding(path, f"must be one of {', '.join(choices)}.{suggestion(str(value), choices)}")
    if kind == "string_pattern_mismatch":
        return document.finding(path, _not_a_name(value))
    if "is not a duration" in error["msg"]:
        return document.finding(path, f"is not a duration{duration_hint(value)}")
    if kind == "string_too_short" and path in document.spellings:
        return document.finding(path, f'is empty, for YAML reads ! as a tag. Quote it: "{document.spellings[path]}".')
    return document.finding(path, f"{error['msg'].removeprefix('Value error, ')}.")
