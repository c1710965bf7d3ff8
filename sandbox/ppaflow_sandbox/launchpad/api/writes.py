"""The operations on builds and packages that change something."""

from ..access import ANONYMOUS, require
from ..errors import NotFound, Refusal
from ..world import builds, publisher
from ..world.archive import Archive
from ..world.copies import Copy, closed_destination, copy_now
from ..world.packages import BinaryPublication, Build, Source
from ..world.series import Series
from ..world.states import Pocket
from .call import Call
from .operations import operation
from .paths import Person


@operation("POST", "retry")
def retry_build(call: Call, build: Build) -> None:
    require(call.caller.uploads, "retry")
    builds.retry(call.tx, build)


@operation("POST", "cancel")
def cancel_build(call: Call, build: Build) -> None:
    require(call.caller.uploads, "cancel")
    builds.cancel(call.tx, build)


@operation("POST", "requestDeletion")
def delete_source(call: Call, source: Source, removal_comment: str | None = None) -> None:
    require(call.caller.uploads, "requestDeletion")
    publisher.delete(call.tx, source, removal_comment)


@operation("POST", "requestDeletion")
def delete_binary(call: Call, row: BinaryPublication, removal_comment: str | None = None) -> None:
    require(call.caller.uploads, "requestDeletion")
    publisher.delete_binary(call.tx, row, removal_comment)


@operation("POST", "copyPackage", needs_write=False)
def copy_package(
    call: Call,
    archive: Archive,
    source_name: str,
    version: str,
    from_archive: Archive,
    to_pocket: str,
    to_series: str | None = None,
    from_series: str | None = None,
    from_pocket: str | None = None,
    include_binaries: bool = False,
    unembargo: bool = False,
    move: bool = False,
    sponsored: Person | None = None,
    auto_approve: bool = False,
    silent: bool = False,
    phased_update_percentage: int | None = None,
) -> None:
    require(call.caller.views(archive), "copyPackage")
    series = _series(call, to_series)
    source = _exact_source(call, from_archive, source_name, version, _series(call, from_series), from_pocket)
    _queue(call, [Copy(source, archive, series or source.series, include_binaries, unembargo, move)], to_pocket)


@operation("POST", "copyPackages", needs_write=False)
def copy_packages(
    call: Call,
    archive: Archive,
    source_names: list[str],
    from_archive: Archive,
    to_pocket: str,
    to_series: str | None = None,
    from_series: str | None = None,
    include_binaries: bool = False,
    unembargo: bool = False,
    sponsored: Person | None = None,
    auto_approve: bool = False,
    silent: bool = False,
) -> None:
    require(call.caller.views(archive), "copyPackages")
    series = _series(call, to_series)
    sources = _newest_sources(call, from_archive, source_names, _series(call, from_series))
    _queue(call, [Copy(s, archive, series or s.series, include_binaries, unembargo) for s in sources], to_pocket)


@operation("POST", "syncSource")
def sync_source(
    call: Call,
    archive: Archive,
    source_name: str,
    version: str,
    from_archive: Archive,
    to_pocket: str,
    to_series: str | None = None,
    include_binaries: bool = False,
) -> None:
    require(call.caller.uploads and call.caller.views(archive), "syncSource")
    source = _exact_source(call, from_archive, source_name, version)
    _sync(call, archive, [source], to_pocket, to_series, include_binaries)


@operation("POST", "syncSources")
def sync_sources(
    call: Call,
    archive: Archive,
    source_names: list[str],
    from_archive: Archive,
    to_pocket: str,
    to_series: str | None = None,
    from_series: str | None = None,
    include_binaries: bool = False,
) -> None:
    require(call.caller.uploads and call.caller.views(archive), "syncSources")
    sources = _newest_sources(call, from_archive, source_names, _series(call, from_series))
    _sync(call, archive, sources, to_pocket, to_series, include_binaries)


def _queue(call: Call, copies: list[Copy], pocket: str) -> None:
    """Only permission is checked now. A conflict is found when the copy runs, and the caller never hears of it."""
    _check_pocket(pocket)
    if call.caller is ANONYMOUS:
        raise Refusal("Cannot check copy permissions (no requester).")
    if not call.caller.uploads:
        raise Refusal("Signer has no upload rights to this PPA.")
    for copy in copies:
        if reason := closed_destination(copy):
            raise Refusal(reason)
    for copy in copies:
        call.simulator.queue_copy(copy)


def _sync(
    call: Call, archive: Archive, sources: list[Source], pocket: str, to_series: str | None, include_binaries: bool
) -> None:
    _check_pocket(pocket)
    series = _series(call, to_series)
    copy_now(call.tx, [Copy(s, archive, series or s.series, include_binaries, unembargo=True) for s in sources])


def _exact_source(
    call: Call, origin: Archive, name: str, version: str, series: Series | None = None, pocket: str | None = None
) -> Source:
    _check_origin(call, origin, [name])
    source = origin.find_source(name, version, series)
    if not source or (pocket and _pocket(pocket) is not Pocket.RELEASE):
        raise Refusal(f"{name} is not published in {origin.displayname}.")
    return source


def _newest_sources(call: Call, origin: Archive, names: list[str], series: Series | None) -> list[Source]:
    _check_origin(call, origin, names)
    sources = []
    for name in names:
        active = [s for s in origin.sources.by_name.get(name, []) if s.active and series in (None, s.series)]
        if active:
            sources.append(max(active, key=lambda source: (source.version_key, source.id)))
    if not sources:
        raise Refusal(f"None of the supplied package names are published in {origin.displayname}.")
    return sources


def _check_origin(call: Call, origin: Archive, names: list[str]) -> None:
    for name in names:
        if name not in call.tx.world.source_names:
            raise NotFound(f"No such source package: '{name}'.")
    require(call.caller.lists(origin), "getPublishedSources")


def _series(call: Call, name: str | None) -> Series | None:
    return None if name is None else call.tx.world.series_named(name)


def _pocket(name: str) -> Pocket:
    if name.upper() not in Pocket.__members__:
        raise NotFound(f"No such pocket: '{name.upper()}'.")
    return Pocket[name.upper()]


def _check_pocket(name: str) -> None:
    if _pocket(name) is not Pocket.RELEASE:
        raise Refusal("PPA uploads must be for the RELEASE pocket.")
