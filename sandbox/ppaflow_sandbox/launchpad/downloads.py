"""apt repositories, and the logs and source files that the API links to."""

import gzip
import zlib
from email.utils import format_datetime

from aiohttp import web

from .errors import NotFound, Unauthorized
from .simulator import SIMULATOR, origin_of
from .world.archive import Archive
from .world.documents import changes_file, package_file, source_files, suite_files
from .world.packages import Build

LIBRARIAN = "/+librarian"
_BUILD_FILE = r"/~{owner}/+archive/ubuntu/{name}/+build/{build:\d+}/+files/{file}"
_SOURCE_FILE = "/~{owner}/+archive/ubuntu/{name}/+sourcefiles/{package}/{version}/{file}"
_GARBAGE = b"<html><body>\xff\xfe This is not an index.</body></html>\n"

routes = web.RouteTableDef()


@routes.get("/ppa/{owner}/{name}/ubuntu/{path:.*}")
async def _repository_file(request: web.Request) -> web.Response:
    archive, path = _public_archive(request), request.match_info["path"]
    if archive.index_fault == "error":
        return web.Response(status=503, text="Service Unavailable")
    if archive.index_fault == "garbage":
        return web.Response(body=_GARBAGE)
    top, _, rest = path.partition("/")
    series, _, name = rest.partition("/")
    suites = list(archive.suites.get(series, ())) if top == "dists" else []
    # Only by-hash files outlive the next publisher run.
    for suite in suites if "/by-hash/" in name else suites[:1]:
        content = suite_files(archive, suite).get(name)
        if content is None:
            continue
        if archive.index_fault == "truncated" and name.startswith("main/"):
            return web.Response(body=content[: len(content) // 2])
        etag = f'"{zlib.crc32(content):x}-{int(suite.modified.timestamp()):x}"'
        headers = {"ETag": etag, "Last-Modified": format_datetime(suite.modified, usegmt=True)}
        if "If-None-Match" in request.headers:
            unchanged = request.headers["If-None-Match"] == etag
        else:
            unchanged = bool(request.if_modified_since and request.if_modified_since >= suite.modified)
        return web.Response(status=304, headers=headers) if unchanged else web.Response(body=content, headers=headers)
    raise NotFound("Not Found")


@routes.get(_BUILD_FILE)
@routes.get(_SOURCE_FILE)
async def _redirect_to_librarian(request: web.Request) -> web.Response:
    """Launchpad keeps files on another host, so a client has to follow a redirect."""
    _public_archive(request)
    return web.Response(status=303, headers={"Location": origin_of(request) + LIBRARIAN + request.rel_url.raw_path})


@routes.get(LIBRARIAN + _BUILD_FILE)
async def _build_file(request: web.Request) -> web.Response:
    build = _public_archive(request).builds.get(int(request.match_info["build"]))
    name = request.match_info["file"]
    if build and build.log is not None and name.endswith(".txt.gz"):
        # As on Launchpad, so that some HTTP clients unpack the log and others do not.
        headers = {"Content-Type": "text/plain", "Content-Encoding": "gzip"}
        return web.Response(body=gzip.compress(build.log.encode(), 1), headers=headers)
    return _found(_build_files(build).get(name) if build else None)


@routes.get(LIBRARIAN + _SOURCE_FILE)
async def _source_file(request: web.Request) -> web.Response:
    source = _public_archive(request).find_source(request.match_info["package"], request.match_info["version"])
    if not source:
        raise NotFound("Not Found")
    files = {name: file.content for name, file in source_files(source.release).items()}
    files[f"{source.release.file_stem}_source.changes"] = changes_file(source.release, "source")
    return _found(files.get(request.match_info["file"]))


def _build_files(build: Build) -> dict[str, bytes | None]:
    stem, summary = f"{build.release.file_stem}_{build.architecture}", changes_file(build.release, build.architecture)
    return {
        f"upload_{build.id}_log.txt": b"The upload was rejected.\n",
        f"{stem}.changes": summary,
        f"{stem}.buildinfo": summary,
        **{row.file_name: package_file(row).content for row in build.rows},
    }


def _found(content: bytes | None) -> web.Response:
    if content is None:
        raise NotFound("Not Found")
    return web.Response(body=content)


def _public_archive(request: web.Request) -> Archive:
    archive = request.app[SIMULATOR].world.archives.get((request.match_info["owner"], request.match_info["name"]))
    if not archive:
        raise NotFound("Not Found")
    if archive.private:
        raise Unauthorized("Unauthorized")
    return archive
