"""Which build makes a source's Architecture: all packages. The API does not say until they are published."""

import asyncio
from collections.abc import Collection, Iterable, Sequence

from ppaflow.api.release import Release
from ppaflow.api.stage import Per, Trigger
from ppaflow.launchpad.reader import Info, Reader
from ppaflow.model.states import ACTIVE, PUBLISHED
from ppaflow.rules.pipeline import Selector

NOMINATED_ARCHITECTURE = "amd64"
"""It is the builder in every series since 15.04, unless the source is not built for it or names another."""
_BY_AGE = (NOMINATED_ARCHITECTURE, "i386", "armhf", "arm64", "ppc64el", "s390x", "riscv64")
"""Otherwise Launchpad takes the processor that it has known longest."""


def likely_builder(architectures: Collection[str]) -> str | None:
    return next((each for each in _BY_AGE if each in architectures), min(architectures, default=None))


def holds_back(release: Release, selectors: Sequence[Selector]) -> bool:
    """A stage waits for a build that it leaves out, just in case that makes them."""
    builder = release.arch_all_builder
    return bool(builder) and any(not each.requires(release.key, builder or "") for each in _about(release, selectors))


def may_be_missing(release: Release, selectors: Sequence[Selector]) -> bool:
    """A stage may call it Published without a build that is not installable, and that could be the one."""
    late = [build.architecture for build in release.builds if not build.installable]
    return 0 < len(late) < len(release.builds) and any(
        (each.per is Per.ARCHITECTURE and each.trigger is Trigger.PUBLISHED)
        or not all(each.requires(release.key, architecture) for architecture in late)
        for each in _about(release, selectors)
    )


def _about(release: Release, selectors: Sequence[Selector]) -> Iterable[Selector]:
    return (each for each in selectors if not each.refusal(*release.key))


async def settled(reader: Reader, releases: Iterable[Release], info: Info) -> list[Release]:
    """Those of them whose builder was in doubt, as their .dsc settles it."""

    def is_in_doubt(release: Release) -> bool:
        has_shown = any("all" in binary.architectures for binary in release.binaries)
        return release.source.status in ACTIVE and not release.dsc_read and not has_shown

    async def settle(release: Release) -> Release | None:
        # A private PPA's .dsc is to be had only from its pool, once it is published.
        repository = await reader.repository(info)
        if repository.is_locked or (repository.private and release.source.status != PUBLISHED):
            return None
        named = await reader.makes_arch_all(release.source.id, repository if repository.private else None)
        if named is None:
            return None
        built_for = {build.architecture for build in release.builds}
        builder = likely_builder(built_for & named or built_for) if named else None
        return release.but(dsc_read=True, arch_all_builder=builder)

    return list(filter(None, await asyncio.gather(*map(settle, filter(is_in_doubt, releases)))))
