"""Arguments and options that several commands take."""

import re
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class Until(StrEnum):
    ACCEPTED = "accepted"
    BUILT = "built"
    PUBLISHED = "published"


ArchiveArgument = Annotated[str, Argument(metavar="ARCHIVE", help="A PPA, such as ppa:acme/nightly, or its URL.")]
Packages = Annotated[
    list[str], Argument(metavar="PACKAGE[=VERSION]", help="Source packages, or the .changes files given to dput.")
]
Series = Annotated[list[str] | None, Option(metavar="SERIES", help="Only these series. Repeat it, or use commas.")]
Credentials = Annotated[
    str | None, Option(metavar="FILE", help="Launchpad credentials. Default: the text in PPAFLOW_CREDENTIALS.")
]
Output = Annotated[Format, Option("--output", "-o", case_sensitive=False, help="The form of the result.")]
Since = Annotated[str, Option(metavar="WHEN", help="How far back: a duration such as 14d, or a date.")]
Interval = Annotated[str, Option(metavar="DURATION", help="The longest pause between two looks at Launchpad.")]

Namespace = Annotated[str | None, Option("--namespace", "-n", metavar="NAME", help="Default: the context's.")]
AllNamespaces = Annotated[bool, Option("--all-namespaces", "-A", help="Look in every namespace.")]
Context = Annotated[str | None, Option(metavar="NAME", help="The kubeconfig context to use.")]
Kubeconfig = Annotated[str | None, Option(metavar="FILE", help="Default: KUBECONFIG, or ~/.kube/config.")]
Subscription = Annotated[str | None, Option(metavar="NAME", help="Only this subscription.")]


def cluster_flags_last(arguments: list[str]) -> list[str]:
    """kubectl takes `-n release status` as well as `status -n release`."""
    count = 0
    while count < len(arguments):
        if arguments[count] in ("-n", "--namespace", "--context", "--kubeconfig"):
            count += 2
        elif re.fullmatch(r"-A|--all-namespaces|-n.+|--(namespace|context|kubeconfig)=.*", arguments[count]):
            count += 1
        else:
            return [arguments[count], *arguments[:count], *arguments[count + 1 :]]
    return arguments
