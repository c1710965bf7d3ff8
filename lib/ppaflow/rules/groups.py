"""Who belongs to a group: `per: Version`, `Set` and `Snapshot`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ppaflow.api.release import Release, ReleaseKey
from ppaflow.api.stage import Per, Trigger
from ppaflow.base.grouping import grouped
from ppaflow.model.states import ACTIVE, DELETED, SUPERSEDED
from ppaflow.model.versions import by_version
from ppaflow.rules.facts import Facts, remembered_by_outlook
from ppaflow.rules.judge import judge
from ppaflow.rules.pipeline import Selector
from ppaflow.rules.progress import binaries_gone, required_builds
from ppaflow.rules.schemes import Lineage, Scheme
from ppaflow.rules.triggers import Family


class Group(NamedTuple):
    package: str | None
    version: str | None
    members: tuple[ReleaseKey, ...]
    uploads: frozenset[ReleaseKey]
    """All of its release that was ever in the PPA, including what was replaced or deleted."""
    missing: tuple[str, ...] = ()
    """The packages and series that it still expects."""
    deleted: str | None = None
    """A package that is deleted in every series, without which it cannot go."""


class Versions(NamedTuple):
    releases: list[list[ReleaseKey]]
    """Oldest first."""
    places: dict[ReleaseKey, int]


def scheme_of(facts: Facts) -> Scheme:
    return Scheme(facts.series, facts.pipeline.spec.series_suffix)


def group_of(facts: Facts, selector: Selector, keys: Iterable[ReleaseKey]) -> Group | None:
    """The group, as it is now, of the first of `keys` that has one."""
    if selector.per is Per.SNAPSHOT:
        return _snapshot(facts, selector)
    for key in keys:
        package = key.package if selector.per is Per.VERSION else None
        if (index := versions(facts, selector, package).places.get(key)) is not None:
            return _group(facts, selector, package, index)
    return None


def group_named(facts: Facts, selector: Selector, package: str | None, base: str | None) -> Group | None:
    return group_of(facts, selector, _by_base(facts, selector, package).get(base or "", ()))


@remembered_by_outlook
def _by_base(facts: Facts, selector: Selector, package: str | None) -> dict[str, list[ReleaseKey]]:
    return grouped(versions(facts, selector, package).places, scheme_of(facts).base)


@remembered_by_outlook
def versions(facts: Facts, selector: Selector, package: str | None) -> Versions:
    """Of one package, or of all that a set names."""
    packages = [package] if package else selector.named_packages
    releases = scheme_of(facts).releases(key for each in packages for key in selector.of(facts.history(each).releases))
    return Versions(releases, {key: index for index, release in enumerate(releases) for key in release})


@remembered_by_outlook
def _group(facts: Facts, selector: Selector, package: str | None, index: int) -> Group:
    uploads = versions(facts, selector, package).releases[index]
    members = newest(filter(None, map(facts.release, uploads)))
    missing: list[str] = []
    deleted = None
    if selector.family is Family.SUCCESS:
        present = [each for each in members if each.source.status != DELETED]
        deleted = min({each.key.package for each in members} - {each.key.package for each in present}, default=None)
        own = grouped((each.key for each in members), lambda key: key.package)
        missing = [
            what for name in selector.packages_of(package) for what in _missing(facts, selector, name, own[name])
        ]
        members = _still_possible(facts, selector, present)
    keys = [each.key for each in members]
    base = max(map(scheme_of(facts).base, keys or uploads), key=by_version)
    return Group(package, base, tuple(keys), frozenset(uploads), tuple(missing), deleted)


@remembered_by_outlook
def _snapshot(facts: Facts, selector: Selector) -> Group:
    releases = (each for history in facts.histories.values() for each in history.releases.values())
    active = (each for each in releases if each.source.status in ACTIVE and not selector.refusal(*each.key))
    offered = (each for each in newest(active) if _offers_binaries(selector, each))
    keys = tuple(each.key for each in _still_possible(facts, selector, offered))
    return Group(None, None, keys, frozenset(keys))


def _offers_binaries(selector: Selector, release: Release) -> bool:
    """Not if `match` leaves out all its builds, or another source has taken over. It would hold up every snapshot."""
    builds = required_builds(release, selector)
    return not release.builds or (bool(builds) and not binaries_gone(builds))


def newest(releases: Iterable[Release]) -> list[Release]:
    """For each package and series, the highest that is active, or else the highest: +noble2 replaces +noble1."""
    places = grouped(releases, lambda each: (each.key.package, each.key.series))
    return sorted(map(_last_in_place, places.values()), key=lambda each: each.key)


def _last_in_place(uploads: Sequence[Release]) -> Release:
    """One that was deleted while another was still in use did not replace that."""
    sources = (each.source for each in uploads)
    until = max((each.removed_at for each in sources if each.status == SUPERSEDED and each.removed_at), default=None)

    def rank(release: Release) -> tuple[bool, bool, str]:
        source = release.source
        is_withdrawn = source.status == DELETED and until and source.removed_at and source.removed_at < until
        return source.status in ACTIVE, not is_withdrawn, by_version(release.key.version)

    return max(uploads, key=rank)


def _still_possible(facts: Facts, selector: Selector, members: Iterable[Release]) -> list[Release]:
    """Nothing builds in a closed series any more, so waiting for it would be for ever."""
    own = member_selector(selector)
    return [
        each
        for each in members
        if facts.series.is_open(each.key.series) or judge(facts, own, each, superseded_ok=True).holds
    ]


def member_selector(selector: Selector) -> Selector:
    """What each member must meet. A group has recovered when all are built, and one of them had failed."""
    return selector.on(Trigger.BUILT) if selector.trigger is Trigger.RECOVERED else selector


def _missing(facts: Facts, selector: Selector, package: str, own: Sequence[ReleaseKey]) -> list[str]:
    if not own:
        return [package]
    index = versions(facts, selector, package).places[own[0]]
    named = [name for name in selector.named_series if not selector.refusal(package, None, name)]
    expected = _lineage(facts, selector, package).expected_series(index, named, facts.series)
    return [f"{package} in {series}" for series in sorted(expected - {key.series for key in own})]


@remembered_by_outlook
def _lineage(facts: Facts, selector: Selector, package: str) -> Lineage:
    return Lineage(versions(facts, selector, package).releases, facts.history(package).releases)
