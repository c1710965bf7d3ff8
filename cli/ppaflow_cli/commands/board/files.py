"""The board as static files."""

import asyncio
import os
from pathlib import Path

from ppaflow_cli.cluster import access
from ppaflow_cli.cluster.flags import Where
from ppaflow_cli.commands.board.mirror import Mirror
from ppaflow_cli.commands.board.pages import ASSETS, Pages
from ppaflow_cli.output import Screen, count
from ppaflow_cli.running import Exit, Stop

MARK = b'<meta name="generator" content="ppaflow board">'


async def write(where: Where, directory: Path) -> Exit:
    async with access.connect(where) as cluster:
        mirror = Mirror(cluster)
        if where.subscription:
            await cluster.subscriptions()
        await asyncio.gather(mirror.load(), mirror.read_series())
        try:
            number = await write_pages(Pages(mirror, is_live=False), directory)
        except OSError as error:
            raise Stop(f"Cannot write {error.filename or directory}: {error.strerror}.", Exit.FAILED) from None
    Screen().verbatim(f"Wrote {directory / 'index.html'} and the pages of {count(number, 'version')}.")
    return Exit.OK


async def write_pages(pages: Pages, directory: Path) -> int:
    """It replaces and removes only what an earlier board wrote."""
    index, releases = directory / "index.html", directory / "releases"
    if index.exists() and not _is_ours(index):
        raise Stop(f"{index} is not a board's, and would be lost. Give --output another directory.")
    for folder in (releases, directory / "assets"):
        folder.mkdir(parents=True, exist_ok=True)
    for asset in ASSETS.iterdir():
        _replace(directory / "assets" / asset.name, asset.read_text("utf-8"))
    stale, versions = set(releases.glob("*.html")), list(pages.release_names())
    for names in versions:
        text = await pages.release(names[0]) or ""
        for path in (releases / f"{name}.html" for name in names):
            _replace(path, text)
            stale.discard(path)
    _replace(index, pages.index())
    for path in filter(_is_ours, stale):
        path.unlink()
    return len(versions)


def _is_ours(page: Path) -> bool:
    with page.open("rb") as file:
        return MARK in file.read(1024)


def _replace(path: Path, text: str) -> None:
    """A web server that is reading it sees the old page or the new."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_text(text, "utf-8")
    partial.replace(path)
