"""Answers one request under /devel/."""

from typing import get_origin

import orjson
from aiohttp import web

from ..access import ANONYMOUS, identify, require
from ..downloads import librarian_path
from ..errors import MethodNotAllowed, NotFound, PreconditionFailed, Refusal
from ..simulator import SIMULATOR, Arguments, arguments_of, origin_of
from ..traffic import scope_of
from ..world.archive import Archive
from ..world.hooks import Webhook
from . import reads, subscriptions, wadl, webhooks, writes  # noqa: F401 (importing them exports their operations)
from .call import Call
from .entries import ENTRY_TYPES
from .operations import OPERATIONS
from .paging import page
from .paths import ROOT, Archives, Collection, Person, classify, resolve

routes = web.RouteTableDef()


@routes.route("*", ROOT + "{path:(/.*)?}")
async def answer(request: web.Request) -> web.Response:
    simulator = request.app[SIMULATOR]
    arguments = await arguments_of(request)
    caller = identify(request.headers.get("Authorization"), simulator.tokens)
    call = Call(simulator, caller, simulator.world.begin(origin_of(request)), simulator.faults.of(scope_of(request)))
    path = request.match_info["path"]
    kind, parts = classify(path)
    if kind == "service-root":
        return _service_root(request, call)
    if kind == "me":
        require(caller is not ANONYMOUS, "the current user")
        return _see_other(request, call, Person(caller.name).path + parts["rest"])
    if (owner := parts.get("owner", "")) != owner.lower():
        # To the web site, not to the API.
        return web.Response(status=301, headers={"Location": call.tx.origin + path.replace(owner, owner.lower(), 1)})
    archive = simulator.world.archives.get((owner, parts.get("name", "")))
    if archive and archive.private_owner and not caller.lists(archive):
        raise NotFound(f"Object: <Launchpad>, name: '~{owner}'")
    target = resolve(simulator.world, path)
    if kind == "old-archive":
        return _see_other(request, call, target.path + parts["rest"])
    if kind == "file":
        require(caller.views(target), path)
        return web.Response(status=303, headers={"Location": call.tx.origin + librarian_path(target, parts["file"])})
    require(caller.sees(target), path)
    if "ws.op" in arguments:
        return _invoke(request, call, target, arguments)
    if request.method in ("GET", "HEAD"):
        return _read(request, call, target)
    require(caller.write, f"{path} for writing")
    if request.method == "POST":
        raise Refusal("No operation name given.")
    return await _modify(request, call, target)


def _see_other(request: web.Request, call: Call, path: str) -> web.Response:
    query = request.rel_url.raw_query_string
    return web.Response(status=303, headers={"Location": call.link(path) + (f"?{query}" if query else "")})


def _service_root(request: web.Request, call: Call) -> web.Response:
    if "wadl" in request.headers.get("Accept", ""):
        response = web.Response(body=wadl.describe_service(call.link("/")), content_type=wadl.MEDIA_TYPE)
    else:
        links = {name: call.link(path) for name, path in wadl.ROOT_LINKS.items()}
        response = _json({"resource_type_link": call.link("/#service-root"), **links})
    response.headers.update({"Cache-Control": "max-age=3600", "Vary": "Accept"})
    return response


def _invoke(request: web.Request, call: Call, target: object, arguments: Arguments) -> web.Response:
    name = arguments["ws.op"]
    operation = OPERATIONS.get((type(target), request.method, name))
    if not operation:
        raise Refusal(f"No such operation: {name}")
    require(call.caller.write or not operation.needs_write, name)
    result = operation.invoke(call, target, lambda parameter: arguments.getall(parameter, []))
    call.simulator.courier.announce(call.tx)
    if get_origin(operation.result) is list:
        counting = arguments.get("ws.show") == "total_size"
        return _json(len(result) if counting else page(call, request.rel_url, result))
    if type(result) not in ENTRY_TYPES:
        return _json(result)
    if request.method == "POST":
        return web.Response(status=201, headers={"Location": call.link(result.path)})
    require(call.caller.sees(result), name)
    return _json(call.render(result))


def _read(request: web.Request, call: Call, target: object) -> web.Response:
    if isinstance(target, Archives):
        target = Collection(target, "archive", [])
    if isinstance(target, Collection):
        require(call.caller.sees(target.parent), request.path)
        if target.entry_type == "webhook":
            assert isinstance(target.parent, Archive)
            require(call.caller.write and call.caller.manages(target.parent), "webhooks")
        elif isinstance(target.parent, Archive):
            require(call.caller.views(target.parent), request.path)
        return _json(page(call, request.rel_url, target.entries, target.entry_type))
    document = call.render(target)
    unchanged = request.headers.get("If-None-Match") == document["http_etag"]
    response = web.Response(status=304) if unchanged else _json(document)
    response.headers["ETag"] = document["http_etag"]
    return response


async def _modify(request: web.Request, call: Call, target: object) -> web.Response:
    if not isinstance(target, Webhook) or request.method not in ("PATCH", "DELETE"):
        raise MethodNotAllowed(f"{request.method} is not allowed here.")
    if request.method == "DELETE":
        del target.archive.webhooks[target.id]
        return _json(None)
    document = await request.read()
    if request.headers.get("If-Match") not in (None, call.render(target)["http_etag"]):
        raise PreconditionFailed("The entry has changed.")
    webhooks.edit(call, target, document)
    return _json(call.render(target), status=209)


def _json(document: object, status: int = 200) -> web.Response:
    # With a charset in the type, launchpadlib would hand back raw bytes.
    return web.Response(body=orjson.dumps(document), status=status, content_type="application/json")
