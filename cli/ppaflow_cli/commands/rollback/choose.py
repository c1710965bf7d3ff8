"""From what was typed to the steps of a rollback."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from ppaflow.api.release import ReleaseKey
from ppaflow.base.text import listing
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rollback.plan import Publication, Step, history, plan_step
from ppaflow.model.states import ACTIVE
from ppaflow.rules.schemes import Scheme
from ppaflow.rules.version_forms import meant_by
from ppaflow_cli import launchpad
from ppaflow_cli.progress.ending import arguments
from ppaflow_cli.progress.targets import Goal, Target
from ppaflow_cli.running import Exit, Stop


class Chooser:
    """Reads each package's history once."""

    def __init__(self, reader: Reader, suffix: str | None) -> None:
        self._reader = reader
        self._suffix = suffix
        self._histories: dict[str, list[Publication]] = {}

    async def named(self, goal: Goal) -> list[ReleaseKey]:
        targets = goal.in_each_series(await self._reader.client.series())
        return sorted({key for target in targets for key in await self._keys(target)})

    async def steps(self, keys: Iterable[ReleaseKey]) -> list[Step]:
        places = defaultdict(list)
        for key in keys:
            places[key.series, key.package].append(key)
        ordered = sorted(places.items())
        return [await plan_step(self._reader, some, await self._history(name)) for (_, name), some in ordered]

    async def left(self, keys: Collection[ReleaseKey]) -> list[ReleaseKey]:
        """What other series have of the same releases, which stays."""
        scheme, found = await self._scheme(), []
        for package in dict.fromkeys(key.package for key in keys):
            own = {key for key in keys if key.package == package}
            for release in scheme.releases({*own, *await self._active(package)}):
                found += [key for key in release if key not in own] if own & {*release} else []
        return found

    async def _scheme(self) -> Scheme:
        return Scheme(await self._reader.client.series(), self._suffix)

    async def _history(self, package: str) -> list[Publication]:
        if package not in self._histories:
            async with launchpad.explained(self._reader):
                self._histories[package] = await history(self._reader, package)
        return self._histories[package]

    async def _active(self, package: str) -> list[ReleaseKey]:
        return [row.key for row in await self._history(package) if row.source.status in ACTIVE]

    async def _keys(self, target: Target) -> list[ReleaseKey]:
        package, version, archive = target.package, target.version, self._reader.archive
        if not version and (active := await self._active(package)):
            now = listing(arguments(active, with_series=False))
            raise Stop(f"Name the version to delete, so that a repeat cannot go back further. {archive} has {now}.")
        scheme, history = await self._scheme(), [row.key for row in await self._history(package)]
        # Deleted versions count, so a repeat with a glob finds the same release.
        here = [key for key in history if not target.places or key.series in target.places]
        found, everywhere = (meant_by(version, some, scheme) if version else [] for some in (here, history))
        if target.file:
            found = [keys for keys in found if keys[0].version == version]
        # In each series, a glob must stand for the same release.
        if found and not (target.is_moving and set(found[-1]).isdisjoint(everywhere[-1])):
            return found[-1]
        keys = everywhere[-1] if everywhere else []
        if keys:
            hint = f" It is in {listing(key.series for key in keys)}."
        else:
            hint = await launchpad.absence_hint(self._reader, package, version)
        raise Stop(f"{archive} does not have {target}.{hint}", Exit.NEVER_APPEARED)
