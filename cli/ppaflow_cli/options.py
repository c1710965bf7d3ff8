"""Arguments and options that several commands take."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

TEXT_FOR_A_FILE = "--credentials takes a file's name. Its text goes in PPAFLOW_CREDENTIALS."


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class Until(StrEnum):
    ACCEPTED = "accepted"
    BUILT = "built"
    PUBLISHED = "published"


ArchiveArgument = Annotated[str, Argument(metavar="ARCHIVE", help="A PPA, such as ppa:acme/nightly, or its URL.")]
Packages = Annotated[
    list[str] | None,
    Argument(metavar="PACKAGE[=VERSION]", help="Source packages, or the .changes files given to dput."),
]
Exclude = Annotated[list[str] | None, Option(metavar="GLOB", help="Leave these packages out of the whole PPA.")]
Series = Annotated[list[str] | None, Option(metavar="SERIES", help="Only these series. Repeat it, or use commas.")]
SeriesSuffix = Annotated[
    str | None, Option(metavar="GLOB", help="The end of the version that differs between series, such as '~mine*'.")
]
Assume = Annotated[
    list[str] | None, Option(metavar="GLOB", help="Packages that users get elsewhere, such as a vendor's repository.")
]
Credentials = Annotated[
    str | None, Option(metavar="FILE", help="Launchpad credentials. Default: the text in PPAFLOW_CREDENTIALS.")
]
Output = Annotated[Format, Option("--output", "-o", case_sensitive=False, help="The form of the result.")]
Since = Annotated[str, Option(metavar="WHEN", help="How far back: a duration such as 14d, or a date.")]
Timeout = Annotated[str, Option(metavar="DURATION", help="Give up after this long. 0 looks once.")]
Interval = Annotated[str, Option(metavar="DURATION", help="The longest pause between two looks at Launchpad.")]
ManifestNamespace = Annotated[str | None, Option("--namespace", "-n", metavar="NAME", help="The manifest's namespace.")]
MetricsPort = Annotated[int, Option(min=1, max=65535, help="Port for /metrics, /healthz and /readyz.")]
