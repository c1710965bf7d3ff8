"""What the /_sim/ controls accept."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from .access import Role
from .faults import Faults
from .world.hooks import PARENT_TYPES
from .world.series import ARCHITECTURES
from .world.states import ArchiveStatus, BuildState, SeriesStatus
from .world.ubuntu import Component, Pocket
from .world.versions import version_key

_NAME = r"[a-z0-9][a-z0-9+.-]*"


def parse_archive(text: object) -> tuple[str, str]:
    match = re.fullmatch(rf"ppa:({_NAME})/(?:ubuntu/)?({_NAME})", str(text))
    if not match:
        raise ValueError(f"{text!r} is not of the form ppa:owner/name")
    return match[1], match[2]


def parse_scope(text: object) -> tuple[str, str] | Literal["ubuntu"]:
    return "ubuntu" if text == "ubuntu" else parse_archive(text)


def _version(text: str) -> str:
    version_key(text)
    return text


def _build_state(name: object) -> BuildState:
    if not isinstance(name, str) or name not in BuildState.__members__:
        raise ValueError(f"{name!r} is not one of {', '.join(BuildState.__members__)}")
    return BuildState[name]


def _architecture(name: str) -> str:
    return name if name in ("any", "all") else _processor(name)


def _processor(name: str) -> str:
    if name not in ARCHITECTURES:
        raise ValueError(f"{name!r} is not one of {', '.join(ARCHITECTURES)}")
    return name


def _installed_path(path: str) -> str:
    root, *parts = path.split("/")
    if root or not parts or {"", ".", ".."}.intersection(parts) or not path.isprintable():
        raise ValueError(f"{path!r} is not a file's absolute path, such as /usr/bin/hello")
    return path


def _or_text(field: str) -> BeforeValidator:
    """Let a bare string stand for an object with only this field."""
    return BeforeValidator(lambda value: {field: value} if isinstance(value, str) else value)


ArchiveKey = Annotated[tuple[str, str], BeforeValidator(parse_archive)]
ArchiveOrUbuntu = Annotated[tuple[str, str] | Literal["ubuntu"], BeforeValidator(parse_scope)]
IndexFault = Literal["truncated", "garbage", "error", "forged"]
PackageName = Annotated[str, Field(pattern=f"^{_NAME}$")]
FieldName = Annotated[str, Field(pattern="^[A-Za-z][A-Za-z0-9-]*$")]
Version = Annotated[str, AfterValidator(_version)]
Processor = Annotated[str, AfterValidator(_processor)]
Date = Annotated[datetime, AfterValidator(lambda date: date if date.tzinfo else date.replace(tzinfo=UTC))]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Body(Strict):
    date: Date | None = None
    notify: bool = True

    def given(self, *but: str) -> dict[str, Any]:
        """The control's own fields that the caller set."""
        return self.model_dump(exclude_unset=True, exclude={*Body.model_fields, *but})


class InArchive(Body):
    archive: ArchiveKey


class OfSource(InArchive):
    package: PackageName
    version: Version
    series: str


class ArchiveBody(InArchive):
    private: bool = False
    private_owner: bool = False
    publish: bool = True
    enabled: bool = True
    signing_key: bool = True
    permit_obsolete_series_uploads: bool = False
    status: ArchiveStatus = ArchiveStatus.ACTIVE
    index_fault: IndexFault | None = None
    processors: list[Processor] | None = None
    subscribed: bool = True
    dependencies: list[ArchiveOrUbuntu] = []


class UbuntuBody(Body):
    series: str | None = None
    architecture: Processor | None = None
    packages: Annotated[str, Field(max_length=64 * 1024 * 1024)] | None = None
    pocket: Pocket = "release"
    component: Component = "main"
    index_fault: IndexFault | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if None in (self.series, self.architecture, self.packages) and self.given().keys() != {"index_fault"}:
            raise ValueError("give series, architecture and packages, or index_fault alone")
        return self


class BinaryBody(Strict):
    name: PackageName
    version: Version | None = None
    architecture: Literal["any", "all"] = "any"
    debug: bool = False
    control: dict[FieldName, str] = {}
    files: dict[Annotated[str, AfterValidator(_installed_path)], str] = {}
    scripts: dict[Literal["preinst", "postinst", "prerm", "postrm"], Annotated[str, Field(pattern="^#!")]] = {}


class FileBody(Strict):
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None
    size: Annotated[int, Field(ge=0)] = 0
    content: str | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.sha256 is None) == (self.content is None):
            raise ValueError("give either sha256 or content")
        return self


class UploadBody(OfSource):
    architectures: list[Annotated[str, AfterValidator(_architecture)]]
    binaries: Annotated[list[Annotated[BinaryBody, _or_text("name")]], Field(min_length=1)] | None = None
    files: dict[Annotated[str, Field(pattern=r"^[^/\s]+$")], Annotated[FileBody, _or_text("sha256")]] = {}
    all_built_on: Processor | None = None

    @model_validator(mode="after")
    def _every_build_has_output(self) -> Self:
        if len(self.architectures) > 1 and {"any", "all"}.intersection(self.architectures):
            raise ValueError('"any" and "all" stand alone in architectures; mark single binaries as "all" instead')
        only_independent = self.binaries and all(binary.architecture == "all" for binary in self.binaries)
        if only_independent and (len(self.architectures) > 1 or self.architectures == ["any"]):
            raise ValueError('every binary is for "all", so architectures must be ["all"]')
        if self.all_built_on and {self.all_built_on, "any", "all"}.isdisjoint(self.architectures):
            raise ValueError("all_built_on must be one of the architectures")
        return self


class RejectBody(InArchive):
    package: str | None = None
    version: str | None = None
    series: str = "resolute"


class BuildBody(OfSource):
    architecture: str
    status: Annotated[BuildState, BeforeValidator(_build_state)] | None = None
    raw_state: str | None = None
    log: str | None = None
    dependencies: str | None = "libmissing-dev"

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.status and "raw_state" not in self.model_fields_set:
            raise ValueError("give status or raw_state")
        return self


class SourceBody(OfSource):
    raw_status: str | None


class PublishBody(InArchive):
    indexes: bool = True
    until: Literal["Pending", "Published"] | None = None


class CopyBody(Body):
    origin: ArchiveKey = Field(alias="from")
    to: ArchiveKey
    package: PackageName
    version: Version
    series: str
    to_series: str | None = None
    include_binaries: bool = True


class SeriesBody(Body):
    series: str = Field(validation_alias=AliasChoices("series", "name"))
    status: SeriesStatus


class TokenBody(Body):
    token: str
    role: Role = Role.OWNER
    write: bool = True
    private: bool = True


class WebhookBody(InArchive):
    url: str
    secret: str | None = None
    event_types: list[str] = list(PARENT_TYPES)


class ScopedBody(Body):
    archive: ArchiveOrUbuntu | None = None


class FaultsBody(ScopedBody, Faults):
    pass
