"""What a promotion that awaits approval would change. Only its destination knows."""

import asyncio

from ppaflow.api.base import Json
from ppaflow.base.errors import Problem
from ppaflow.launchpad.reader import Reader
from ppaflow.model.archive import Archive
from ppaflow.model.states import PUBLISHED
from ppaflow.model.versions import in_order
from ppaflow_operator.access import Access

PATIENCE_SECONDS = 10
FEW = 3
"""So many packages are asked for by name. For more, the PPA is listed."""


async def with_changes(access: Access, context: Json) -> Json:
    """If Launchpad does not say in time, the copies stay Planned: people must hear of the request all the same."""
    if not (planned := [copy for copy in context["copies"] if copy["change"] == "Planned"]):
        return context
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            reader = access.reader(Archive.parse(planned[0]["archive"]), lane="approval")
            there = await _published(reader, {copy["package"] for copy in planned})
    except (Problem, TimeoutError):
        return context

    def compared(copy: Json) -> Json:
        versions = there.get((copy["package"], copy["series"]))
        if copy["change"] != "Planned":
            return copy
        if not versions:
            return copy | {"change": "New"}
        if copy["version"] in versions:
            return copy | {"change": "AlreadyThere"}
        return copy | {"change": "Update", "replaces": in_order(versions)[-1]}

    copies = sorted(map(compared, context["copies"]), key=lambda copy: copy["change"] == "AlreadyThere")
    return context | {"copies": copies}


async def _published(reader: Reader, packages: set[str]) -> dict[tuple[str, str], list[str]]:
    """The versions of each package and series."""
    found: dict[tuple[str, str], list[str]] = {}
    filters: list[Json] = [{"source_name": name, "exact_match": True} for name in sorted(packages)]
    for each in filters if len(packages) <= FEW else [{}]:
        for key, _ in await reader.sources(status=PUBLISHED, **each).all():
            found.setdefault((key.package, key.series), []).append(key.version)
    return found
