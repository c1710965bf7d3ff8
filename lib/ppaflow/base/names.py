"""Object names and labels. A name is a readable slug plus a hash of the exact identity."""

import hashlib
import json
import re
from collections.abc import Iterable

from ppaflow.base.memo import memoize

SUBSCRIPTION_LABEL = "ppaflow.dev/subscription"
STAGE_LABEL = "ppaflow.dev/stage"
PACKAGE_LABEL = "ppaflow.dev/package"
DONE_LABEL = "ppaflow.dev/done"
MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
NOT_DONE = f"!{DONE_LABEL}"

MAX_NAME = 63


def slug(text: str, limit: int) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:limit].rstrip("-")


def digest(*identity: str | None, length: int = 12) -> str:
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:length]


def object_name(readable: str, *identity: str | None) -> str:
    """Legal as a Job name and as a label value. `1.0~rc1` and `1.0+rc1` share a slug but not a hash."""
    suffix = digest(*identity)
    return f"{slug(readable, MAX_NAME - len(suffix) - 1)}-{suffix}".lstrip("-")


@memoize(4096)
def package_label(package: str | None) -> str:
    """The package's own name where a label can hold it. No package has an underscore, so nothing collides."""
    if package is None:
        return "no_package"
    if re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?", package):
        return package
    return f"{slug(package, 50) or 'x'}_{digest(package)}"


def package_selector(packages: Iterable[str | None]) -> str:
    return f"{PACKAGE_LABEL} in ({','.join(sorted(set(map(package_label, packages))))})"


def state_name(subscription: str, archive: str) -> str:
    """The ConfigMap that holds a subscription's horizons, floor and cursor."""
    return object_name(f"ppaflow-{subscription}", subscription, archive)


def version_tag(version: str) -> str:
    """A legal image tag: the version itself where it is one, and never the same for two versions."""
    tag = re.sub(r"[^A-Za-z0-9.-]", "-", version).lstrip(".-")[:110]
    return tag if tag == version else f"{tag}_{digest(version, length=8)}"
