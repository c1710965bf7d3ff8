"""The service description that launchpadlib builds its objects from."""

from collections.abc import Iterable
from enum import Enum
from functools import lru_cache
from typing import Any, get_args, get_origin
from xml.sax.saxutils import quoteattr

from .entries import ENTRY_TYPES
from .operations import OPERATIONS, Operation, Parameter
from .paths import Archives, Person

MEDIA_TYPE = "application/vnd.sun.wadl+xml"
ROOT_LINKS = {
    "archives_collection_link": "/archives",
    "distributions_collection_link": "/distros",
    "people_collection_link": "/people",
    "me_link": "/people/+me",
}
_LINK_TARGETS = {
    "archives": "archives_collection",
    "distributions": "distributions_collection",
    "people": "people_collection",
    "archive": "archive copied_from_archive copy_source_archive dependency target",
    "build": "build",
    "builder": "builder",
    "distribution": "distribution",
    "distro_arch_series": "distro_arch_series nominatedarchindep",
    "distro_series": "distro_series distroseries",
    "package_upload": "packageupload",
    "person": "me owner creator sponsor registrant removed_by subscriber"
    " package_creator package_maintainer package_signer",
    "processor": "processor",
    "source_package_publishing_history": "current_source_publication",
    "webhook": "webhook",
    "archive-page-resource": "ppas_collection",
    "archive_dependency-page-resource": "dependencies_collection",
    "distro_arch_series-page-resource": "architectures_collection",
    "distro_series-page-resource": "series_collection",
    "package_upload_log-page-resource": "logs_collection",
    "processor-page-resource": "processors_collection",
    "webhook-page-resource": "webhooks_collection",
    "webhook_delivery-page-resource": "deliveries_collection",
    "ScalarValue": "total_size",
}
_LINKS = {f"{field}_link": target for target, fields in _LINK_TARGETS.items() for field in fields.split()}
_TOP_LEVEL = {"archives": "archive", "distributions": "distribution", "people": "person"}
_NEVER_SERVED = ("builder", "package_upload_log")


@lru_cache(maxsize=16)
def describe_service(base: str) -> bytes:
    """`base` is the versioned root, with its final slash."""
    parts = [
        '<resources base="@BASE@"><resource path="" type="#service-root"/></resources>',
        _resource_type("service-root", "service-root-json"),
        _representation("service-root-json", ["resource_type_link", *ROOT_LINKS]),
        '<resource_type id="ScalarValue"><method name="GET"><response>'
        '<representation mediaType="application/json"/></response></method></resource_type>',
    ]
    for name, entry_type in _TOP_LEVEL.items():
        parts.append(_resource_type(name, f"{entry_type}-page", _methods(Archives) if name == "archives" else ""))
    for kind, (name, fields) in ENTRY_TYPES.items():
        parts += _entry_type(name, fields, _methods(kind))
    # launchpadlib takes everyone in `people` for a team until it has loaded them.
    parts.append(_resource_type("team", "person-full", _methods(Person)))
    for name in _NEVER_SERVED:
        parts += _entry_type(name, [], "")
    document = (
        '<?xml version="1.0"?>\n<application xmlns="http://research.sun.com/wadl/2006/10"'
        ' xmlns:xsd="http://www.w3.org/2001/XMLSchema">\n' + "\n".join(parts) + "\n</application>\n"
    )
    return document.replace("@BASE@", quoteattr(base)[1:-1]).encode()


def _entry_type(name: str, fields: Iterable[str], methods: str) -> list[str]:
    paging = ["total_size", "total_size_link", "start", "next_collection_link", "prev_collection_link"]
    return [
        _resource_type(name, f"{name}-full", methods),
        _representation(f"{name}-full", ["self_link", "resource_type_link", "http_etag", *fields]),
        _resource_type(f"{name}-page-resource", f"{name}-page"),
        _representation(f"{name}-page", ["resource_type_link", *paging, "entries"]),
    ]


def _resource_type(name: str, representation: str, methods: str = "") -> str:
    plain_get = f'<method name="GET"><response><representation href="@BASE@#{representation}"/></response></method>'
    return f'<resource_type id="{name}">{plain_get}{methods}</resource_type>'


def _representation(name: str, fields: list[str]) -> str:
    return f'<representation id="{name}" mediaType="application/json">{"".join(map(_field, fields))}</representation>'


def _field(name: str) -> str:
    kind = ' type="xsd:dateTime"' if name.startswith("date") or name.endswith("_date") else ""
    link = f'<link resource_type="@BASE@#{_LINKS[name]}"/>' if name in _LINKS else ""
    return f"""<param style="plain" name="{name}" path="$['{name}']"{kind}>{link}</param>"""


def _methods(target: type) -> str:
    return "".join(_method(verb, name, op) for (kind, verb, name), op in OPERATIONS.items() if kind is target)


def _method(verb: str, name: str, operation: Operation) -> str:
    request = f'<param style="query" name="ws.op" required="true" fixed="{name}"/>'
    request += "".join(map(_parameter, operation.parameters))
    if verb == "POST":
        request = f'<representation mediaType="application/x-www-form-urlencoded">{request}</representation>'
    return f'<method name="{verb}"><request>{request}</request>{_response(verb, operation.result)}</method>'


def _parameter(parameter: Parameter) -> str:
    choices = parameter.kind if isinstance(parameter.kind, type) and issubclass(parameter.kind, Enum) else ()
    options = "".join(f'<option value="{choice.value}"/>' for choice in choices)
    required = str(parameter.required).lower()
    return f'<param style="query" name="{parameter.name}" required="{required}">{options}</param>'


def _response(verb: str, result: Any) -> str:
    if get_origin(result) is list:
        content = f'<representation href="@BASE@#{ENTRY_TYPES[get_args(result)[0]][0]}-page"/>'
    elif result not in ENTRY_TYPES:
        return ""
    elif verb == "POST":
        link = f'<link resource_type="@BASE@#{ENTRY_TYPES[result][0]}"/>'
        content = f'<param style="header" name="Location">{link}</param>'
    else:
        content = f'<representation href="@BASE@#{ENTRY_TYPES[result][0]}-full"/>'
    return f"<response>{content}</response>"
