"""How a build moves from state to state."""

from ..errors import Refusal
from .hooks import BINARY_BUILD
from .packages import Build
from .state import Transaction
from .states import ANNOUNCED, RETRIABLE, BuildState
from .uploads import reject, upload_binaries

_UNFINISHED = (BuildState.NEEDSBUILD, BuildState.BUILDING, BuildState.GATHERING, BuildState.CANCELLING)
_AFTER_SUCCESS = (BuildState.UPLOADING, BuildState.FULLYBUILT, BuildState.FAILEDTOUPLOAD)
_NEED_NO_BUILDER = (BuildState.NEEDSBUILD, BuildState.CANCELLED, BuildState.SUPERSEDED)


def advance(tx: Transaction, build: Build, target: BuildState, log: str | None, dependencies: str | None) -> None:
    """Take a build to `target` through the states between, a retry included, unless Launchpad would divert it."""
    if build.state is BuildState.FULLYBUILT:
        if target is not BuildState.FULLYBUILT:
            raise Refusal("The build succeeded, and that is final. Upload a new version.")
        return
    if build.state in RETRIABLE or target is BuildState.NEEDSBUILD:
        _reset(tx, build)
    if build.state is BuildState.NEEDSBUILD and target not in _NEED_NO_BUILDER:
        if build.archive.closed_to(build.series):
            target = BuildState.FAILEDTOBUILD
        elif not build.latest_source.active:
            target = BuildState.SUPERSEDED
        else:
            build.date_started = tx.now
            build.date_first_dispatched = build.date_first_dispatched or tx.now
    elif target in _AFTER_SUCCESS and not build.latest_source.active:
        target = BuildState.SUPERSEDED
    if target in _UNFINISHED:
        build.log = build.date_built = None
    elif build.date_started:
        build.log, build.log_state = log, "CANCELLING" if target is BuildState.CANCELLED else "BUILDING"
        build.date_built = build.date_built or tx.now
    if target is BuildState.MANUALDEPWAIT:
        build.dependencies = dependencies
    _enter(tx, build, target)


def retry(tx: Transaction, build: Build) -> None:
    if build.state not in RETRIABLE:
        raise Refusal(f"Build {build.id} cannot be retried.")
    _reset(tx, build)


def cancel(tx: Transaction, build: Build) -> None:
    if build.state is BuildState.NEEDSBUILD:
        _enter(tx, build, BuildState.CANCELLED)
    elif build.state is BuildState.BUILDING:
        _enter(tx, build, BuildState.CANCELLING)


def _reset(tx: Transaction, build: Build) -> None:
    build.date_started = build.date_built = build.log = build.dependencies = None
    _enter(tx, build, BuildState.NEEDSBUILD)


def _enter(tx: Transaction, build: Build, state: BuildState) -> None:
    build.state, build.raw_state = state, None
    build.archive.changed()
    if state is BuildState.FAILEDTOUPLOAD:
        reject(tx, build.archive, build.series, f"the binaries of build {build.id} were refused")
    if state in ANNOUNCED:
        tx.emit(
            build.archive,
            BINARY_BUILD,
            state.name.lower(),
            build=build.path,
            status=state.name,
            source_package_name=build.release.name,
            buildlog=build.log_path and tx.origin + build.log_path,
        )
    if state is BuildState.FULLYBUILT:
        upload_binaries(tx, build)
