"""Launchpad for a command: the connection, and the words for what is not there."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from operator import itemgetter

from ppaflow.api.release import ReleaseKey
from ppaflow.base.errors import Problem, Stall
from ppaflow.base.settings import LaunchpadSettings, load_settings
from ppaflow.base.text import listing
from ppaflow.launchpad.client import Client
from ppaflow.launchpad.listing import FULL_PAGE
from ppaflow.launchpad.reader import DELETED_SUFFIX, Reader
from ppaflow.launchpad.rows import ArchiveInfo
from ppaflow.launchpad.session import Denied, Missing, timed_out
from ppaflow.model.series import SeriesTable
from ppaflow.model.versions import by_version
from ppaflow_cli.inputs import suggestion
from ppaflow_cli.running import Stop

BRIEFLY = 5
"""In seconds: for an answer that a command can do without."""
INDEX_SLOTS = 15
"""One PPA gets ten of them, as many files as apt asks a server for at once."""
CREDENTIALS_HINT = "--credentials FILE or PPAFLOW_CREDENTIALS. `ppaflow login -o credentials` makes them."


@asynccontextmanager
async def connect() -> AsyncIterator[Client]:
    async with Client.connect(load_settings(LaunchpadSettings), index_slots=INDEX_SLOTS) as client:
        yield client


@asynccontextmanager
async def within(seconds: float = BRIEFLY) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise timed_out() from None


async def series() -> SeriesTable:
    """For a command that asks Launchpad nothing else."""
    async with connect() as client, within():
        return await client.series()


@asynccontextmanager
async def explained(reader: Reader) -> AsyncIterator[None]:
    """Finds the cause of a 404 or a 401, which spares every good command the request for the archive."""
    try:
        yield
    except (Missing, Denied):
        await check_archive(reader)
        raise


async def check_archive(reader: Reader) -> ArchiveInfo:
    try:
        return await reader.info()
    except Stall as problem:
        if problem.reason != "ArchiveNotFound":
            raise
        archive = reader.archive
        near = ""
        with suppress(Problem):
            ppas = reader.listing(f"/~{archive.owner}/ppas", None, itemgetter("name"), FULL_PAGE, {})
            names = [name for name in await ppas.first_page() if DELETED_SUFFIX not in name]
            near = suggestion(archive.name, {*names} - {archive.name}, prefix=f"ppa:{archive.owner}/")
        raise Stop(problem.message + near) from None


async def absence_hint(reader: Reader, package: str, version: str | None) -> str:
    """What the PPA has that is nearest to a package or a version that it lacks. To append to a sentence."""
    with suppress(Problem):
        if theirs := await reader.versions(package).first_page():
            return version_hint(version, (row.key for row in theirs)) if version else ""
        binaries = reader.binaries(binary_name=package, exact_match=True)
        sources = reader.sources(order_by_date=True)
        await asyncio.gather(binaries.prefetch(), sources.prefetch())
        if binaries.rows:
            return f" {package} is a binary package: name its source, {binaries.rows[0].key.package}."
        return suggestion(package, {row.key.package for row in sources.rows} - {package})
    return ""


def version_hint(version: str, keys: Iterable[ReleaseKey]) -> str:
    """For a version that is not among a package's `keys`."""
    versions = sorted({key.version for key in keys}, key=by_version, reverse=True)
    bare = version.removeprefix("v")
    if longer := [each for each in versions if _extends(each, bare) or _extends(each.partition(":")[2], bare)]:
        return f" Did you mean {listing(longer, 3)}?"
    return f" The newest is {versions[0]}." if versions else ""


def _extends(version: str, start: str) -> bool:
    return version.startswith(start) and version[len(start) :][:1] in "~+-"
