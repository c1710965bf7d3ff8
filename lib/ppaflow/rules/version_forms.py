"""What a version that a person types stands for. Every command shares this rule."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from ppaflow.api.release import ReleaseKey
from ppaflow.rules.schemes import Scheme


def is_glob(version: str) -> bool:
    return any(each in version for each in "*?[")


def meant_by(version: str | None, keys: Iterable[ReleaseKey], scheme: Scheme) -> list[list[ReleaseKey]]:
    """Those of one package's `keys` that it names, by release and oldest first. A command takes the last.

    It is that very version if there is one, or else a base version. A glob may match either, and None matches all.
    """
    keys = set(keys)
    if exact := sorted(key for key in keys if key.version == version):
        return [exact]
    glob = version or "*"
    found = (
        release
        if any(fnmatchcase(scheme.base(key), glob) for key in release)
        else [key for key in release if fnmatchcase(key.version, glob)]
        for release in scheme.releases(keys)
    )
    return list(filter(None, found))
