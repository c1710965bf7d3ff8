"""Launchpad's entries, parsed once into small frozen values."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote

from ppaflow.api.base import Json
from ppaflow.api.release import Build, ReleaseKey, Source
from ppaflow.base.errors import Stall
from ppaflow.base.text import one_line
from ppaflow.model.series import Series

REDACTED = "tag:launchpad.net:2008:redacted"

_FORM_ERRORS = (LookupError, TypeError, ValueError, AttributeError)
_TITLE = re.compile(r"(?:\S+ build of )?(\S+) (\S+) in (?:ubuntu )?(\S+)(?: [A-Z]+)?")
"""A build's title, or a source's display name."""

T = TypeVar("T")


class BadRow(Stall):
    """One entry that cannot be parsed. `package` and `key` say whose it is, as far as that can be told."""

    def __init__(self, entry: object, cause: Exception, package: str | None) -> None:
        fields = entry.items() if isinstance(entry, dict) else ()
        self._texts = {name: value for name, value in fields if isinstance(value, str) and value != REDACTED}
        title = _TITLE.fullmatch(self._text("title", "display_name"))
        titled = title.groups() if title else ("", "", "")
        self.package = self._text("source_package_name", "package_name") or titled[0] or package
        version = self._text("source_package_version", "package_version") or titled[1]
        link = self._text("distro_series_link", "distroseries_link")
        series = (link or self._text("distro_arch_series_link").rpartition("/")[0]).rpartition("/")[2] or titled[2]
        self.key = ReleaseKey(self.package, version, series) if self.package and version and series else None
        self.status = self._text("status")
        row = "/".join(self._text("self_link").split("/")[-2:]) or "without a link"
        whose = f"{self.package} {version}" if self.package else "an unknown package"
        what = f"it lacks {cause}" if isinstance(cause, KeyError) else type(cause).__name__
        super().__init__("UnexpectedAnswer", f"Launchpad's row {one_line(f'{row} of {whose}')} is unreadable ({what}).")

    def may_be_of(self, package: str) -> bool:
        return self.package in (None, package)

    def may_be_about(self, key: ReleaseKey) -> bool:
        return self.key == key if self.key else self.may_be_of(key.package)

    def is_before(self, time: datetime, field: str) -> bool:
        with suppress(*_FORM_ERRORS):
            return _time(self._texts[field]) < time
        return False

    def _text(self, *names: str) -> str:
        return next(filter(None, map(self._texts.get, names)), "")


def parsed(parse: Callable[[Any], T], body: Any) -> T:
    """Every answer is read through this, so that one of another form is a Stall with its cause, not a crash."""
    try:
        return parse(body)
    except _FORM_ERRORS as error:
        if REDACTED in str(body):
            raise _redacted() from None
        raise Stall("UnexpectedAnswer", f"Launchpad's answer has a new form ({type(error).__name__}).") from None


def parsed_row(parse: Callable[[Any], T], entry: Any, package: str | None = None) -> T:
    try:
        return parse(entry)
    except _FORM_ERRORS as error:
        bad = BadRow(entry, error, package)
        if REDACTED in str(entry) and not bad.key:
            raise _redacted() from None
        raise bad from None


def _redacted() -> Stall:
    return Stall("ArchiveRedacted", "Launchpad redacts what the PPA holds.")


def link_id(link: str) -> int:
    return int(link.rpartition("/")[2])


def date(text: str | None) -> datetime | None:
    return _time(text) if text else None


def _time(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    if not time.tzinfo:
        raise ValueError
    return time


def _name(value: object) -> str:
    """A row that is filed under a null would be lost to its release without a word."""
    if not isinstance(value, str) or value in ("", REDACTED):
        raise ValueError
    return value


def _key(entry: Json, series: str) -> ReleaseKey:
    return ReleaseKey(_name(entry["source_package_name"]), _name(entry["source_package_version"]), _name(series))


class ArchiveInfo(NamedTuple):
    private: bool
    publishes: bool
    signing_key: str | None
    """Its fingerprint."""

    @property
    def has_signing_key(self) -> bool:
        return bool(self.signing_key)


class SourceRow(NamedTuple):
    key: ReleaseKey
    source: Source

    @classmethod
    def parse(cls, entry: Json) -> "SourceRow":
        series = entry["distro_series_link"].rpartition("/")[2]
        # Deleting a superseded source renews date_superseded, but not the other two, if they are set by then.
        removals = (date(entry.get(name)) for name in ("date_superseded", "date_made_pending", "date_removed"))
        upload = entry.get("packageupload_link")
        is_known_upload = upload != REDACTED and not entry.get("copied_from_archive_link")
        source = Source(
            id=link_id(entry["self_link"]),
            status=one_line(entry["status"], 60),
            created_at=entry["date_created"],
            published_at=entry["date_published"],
            removed_at=min(filter(None, removals), default=None),
            upload=link_id(upload) if upload and is_known_upload else None,
        )
        return cls(_key(entry, series), source)


class BuildRow(NamedTuple):
    key: ReleaseKey
    created_at: datetime
    archive_link: str
    build: Build

    @classmethod
    def parse(cls, entry: Json) -> "BuildRow":
        # Builds gained the link only in 2026. The title is "amd64 build of hello 1.0 in ubuntu noble RELEASE".
        link = entry.get("distro_series_link")
        series = link.rpartition("/")[2] if link else entry["title"].split()[-2]
        build = Build(
            id=link_id(entry["self_link"]),
            architecture=entry["arch_tag"],
            state=one_line(entry["buildstate"], 60),
            started_at=entry.get("date_started"),
            built_at=entry["datebuilt"],
            url=entry.get("web_link"),
            log_url=entry.get("upload_log_url") or entry["build_log_url"],
            dependencies=one_line(entry["dependencies"]) if entry.get("dependencies") else None,
            can_retry=entry["can_be_retried"] or None,
        )
        return cls(_key(entry, series), _time(entry["datecreated"]), _name(entry["archive_link"]), build)


class BinaryRow(NamedTuple):
    key: ReleaseKey
    id: int
    name: str
    version: str
    architecture: str
    for_all: bool
    unindexed: bool
    """A ddeb or a udeb, which reads Published but is not in the main index."""
    status: str
    published_at: datetime | None
    build: int
    created_at: datetime
    copied: bool

    @classmethod
    def parse(cls, entry: Json) -> "BinaryRow":
        series, architecture = entry["distro_arch_series_link"].split("/")[-2:]
        return cls(
            _key(entry, series),
            link_id(entry["self_link"]),
            _name(entry["binary_package_name"]),
            _name(entry["binary_package_version"]),
            architecture,
            not entry["architecture_specific"],
            bool(entry.get("is_debug")) or entry.get("section_name") == "debian-installer",
            one_line(entry["status"], 60),
            date(entry["date_published"]),
            link_id(entry["build_link"]),
            _time(entry["date_created"]),
            bool(entry.get("copied_from_archive_link")),
        )


class UploadRow(NamedTuple):
    id: int
    archive_link: str
    status: str
    key: ReleaseKey | None
    architecture: str | None

    @classmethod
    def parse(cls, entry: Json) -> "UploadRow":
        package, version = entry.get("package_name"), entry.get("package_version")
        key = (
            ReleaseKey(package, version, entry["distroseries_link"].rpartition("/")[2]) if package and version else None
        )
        architecture = entry["display_arches"].split(",")[0].strip() if entry.get("contains_build") else None
        return cls(int(entry["id"]), _name(entry["archive_link"]), one_line(entry["status"], 60), key, architecture)


class SourceFile(NamedTuple):
    name: str
    url: str
    sha256: str

    @classmethod
    def parse(cls, entry: Json) -> "SourceFile":
        return cls(unquote(entry["url"].rpartition("/")[2]), entry["url"], entry["sha256"])


def parse_series(entry: Json) -> Series:
    return Series(entry["name"], entry["version"], entry["status"] not in ("Obsolete", "Future"), entry["supported"])
