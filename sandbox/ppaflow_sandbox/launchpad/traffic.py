"""What every request passes through: it is counted, and may be delayed or made to fail."""

import asyncio
import re

from aiohttp import web
from aiohttp.typedefs import Handler

from .api.paths import ROOT, classify, parse_reference
from .downloads import PRIVATE_APT, UBUNTU
from .errors import Refusal
from .faults import Faults
from .simulator import SIMULATOR, arguments_of
from .world.archive import archive_path

_APT = ("/ppa/", f"{PRIVATE_APT}/", f"{UBUNTU}/")
_ARCHIVE = re.compile(r'/~([^/]+)/\+archive/(?:ubuntu/)?([^/"]+)|^/(?:private-)?ppa/([^/]+)/([^/]+)')


@web.middleware
async def count_and_disturb(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.path.startswith("/_sim/"):
        return await _answer(request, handler)
    stats, scope = request.app[SIMULATOR].stats, scope_of(request)
    if request.path.startswith(ROOT):
        with stats.api_request(scope, await _operation_name(request)):
            return await _disturb(request, handler, scope)
    response = await _disturb(request, handler, scope)
    if request.path.startswith(_APT):
        for tally in stats.counting(scope):
            tally.apt_requests += 1
            tally.apt_not_modified += response.status == 304
            tally.index_downloads += response.status == 200 and "/binary-" in request.path
    return response


async def _disturb(request: web.Request, handler: Handler, scope: str | None) -> web.StreamResponse:
    plan = request.app[SIMULATOR].faults
    faults = plan.of(scope)
    # Read first, so that a write still takes effect when its client gives up during the delay.
    await request.read()
    is_apt = request.path.startswith(_APT)
    await asyncio.sleep((faults.latency_ms + is_apt * faults.apt_latency_ms) / 1000)
    while request.transport and plan.of(scope).hang in ("all", "apt" if is_apt else "api"):
        await asyncio.sleep(0.05)
    if plan.strikes(scope, "disconnect_rate"):
        return _disconnect(request)
    is_aimed_at = all(request.query.get(name, "").strip('"') == value for name, value in faults.error_query.items())
    if is_aimed_at and plan.strikes(scope, "error_rate"):
        return _error_page(faults)
    response = await _answer(request, handler)
    if request.method not in ("GET", "HEAD") and plan.strikes(scope, "lost_answer_rate"):
        return _disconnect(request) if faults.lost_answer == "disconnect" else _error_page(faults)
    return response


async def _answer(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as refusal:
        return web.Response(status=refusal.status, text=str(refusal))


def _disconnect(request: web.Request) -> web.Response:
    if request.transport:
        request.transport.abort()
    return web.Response()


def _error_page(faults: Faults) -> web.Response:
    page = "<!DOCTYPE html>\n<html><body><h1>Sorry, there was a problem connecting to the Launchpad server.</h1>\n"
    body = page.ljust(faults.error_body_bytes, "x")
    return web.Response(status=faults.error_status, text=body, content_type="text/html")


def scope_of(request: web.Request) -> str | None:
    """The path of the archive that a request is about, whether or not it exists; or "ubuntu"."""
    if request.path.startswith(f"{UBUNTU}/"):
        return "ubuntu"
    if match := _ARCHIVE.search(request.path) or _ARCHIVE.search(request.query.get("archive", "")):
        return archive_path(*filter(None, match.groups()))
    if key := parse_reference(request.query.get("reference", "").strip('"')):
        return archive_path(*key)
    kind, parts = classify(request.path.removeprefix(ROOT))
    upload = request.app[SIMULATOR].world.uploads.get(int(parts["id"])) if kind == "upload" else None
    return upload.archive.path if upload else None


async def _operation_name(request: web.Request) -> str:
    if name := (await arguments_of(request)).get("ws.op"):
        return name
    kind, _ = classify(request.path.removeprefix(ROOT))
    return kind if request.method == "GET" else f"{request.method} {kind}"
