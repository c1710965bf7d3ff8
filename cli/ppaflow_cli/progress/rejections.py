"""Why an upload that is absent can never arrive. Launchpad tells a rejection only by e-mail."""

import re
from collections.abc import Sequence

from ppaflow.api.release import ReleaseKey
from ppaflow.base.text import listing
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import SourceRow
from ppaflow.model.states import ACTIVE
from ppaflow.model.versions import by_version, compare
from ppaflow.rules.schemes import Scheme
from ppaflow.rules.version_forms import is_glob
from ppaflow_cli.progress import changes
from ppaflow_cli.progress.targets import Target

ONCE = "Launchpad takes each version once"


class Rejections:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._checksums: dict[int, changes.Checksums] = {}
        self._takes_closed: bool | None = None

    async def other_upload(self, target: Target, source: int) -> str | None:
        """For a version that is there."""
        if not (different := changes.different_file(target.checksums, await self._files(source))):
            return None
        cause = f"its {different} is not the one in {target.file}"
        return f"The PPA holds another upload of this version: {cause}. {ONCE}, so upload a higher one."

    async def cause(self, target: Target, history: Sequence[SourceRow], scheme: Scheme) -> str | None:
        """A version that was typed may also come as a copy, so less is sure of it than of a .changes file."""
        if target.file and (cause := await self._of_files(target, history)):
            return cause
        causes = [await self._in_series(target, series, history, scheme) for series in target.places]
        return " ".join(filter(None, causes)) if causes and all(causes) else None

    async def _of_files(self, target: Target, history: Sequence[SourceRow]) -> str | None:
        if binary := changes.binary_file(target.checksums):
            return f"{target.file} has binaries, such as {binary}, and a PPA takes only sources. Use `debuild -S`."
        if same := [row for row in history if row.key.version == target.version]:
            found = f"waiting for {' or '.join(target.places)}, found in {listing(sorted(r.key.series for r in same))}"
            # Where it came as a copy, another may follow.
            if await self.other_upload(target, same[0].source.id) or any(row.source.upload for row in same):
                return (
                    f"This version is in another series: {found}. {ONCE}, so give each series a version of its own, "
                    "or copy it with `ppaflow promote --to-series`."
                )
        # All that have one upstream version share its tarballs, so any of them tells.
        upstream = _upstream(target.version or "")
        if other := next((r for r in history if _upstream(r.key.version) == upstream and r not in same), None):
            name = changes.clashing_file(target.checksums, await self._files(other.source.id))
            if name:
                return (
                    f"The PPA has another {name}, from {other.key.version}, and keeps one file of each name. "
                    "Build with that file, or raise the upstream version."
                )
        return None

    async def _in_series(self, target: Target, series: str, history: Sequence[SourceRow], scheme: Scheme) -> str | None:
        if not scheme.series.is_open(series) and not await self._takes_closed_series():
            return f"{series} is closed: it is obsolete, and takes no uploads or copies."
        active = (key for key, source in history if key.series == series and source.status in ACTIVE)
        highest = max(active, key=lambda key: by_version(key.version), default=None)
        if highest and _is_past(highest, target, scheme):
            epoch, colon, _ = highest.version.partition(":")
            if colon and not target.file and ":" not in (target.version or ""):
                # File names and tags leave the epoch out.
                return f"{series} has {highest.version}, with an epoch. Did you mean {epoch}:{target.version}?"
            return f"{target.version} is lower than {highest.version}, which {series} has. Upload a higher version."
        return None

    async def _takes_closed_series(self) -> bool:
        if self._takes_closed is None:
            archive = await self._reader.load(self._reader.archive.path) or {}
            self._takes_closed = bool(archive.get("permit_obsolete_series_uploads"))
        return self._takes_closed

    async def _files(self, source: int) -> changes.Checksums:
        if not self._checksums.get(source):
            self._checksums[source] = {each.name: each.sha256 for each in await self._reader.source_files(source)}
        return self._checksums[source]


def _is_past(key: ReleaseKey, target: Target, scheme: Scheme) -> bool:
    version = target.version
    if not version or is_glob(version) or compare(key.version, version) <= 0:
        return False
    # What was typed may be a base version, and 1.0+noble1 is above 1.0+git1.
    return bool(target.file) or (compare(scheme.base(key), version) > 0 and not key.version.startswith(version))


def _upstream(version: str) -> str:
    return re.sub(r"^[0-9]+:|-[^-]*$", "", version)
