"""The requests of a rollback.

Launchpad drops a copy while a higher version is active, so the deletion has to go first, and all that could stop the
copy is looked for before it. A version's files are the same in every PPA that has had it, so it is always copied from
the PPA's own history.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from ppaflow.api.copy import Copy
from ppaflow.api.release import ReleaseKey
from ppaflow.base.errors import Stall
from ppaflow.base.text import listing, one_line
from ppaflow.launchpad.promotion.checks import FILES_KEPT, Checks, Refused
from ppaflow.launchpad.promotion.copier import request_copy
from ppaflow.launchpad.promotion.holdings import SOURCE, UNDER_WAY, Holding, Holdings, binary_name
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rollback.plan import COMMENT, Step
from ppaflow.model.states import ACTIVE, DELETED
from ppaflow.model.versions import compare
from ppaflow.rules import progress

ASK_AGAIN = timedelta(minutes=5)
"""Launchpad drops a copy in silence, and until one has run the PPA has neither version."""


class Standing(NamedTuple):
    state: Literal["Planned", "Deleted", "Requested", "Arrived", "Published", "Skipped"] = "Planned"
    """Deleted: the copy back has not been requested. Arrived: the PPA shows it, but its index does not."""
    message: str | None = None

    @property
    def is_finished(self) -> bool:
        return self.state in ("Published", "Skipped")


class Rollback:
    def __init__(self, reader: Reader, steps: Sequence[Step]) -> None:
        self.standings = dict.fromkeys(steps, Standing())
        self._reader = reader
        self._requested: dict[Step, datetime] = {}
        self._held = Holdings(reader, ())
        self._ways: dict[Step, str] = {}
        """For each step that has a request to make, the series to copy from."""

    async def look(self) -> None:
        """Changes nothing in Launchpad. Raises Refused if any version that is still to come back cannot."""
        steps = [step for step, standing in self.standings.items() if not standing.is_finished]
        self._held = held = Holdings(self._reader, {step.restored.package for step in steps})
        await held.read_versions([key for step in steps for key in (step.restored, *step.removed)])
        releases = await held.with_publication(step.restored for step in steps if self._is_whole(step))
        for step in steps:
            if newer := self._newer(step):
                if self._undeleted(step):
                    message = f"{self._reader.archive} has {newer} now, and Launchpad restores nothing below it."
                    raise Refused(
                        "NewerVersionThere", f"{message} To delete both, add {newer.package}={newer.version}."
                    )
                self.standings[step] = Standing("Skipped", f"It is deleted, and {newer.version} has taken its place.")
            elif self._undeleted(step):
                self.standings[step] = Standing()
            elif release := releases.get(step.restored):
                verdict = progress.published(release, release.builds)
                self.standings[step] = Standing("Published") if verdict.holds else Standing("Arrived", verdict.message)
            else:
                is_recent = step in self._requested and self._reader.client.clock() < self._requested[step] + ASK_AGAIN
                self.standings[step] = Standing("Requested" if is_recent else "Deleted")
        self._ways = {step: await self._way(step) for step in self.having("Planned", "Deleted")}

    async def send(self) -> None:
        """Makes the requests that the last look found due. A series goes whole, and each copy follows its deletion."""
        for series in dict.fromkeys(step.restored.series for step in self._ways):
            steps = [step for step in self._ways if step.restored.series == series]
            obstacles = [obstacle for step in steps if (obstacle := await self._obstacle(step))]
            for step in steps:
                if obstacles:
                    self.standings[step] = self.standings[step]._replace(message=obstacles[0])
                else:
                    await self._send(step)

    async def _send(self, step: Step) -> None:
        reader, key = self._reader, step.restored
        self._requested.pop(step, None)
        for source in self._undeleted(step):
            path = f"{reader.archive.path}/+sourcepub/{source}"
            await reader.post(path, "requestDeletion", removal_comment=COMMENT.format(key.version))
        self.standings[step] = Standing("Arrived" if self._is_whole(step) else "Deleted")
        if not self._is_whole(step):
            await request_copy(reader, reader, self._copy(step).but(via=self._ways[step]))
            self._requested[step] = reader.client.clock()
            self.standings[step] = Standing("Requested")

    def having(self, *states: str) -> list[Step]:
        return [step for step, standing in self.standings.items() if standing.state in states]

    def _copy(self, step: Step) -> Copy:
        return Copy(**step.restored._asdict(), archive=str(self._reader.archive), to_series=step.restored.series)

    def _undeleted(self, step: Step) -> list[int]:
        """Binaries that were on their way in are published even after their source's deletion, which is then redone."""
        found = []
        for each in (self._held.by_key[key] for key in step.removed):
            rows = self._held.rows_of(each.key)
            active = [row.source.id for row in rows if row.key == each.key and row.source.status in ACTIVE]
            is_left = each.source.status != DELETED or any(row.status in ACTIVE for row in each.binaries)
            found += active or ([each.source.id] if is_left else [])
        return found

    def _is_whole(self, step: Step) -> bool:
        """Its source is active, and so is each binary that a deleted version replaced. Other sources keep theirs."""
        held = self._held.by_key
        names = {row.name for key in step.removed for row in held[key].binaries}
        binaries = [row for row in held[step.restored].binaries if row.name in names]
        active = {(row.name, row.architecture) for row in binaries if row.status in ACTIVE}
        return held[step.restored].source.status in ACTIVE and active == {(r.name, r.architecture) for r in binaries}

    def _newer(self, step: Step) -> ReleaseKey | None:
        """An active version, other than those to delete, that would make Launchpad drop the copy."""
        restored = step.restored
        active = (key for key, source in self._held.survey.rows_of(restored.package) if source.status in ACTIVE)
        others = (key for key in active if key.series == restored.series and key not in step.removed)
        return next((key for key in others if compare(key.version, restored.version) > 0), None)

    async def _way(self, step: Step) -> str:
        key, client = step.restored, self._reader.client
        if self._is_whole(step):
            return key.series
        series = await client.series()
        if not series.is_open(key.series):
            raise Refused("SeriesClosed", f"{key.series} is closed, so {key} cannot be restored.")
        await self._not_expired(step, self._held.by_key[key])
        return Checks(self._held, self._held, series, client.clock()).way(self._copy(step)) or key.series

    async def _not_expired(self, step: Step, holding: Holding) -> None:
        """A file lasts while any PPA holds it, and for good in a private one. Only dates tell that it has expired."""
        key, client = step.restored, self._reader.client
        wanted = {SOURCE, *map(binary_name, holding.binaries)}

        def is_kept(removed_at: datetime | None) -> bool:
            return removed_at is None or client.clock() - removed_at <= FILES_KEPT

        async def kept(held: Holdings) -> set[str]:
            names = {name for name, time in await held.removals(held.rows_of(key)) if is_kept(time)}
            return wanted if not names >= wanted and (await held.reader.info()).private else names

        expired = wanted - await kept(self._held)
        for origin in (origin for origin in step.origins if expired and origin != self._reader.archive):
            # One that is gone or hidden proves nothing.
            with suppress(Stall):
                held = Holdings(Reader(client, origin, self._reader.token), [key.package])
                await held.survey.read_down_to([key])
                expired -= await kept(held)
        if expired:
            raise Refused(
                "FilesExpired",
                f"{key} cannot be restored: Launchpad removed {one_line(listing(sorted(expired), 4))} over "
                f"{FILES_KEPT.days} days ago, and the files have expired. Upload it again under a higher version.",
            )

    async def _obstacle(self, step: Step) -> str | None:
        """Launchpad drops a copy while the version builds in another series, and a copy can start such builds."""
        key = step.restored
        for other in self.having("Requested"):
            if other.restored[:2] == key[:2]:
                return f"It goes after the copy in {other.restored.series}."
        others = {row.source.id: row.key for row in self._held.rows_of(key) if row.key != key}
        summaries = await self._reader.build_summaries(sorted(others))
        busy = [each for source, each in others.items() if summaries.get(source) in UNDER_WAY]
        return f"Launchpad takes no copy until {busy[0]} is built and published." if busy else None
