"""Field types for what people write. Each states its check for pydantic and, as CEL, for the API server."""

from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from ppaflow.api.base import Json, Model, rules
from ppaflow.base.clock import DURATION_HINT, DURATION_PATTERN, parse_duration
from ppaflow.model.archive import ARCHIVE_HINT, ARCHIVE_PATTERN, Archive

NAME_PATTERN = r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"
STAGE_PATTERN = r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"


class Written(Model):
    """Part of a spec that people write, where an unknown field is a mistake."""

    model_config = ConfigDict(extra="forbid")


def _archive(text: str) -> str:
    Archive.parse(text)
    return text


def _duration(text: str) -> str:
    parse_duration(text)
    return text


def _interval(text: str) -> str:
    if parse_duration(text).total_seconds() < 1:
        raise ValueError("must be 1s at least")
    return text


_IS_DURATION = (f"self.matches(r'{DURATION_PATTERN}')", f"is not a duration: {DURATION_HINT}")
_IS_A_SECOND = (
    # CEL has no days. Read as hours, any sensible number of them is still over a second.
    f"!self.matches(r'{DURATION_PATTERN}') || duration(self.trim().replace('d', 'h')) >= duration('1s')",
    "must be 1s at least",
)
NAMES_A_PPA = (f"self.matches(r'{ARCHIVE_PATTERN}')", f"does not name a PPA: {ARCHIVE_HINT}")

ArchiveName = Annotated[str, Field(max_length=512, json_schema_extra=rules(NAMES_A_PPA)), AfterValidator(_archive)]
Duration = Annotated[str, Field(max_length=32, json_schema_extra=rules(_IS_DURATION)), AfterValidator(_duration)]
Interval = Annotated[
    str, Field(max_length=32, json_schema_extra=rules(_IS_DURATION, _IS_A_SECOND)), AfterValidator(_interval)
]
StageName = Annotated[str, Field(max_length=63, pattern=STAGE_PATTERN)]
Pattern = Annotated[str, Field(min_length=1, max_length=256)]
Patterns = Annotated[tuple[Pattern, ...], Field(max_length=1000)]
Anything = Annotated[Json, Field(json_schema_extra={"x-kubernetes-preserve-unknown-fields": True})]


class SecretRef(Written):
    name: str = Field(max_length=253, pattern=NAME_PATTERN)
    """A Secret in the subscription's namespace."""


class SecretKeyRef(SecretRef):
    key: str = Field(min_length=1, max_length=253)
    """The key in that Secret. Spaces and newlines around the value are ignored."""


class Match(Written):
    """Globs. Any one in a field must match, and every field. One that starts with ! excludes, and wins."""

    packages: Patterns = ()
    """Source package names, such as "acme-*"."""
    versions: Patterns = ()
    """Whole Debian versions, such as "!*~rc*". Quote them: YAML reads 1.10 as a number."""
    series: Patterns = ()
    """Ubuntu series by name or number, such as noble or "24.04"."""
    architectures: Patterns = ()
    """Build architectures, such as "!riscv64"."""
