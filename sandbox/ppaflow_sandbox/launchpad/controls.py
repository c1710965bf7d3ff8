"""The /_sim/ controls, which play the uploaders, builders and publisher that the API only reports on."""

import inspect
from collections.abc import Callable
from typing import Any

import orjson
from aiohttp import web
from pydantic import ValidationError

from . import bodies
from .access import Caller
from .errors import NotFound, Refusal, describe
from .simulator import SIMULATOR, Simulator, origin_of
from .world import builds, copies, hooks, publisher, uploads
from .world.archive import Dependency, archive_path
from .world.documents import source_file
from .world.packages import Binary, Release, Source, SourceFile
from .world.state import Transaction
from .world.states import ArchiveStatus

routes = web.RouteTableDef()


def _archive(simulator: Simulator, tx: Transaction, body: bodies.ArchiveBody) -> None:
    archive = tx.world.ensure_archive(*body.archive)
    for name, value in body.given("archive", "subscribed", "dependencies").items():
        setattr(archive, name, value)
    if "dependencies" in body.model_fields_set:
        others = [None if key == "ubuntu" else tx.world.ensure_archive(*key) for key in body.dependencies]
        archive.dependencies = [Dependency(archive, other, id, tx.now) for id, other in enumerate(others, 1)]
    if "subscribed" in body.model_fields_set:
        archive.set_subscribed(body.subscribed)
    if archive.status is not ArchiveStatus.ACTIVE:
        archive.webhooks.clear()
    if archive.status is ArchiveStatus.DELETED:
        publisher.delete_archive(tx, archive)


def _ubuntu(simulator: Simulator, tx: Transaction, body: bodies.UbuntuBody) -> None:
    if body.series is not None and body.architecture and body.packages is not None:
        suite = simulator.ubuntu.suite(tx.world.series_named(body.series), body.pocket)
        suite.replace(body.component, body.architecture, body.packages.encode(), tx.now)
    if "index_fault" in body.model_fields_set:
        simulator.ubuntu.index_fault = body.index_fault


def _upload(simulator: Simulator, tx: Transaction, body: bodies.UploadBody) -> None:
    archive, series = tx.world.ensure_archive(*body.archive), tx.world.series.get(body.series)
    if not series:
        uploads.reject(tx, archive, tx.world.current_series, f"unable to find the series {body.series}")
        return
    independent = body.architectures == ["all"]
    binaries = tuple(
        Binary(
            binary.name,
            binary.version or body.version,
            independent or binary.architecture == "all",
            binary.debug,
            tuple(binary.control.items()),
            tuple(binary.files.items()),
            tuple(binary.scripts.items()),
        )
        for binary in body.binaries or [bodies.BinaryBody(name=body.package)]
    )
    files = {
        name: SourceFile(file.sha256, file.size) if file.sha256 else source_file((file.content or "").encode())
        for name, file in body.files.items()
    }
    release = Release(body.package, body.version, tuple(body.architectures), binaries, files, body.all_built_on)
    uploads.upload_source(tx, archive, series, release)


def _reject(simulator: Simulator, tx: Transaction, body: bodies.RejectBody) -> None:
    given = {"package_name": body.package, "package_version": body.version}
    names = {key: value for key, value in given.items() if value is not None}
    archive = tx.world.ensure_archive(*body.archive)
    uploads.reject(tx, archive, tx.world.series_named(body.series), "rejected on request", **names)


def _build(simulator: Simulator, tx: Transaction, body: bodies.BuildBody) -> None:
    source = _find_source(tx, body.archive, body)
    # The archive's own build wins over one whose binaries were copied in.
    found = {build.architecture: build for build in sorted(source.builds, key=lambda b: b.archive is source.archive)}
    makes_all = next((build for build in found.values() if build.builds_independent), None)
    build = makes_all if body.architecture == "all" else found.get(body.architecture)
    if not build:
        has = ", ".join(found) or "none"
        raise Refusal(f"{body.package} {body.version} has no {body.architecture} build in {body.series}; it has {has}.")
    if body.status:
        usual_log = f"Building {body.package} {body.version} on {build.architecture}\nStatus: {body.status}\n"
        log = body.log if "log" in body.model_fields_set else usual_log
        builds.advance(tx, build, body.status, log, body.dependencies)
    build.raw_state = body.raw_state
    build.archive.changed()


def _source(simulator: Simulator, tx: Transaction, body: bodies.SourceBody) -> None:
    source = _find_source(tx, body.archive, body)
    source.raw_status = body.raw_status
    source.archive.changed()


def _publish(simulator: Simulator, tx: Transaction, body: bodies.PublishBody) -> None:
    archive = tx.world.ensure_archive(*body.archive)
    for copy in list(archive.queued_copies):
        copies.run_queued(tx, copy)
    last_step = {
        "Pending": publisher.Step.ACCEPT,
        "Published": publisher.Step.PUBLISH,
        None: publisher.Step.INDEX if body.indexes else publisher.Step.SUPERSEDE,
    }[body.until]
    publisher.run_publisher(tx, archive, last_step)


def _copy(simulator: Simulator, tx: Transaction, body: bodies.CopyBody) -> None:
    target = tx.world.ensure_archive(*body.to)
    series = tx.world.series_named(body.to_series or body.series)
    source = _find_source(tx, body.origin, body)
    copies.copy_now(tx, [copies.Copy(source, target, series, body.include_binaries, unembargo=True)])


def _delete(simulator: Simulator, tx: Transaction, body: bodies.OfSource) -> None:
    publisher.delete(tx, _find_source(tx, body.archive, body), "Deleted on request")


def _series(simulator: Simulator, tx: Transaction, body: bodies.SeriesBody) -> None:
    tx.world.series_named(body.series).status = body.status


def _token(simulator: Simulator, tx: Transaction, body: bodies.TokenBody) -> None:
    simulator.tokens[body.token] = Caller(body.role, body.write, body.private)


def _webhook(simulator: Simulator, tx: Transaction, body: bodies.WebhookBody) -> None:
    hooks.add_webhook(tx, tx.world.ensure_archive(*body.archive), body.url, body.event_types, body.secret)


def _faults(simulator: Simulator, tx: Transaction, body: bodies.FaultsBody) -> None:
    simulator.faults.update(_scope(body.archive), body.given("archive"))


def _reset_stats(simulator: Simulator, tx: Transaction, body: bodies.ScopedBody) -> None:
    simulator.stats.reset(_scope(body.archive))


CONTROLS: dict[str, Callable[[Simulator, Transaction, Any], None]] = {
    "archive": _archive,
    "ubuntu": _ubuntu,
    "upload": _upload,
    "reject": _reject,
    "build": _build,
    "source": _source,
    "publish": _publish,
    "copy": _copy,
    "delete": _delete,
    "series": _series,
    "token": _token,
    "webhook": _webhook,
    "faults": _faults,
    "stats": _reset_stats,
}
_BODIES = {name: inspect.get_annotations(control)["body"] for name, control in CONTROLS.items()}


def apply(simulator: Simulator, name: str, document: object, origin: str = "") -> dict[str, Any]:
    """Run a control on one body or a list of them. A list stops at the first that is refused."""
    if name not in CONTROLS:
        raise NotFound(f"There is no control {name!r}. There are: {', '.join(CONTROLS)}.")
    answer: dict[str, Any] = {"events": []}
    for index, item in enumerate(document if isinstance(document, list) else [document]):
        try:
            body = _BODIES[name].model_validate(item)
            tx = simulator.world.begin(origin, body.date)
            CONTROLS[name](simulator, tx, body)
        except (ValidationError, Refusal) as error:
            problem = describe(error) if isinstance(error, ValidationError) else str(error)
            raise Refusal(f"item {index}: {problem}" if isinstance(document, list) else problem) from error
        if body.notify:
            simulator.courier.announce(tx)
        answer["events"] += [{"type": event.type, "payload": event.payload} for event in tx.events]
        if tx.rejections:
            answer.setdefault("rejections", []).extend(tx.rejections)
    return answer


@routes.post("/_sim/{name}")
async def _post_control(request: web.Request) -> web.Response:
    try:
        document = orjson.loads(await request.read() or b"{}")
    except orjson.JSONDecodeError as error:
        raise Refusal(f"The body is not JSON: {error}") from error
    answer = apply(request.app[SIMULATOR], request.match_info["name"], document, origin_of(request))
    return web.json_response(body=orjson.dumps(answer))


@routes.get("/_sim/stats")
async def _get_stats(request: web.Request) -> web.Response:
    simulator = request.app[SIMULATOR]
    try:
        # An unescaped + in a query arrives as a space, which no name has.
        key = bodies.parse_scope(request.query["archive"].replace(" ", "+")) if "archive" in request.query else None
    except ValueError as error:
        raise Refusal(f"archive: {error}") from error
    archives = [archive for other, archive in simulator.world.archives.items() if key in (None, other)]
    refused = [reason for archive in archives for reason in archive.refused_copies]
    return web.json_response({**simulator.stats.of(_scope(key)).report(), "refused_copies": refused})


def _scope(key: tuple[str, str] | str | None) -> str | None:
    return archive_path(*key) if isinstance(key, tuple) else key


def _find_source(tx: Transaction, key: tuple[str, str], body: bodies.OfSource | bodies.CopyBody) -> Source:
    archive = tx.world.ensure_archive(*key)
    source = archive.find_source(body.package, body.version, tx.world.series_named(body.series))
    if not source:
        raise Refusal(f"{archive.shorthand} has no {body.package} {body.version} in {body.series}.")
    return source
