"""From a path under /devel/ to the thing that it names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..access import Role, person_with
from ..errors import NotFound
from ..world.series import ARCHITECTURES, ArchSeries
from ..world.state import World
from ..world.subscriptions import OWNER

ROOT = "/devel"


@dataclass(frozen=True, slots=True)
class Distribution:
    path: str = "/ubuntu"


@dataclass(frozen=True, slots=True)
class Person:
    name: str

    @property
    def path(self) -> str:
        return f"/~{self.name}"


@dataclass(frozen=True, slots=True)
class Processor:
    name: str

    @property
    def path(self) -> str:
        return f"/+processors/{self.name}"


@dataclass(frozen=True, slots=True)
class Archives:
    """The top-level collection, which is always empty and is there for getByReference."""


@dataclass(frozen=True, slots=True)
class Collection:
    """A collection that is an attribute of `parent`, as opposed to the result of an operation."""

    parent: object
    entry_type: str
    entries: Sequence[Any]


ME = Person(OWNER)
_ARCHIVE = r"/~(?P<owner>[^/]+)/\+archive/ubuntu/(?P<name>[^/]+)"
_WEBHOOK = _ARCHIVE + r"/\+webhook/(?P<webhook>\d{1,18})"
_SERIES = r"/ubuntu/(?P<series>[^/]+)"
_ID = r"(?P<id>\d{1,18})"
_PATTERNS = {
    kind: re.compile(pattern + "/?")
    for kind, pattern in {
        "service-root": "",
        "archive": _ARCHIVE,
        "source": _ARCHIVE + r"/\+sourcepub/" + _ID,
        "binary": _ARCHIVE + r"/\+binarypub/" + _ID,
        "build": _ARCHIVE + r"/\+build/" + _ID,
        "webhooks": _ARCHIVE + "/webhooks",
        "processors": _ARCHIVE + "/processors",
        "dependencies": _ARCHIVE + "/dependencies",
        "file": _ARCHIVE + r"/\+files/(?P<file>[^/]+)",
        "dependency": _ARCHIVE + r"/\+dependency/" + _ID,
        "subscription": _ARCHIVE + r"/\+subscriptions/(?P<person>[^/]+)",
        "webhook": _WEBHOOK,
        "deliveries": _WEBHOOK + "/deliveries",
        "delivery": _WEBHOOK + r"/\+delivery/" + _ID,
        "old-archive": r"/~(?P<owner>[^/]+)/\+archive/(?!ubuntu/)(?P<name>[^/]+)(?P<rest>/.+)?",
        "archives": "/archives",
        "me": r"/people/\+me(?P<rest>/.+)?",
        "ppas": r"/~(?P<person>[^/]+)/ppas",
        "person": r"/~(?P<person>[^/]+)",
        "processor": r"/\+processors/(?P<architecture>[^/]+)",
        "distribution": "/ubuntu",
        "all-series": "/ubuntu/series",
        "series": _SERIES,
        "architectures": _SERIES + "/architectures",
        "upload": _SERIES + r"/\+upload/" + _ID,
        "upload-logs": _SERIES + r"/\+upload/" + _ID + "/logs",
        "architecture": _SERIES + r"/(?P<architecture>[^/]+)",
    }.items()
}


def classify(path: str) -> tuple[str, dict[str, str]]:
    for kind, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(path):
            return kind, match.groupdict("")
    return "unknown", {}


def resolve(world: World, path: str) -> Any:
    kind, parts = classify(path)
    try:
        if "owner" in parts:
            return _under_archive(world, kind, parts)
        if "series" in parts:
            return _under_series(world, kind, parts)
        return _top_level(world, kind, parts)
    except KeyError:
        raise NotFound(f"Object: <Launchpad>, name: {path!r}") from None


def _under_archive(world: World, kind: str, parts: dict[str, str]) -> object:
    archive = world.archives[parts["owner"], parts["name"]]
    match kind:
        case "source":
            return archive.sources.by_id[int(parts["id"])]
        case "binary":
            return archive.binaries.by_id[int(parts["id"])]
        case "build":
            return archive.builds[int(parts["id"])]
        case "webhooks":
            return Collection(archive, "webhook", list(archive.webhooks.values()))
        case "processors":
            return Collection(archive, "processor", [Processor(name) for name in archive.processors or ARCHITECTURES])
        case "subscription":
            return archive.subscriptions[parts["person"]]
        case "dependencies":
            return Collection(archive, "archive_dependency", archive.dependencies)
        case "dependency":
            return {each.id: each for each in archive.dependencies}[int(parts["id"])]
        case "archive" | "old-archive" | "file":
            return archive
    webhook = archive.webhooks[int(parts["webhook"])]
    if kind == "webhook":
        return webhook
    now = world.now()
    if kind == "deliveries":
        kept = [delivery for delivery in reversed(webhook.deliveries.values()) if not delivery.pruned(now)]
        return Collection(webhook, "webhook_delivery", kept)
    delivery = webhook.deliveries[int(parts["id"])]
    if delivery.pruned(now):
        raise KeyError(delivery.id)
    return delivery


def _under_series(world: World, kind: str, parts: dict[str, str]) -> object:
    series = world.series[parts["series"]]
    match kind:
        case "series":
            return series
        case "architectures":
            return Collection(series, "distro_arch_series", [ArchSeries(series, name) for name in series.architectures])
        case "architecture" if parts["architecture"] in series.architectures:
            return ArchSeries(series, parts["architecture"])
    upload = world.uploads[int(parts["id"])]
    if upload.series is not series:
        raise KeyError(upload.id)
    return upload if kind == "upload" else Collection(upload, "package_upload_log", [])


def _top_level(world: World, kind: str, parts: dict[str, str]) -> object:
    match kind:
        case "archives":
            return Archives()
        case "distribution":
            return Distribution()
        case "all-series":
            return Collection(Distribution(), "distro_series", list(world.series.values()))
        case "processor" if parts["architecture"] in ARCHITECTURES:
            return Processor(parts["architecture"])
        case "person" | "ppas" if parts["person"] in {*map(person_with, Role), *(owner for owner, _ in world.archives)}:
            person = Person(parts["person"])
            owned = [world.archives[key] for key in sorted(world.archives) if key[0] == person.name]
            return person if kind == "person" else Collection(person, "archive", owned)
    raise KeyError(kind)


def parse_reference(reference: str) -> tuple[str, str] | None:
    """The owner and name in ~owner/ubuntu/name or ppa:owner/ubuntu/name."""
    match = re.fullmatch(r"(?:~|ppa:)([^/]+)/ubuntu/([^/]+)", reference)
    return (match[1], match[2]) if match else None
