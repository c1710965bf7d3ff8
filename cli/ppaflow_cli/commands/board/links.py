"""Where links lead."""

import re

from ppaflow.api.release import ReleaseKey
from ppaflow.base.names import object_name
from ppaflow_cli.cluster.access import Followed


def page_name(followed: Followed, key: ReleaseKey) -> str:
    """The same on every machine, live or static, so that links can be shared. It is safe as a file's name."""
    return object_name(f"{key.package}-{key.version}", followed.namespace, followed.name, key.package, key.version)


def is_web_address(url: str | None) -> bool:
    """Any other scheme could run a script."""
    return bool(url and re.fullmatch(r"https?://[^\s/\\@]+(/\S*)?", url))
