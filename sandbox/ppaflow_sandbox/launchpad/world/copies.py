"""Copying a source, with or without its binaries, and the conflicts that refuse a copy."""

from dataclasses import dataclass

from ..errors import Refusal
from .archive import Archive
from .packages import Binary, Build, Source
from .publisher import delete
from .queries import summarise
from .series import Series
from .state import Transaction
from .states import Files
from .uploads import add_binaries, add_missing_builds, add_source


@dataclass(eq=False, frozen=True, slots=True)
class Copy:
    source: Source
    archive: Archive
    series: Series
    include_binaries: bool
    unembargo: bool = False
    move: bool = False


def copy_now(tx: Transaction, copies: list[Copy]) -> None:
    """All or nothing."""
    for copy in copies:
        if conflict := _conflict(copy):
            source = copy.source
            raise Refusal(f"{source.name} {source.version} in {source.series.name} ({conflict})")
    for copy in copies:
        _carry_out(tx, copy)


def run_queued(tx: Transaction, copy: Copy) -> None:
    """Nothing in the API shows that a queued copy was refused."""
    if copy in copy.archive.queued_copies:
        copy.archive.queued_copies.remove(copy)
        try:
            copy_now(tx, [copy])
        except Refusal as refusal:
            copy.archive.refused_copies.append(str(refusal))


def closed_destination(copy: Copy) -> str | None:
    if not copy.archive.open:
        return f"{copy.archive.shorthand} is disabled."
    if copy.archive.closed_to(copy.series):
        return f"{copy.series.name} is obsolete and will not accept new uploads."
    return None


def _conflict(copy: Copy) -> str | None:
    source = copy.source
    if reason := closed_destination(copy):
        return reason
    if source.files is not Files.KEPT:
        return "source contains expired files"
    if copy.include_binaries and not source.binaries:
        return "source has no binaries to be copied"
    if copy.include_binaries and any(row.files is not Files.KEPT for row in source.binaries):
        return "source has expired binaries"
    if reason := _same_version_conflict(copy):
        return reason
    if name := copy.archive.conflicting_file(source.release):
        return f"{name} already exists in destination archive with different contents."
    newest = copy.archive.newest_active(source.name, copy.series)
    if newest and source.version_key < newest.version_key:
        there = copy.series.name
        return f"version older than the {newest.name} {newest.version} in {there} published in {there}"
    if not (source.release.public or copy.archive.private or copy.unembargo):
        return "Cannot copy restricted files to a public archive without explicit unembargo option."
    return None


def _same_version_conflict(copy: Copy) -> str | None:
    source = copy.source
    there: set[tuple[Build, Binary]] = set()
    for rival in copy.archive.versions.get((source.name, source.version), []):
        if rival.release is not source.release:
            return "a different source with the same version is published in the destination archive"
        if rival.series is copy.series and copy.archive is source.archive and copy.include_binaries:
            continue
        status, _ = summarise(rival)
        if status in ("NEEDSBUILD", "BUILDING"):
            return f"same version already building in the destination archive for {rival.series.name.title()}"
        if status == "FULLYBUILT_PENDING":
            return (
                f"same version has unpublished binaries in the destination archive for {rival.series.name.title()}, "
                "please wait for them to be published before copying"
            )
        there.update(_built(rival))
    if there and not copy.include_binaries:
        return "same version already has published binaries in the destination archive"
    if not there.issubset(_built(source)):
        return "binaries conflicting with the existing ones"
    return None


def _built(source: Source) -> list[tuple[Build, Binary]]:
    newest_first = sorted(source.binaries, key=lambda row: -row.id)
    return list(dict.fromkeys((row.build, row.binary) for row in newest_first))


def _carry_out(tx: Transaction, copy: Copy) -> None:
    origin = copy.source
    target = copy.archive.find_source(origin.name, origin.version, copy.series)
    if not (target and target.active):
        target = add_source(tx, copy.archive, copy.series, origin.release)
        target.copied_from = origin.archive
    if copy.include_binaries:
        for build, binary in _built(origin):
            add_binaries(tx, copy.archive, copy.series, build, binary, copied_from=origin.archive)
    add_missing_builds(tx, target)
    if copy.move:
        delete(tx, origin, f"Moved to {copy.series.name} in {copy.archive.shorthand}")
