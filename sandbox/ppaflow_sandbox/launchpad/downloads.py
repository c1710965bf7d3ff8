"""apt repositories, and the logs and source files that the API links to."""

import gzip
import zlib
from base64 import b64encode
from datetime import datetime
from email.utils import format_datetime

from aiohttp import web

from .errors import NotFound
from .simulator import SIMULATOR, origin_of
from .world.archive import Archive
from .world.documents import changes_file, dists_file, package_file, pool_file, source_files, suite_files
from .world.packages import BinaryPublication, Build, in_url
from .world.signing import Key, key_of
from .world.states import Files

LIBRARIAN = "/+librarian"
PRIVATE_APT = "/private-ppa"
UBUNTU = "/ubuntu"
_PACKAGE_FILE = "/~{owner}/+archive/ubuntu/{name}/+files/{file}"
_BUILD_FILE = r"/~{owner}/+archive/ubuntu/{name}/+build/{build:\d+}/+files/{file}"
_SOURCE_FILE = "/~{owner}/+archive/ubuntu/{name}/+sourcefiles/{package}/{version}/{file}"
_LIBRARIAN_TOKEN = "simulated-librarian-token"
_GARBAGE = b"<html><body>\xff\xfe This is not an index.</body></html>\n"
_LOGIN_PAGE = """<html>
<head><title>OpenID transaction in progress</title></head>
<body><form method="post"><input type="submit" value="Continue"></form></body>
</html>
"""

routes = web.RouteTableDef()


@routes.get("/ppa/{owner}/{name}/ubuntu/{path:.*}")
async def _public_repository(request: web.Request) -> web.Response:
    return _repository_file(request, _public_archive(request))


@routes.get(PRIVATE_APT + "/{owner}/{name}/ubuntu/{path:.*}")
async def _private_repository(request: web.Request) -> web.Response:
    archive = _archive(request)
    subscriptions = archive.subscriptions.values() if archive and archive.private else ()
    accepted = {"Basic " + b64encode(f"{each.subscriber}:{each.password}".encode()).decode() for each in subscriptions}
    if not archive or request.headers.get("Authorization") not in accepted:
        return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="Token Required"'})
    return _repository_file(request, archive)


@routes.get(UBUNTU + "/dists/{suite}/{name:.*}")
async def _ubuntu_file(request: web.Request) -> web.Response:
    simulator, name = request.app[SIMULATOR], request.match_info["name"]
    series_name, _, pocket = request.match_info["suite"].partition("-")
    series = simulator.world.series.get(series_name)
    if not series or pocket not in ("", "updates", "security"):
        raise NotFound("Not Found")
    fault, suite = simulator.ubuntu.index_fault, simulator.ubuntu.suite(series, pocket or "release")
    if (broken := _broken(fault)) is not None:
        return broken
    content = dists_file(suite.files(), name, _signer(key_of("Ubuntu Archive"), fault))
    return _index_file(request, content, suite.modified, fault)


def _repository_file(request: web.Request, archive: Archive) -> web.Response:
    path = request.match_info["path"]
    if (broken := _broken(archive.index_fault)) is not None:
        return broken
    top, _, rest = path.partition("/")
    if top == "pool":
        return _found(pool_file(archive, path))
    series, _, name = rest.partition("/")
    suites = list(archive.suites.get(series, ())) if top == "dists" else []
    key = _signer(archive.key, archive.index_fault)
    # Only by-hash files outlive the next publisher run.
    for suite in suites if "/by-hash/" in name else suites[:1]:
        if (content := dists_file(suite_files(archive, suite), name, key)) is not None:
            return _index_file(request, content, suite.modified, archive.index_fault)
    raise NotFound("Not Found")


def _signer(key: Key, fault: str | None) -> Key:
    return key_of("A stranger") if fault == "forged" else key


def _broken(fault: str | None) -> web.Response | None:
    if fault == "error":
        return web.Response(status=503, text="Service Unavailable")
    return web.Response(body=_GARBAGE) if fault == "garbage" else None


def _index_file(request: web.Request, content: bytes | None, modified: datetime, fault: str | None) -> web.Response:
    if content is None:
        raise NotFound("Not Found")
    if fault == "truncated" and "/binary-" in request.path:
        return web.Response(body=content[: len(content) // 2])
    etag = f'"{zlib.crc32(content):x}-{int(modified.timestamp()):x}"'
    headers = {"ETag": etag, "Last-Modified": format_datetime(modified, usegmt=True)}
    if "If-None-Match" in request.headers:
        unchanged = request.headers["If-None-Match"] == etag
    else:
        unchanged = bool(request.if_modified_since and request.if_modified_since >= modified)
    return web.Response(status=304, headers=headers) if unchanged else web.Response(body=content, headers=headers)


@routes.get(_BUILD_FILE)
@routes.get(_SOURCE_FILE)
@routes.get(_PACKAGE_FILE)
async def _redirect_to_librarian(request: web.Request) -> web.Response:
    """Launchpad keeps files on another host, so a client has to follow a redirect."""
    archive, path = _archive(request), request.rel_url.raw_path
    if not archive:
        raise NotFound("Not Found")
    # The web site knows nothing of API tokens, so every program is sent to log in.
    location = f"{path}/+login" if archive.private else LIBRARIAN + path
    return web.Response(status=303, headers={"Location": origin_of(request) + location})


@routes.get("/~{page:.*}/+login")
async def _login_page(request: web.Request) -> web.Response:
    return web.Response(text=_LOGIN_PAGE, content_type="text/html")


def librarian_path(archive: Archive, name: str) -> str:
    """Where the API sends a caller who may have a package's file. The token is all that a private one needs."""
    if not _kept_package(archive, name):
        raise NotFound("Not Found")
    return f"{LIBRARIAN}{archive.path}/+files/{in_url(name)}" + (
        f"?token={_LIBRARIAN_TOKEN}" if archive.private else ""
    )


@routes.get(LIBRARIAN + _PACKAGE_FILE)
async def _package_file(request: web.Request) -> web.Response:
    archive = _archive(request) if request.query.get("token") == _LIBRARIAN_TOKEN else _public_archive(request)
    row = _kept_package(archive, request.match_info["file"]) if archive else None
    return _found(package_file(row).content if row else None)


def _kept_package(archive: Archive, name: str) -> BinaryPublication | None:
    rows = archive.binaries.by_name.get(name.partition("_")[0], [])
    return next((row for row in rows if row.file_name == name and row.files is not Files.ERASED), None)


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
    if not source or source.files is Files.ERASED:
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
    }


def _found(content: bytes | None) -> web.Response:
    if content is None:
        raise NotFound("Not Found")
    return web.Response(body=content)


def _archive(request: web.Request) -> Archive | None:
    return request.app[SIMULATOR].world.archives.get((request.match_info["owner"], request.match_info["name"]))


def _public_archive(request: web.Request) -> Archive:
    archive = _archive(request)
    if not archive or archive.private:
        raise NotFound("Not Found")
    return archive
