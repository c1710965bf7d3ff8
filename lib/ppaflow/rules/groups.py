"""`per: Version` and `per: Set`: who belongs to a group, and whether its trigger holds."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence

from ppaflow.api.release import Release, ReleaseKey
from ppaflow.api.run import RunKey
from ppaflow.api.stage import Per, Trigger
from ppaflow.rules.facts import Facts, Verdict, not_yet
from ppaflow.rules.judge import judge
from ppaflow.rules.pipeline import Selector
from ppaflow.rules.status import ACTIVE, DELETED
from ppaflow.rules.triggers import Family
from ppaflow.rules.versions import by_version
from ppaflow.text import listing


def group_key(facts: Facts, stage: str, selector: Selector, key: ReleaseKey) -> RunKey:
    return RunKey(stage, None if selector.per is Per.SET else key.package, facts.series.base(key))


def judge_group(facts: Facts, selector: Selector, key: RunKey, superseded_ok: bool) -> Verdict:
    base = key.version or ""
    packages = [key.package] if key.package else selector.named_packages
    members = {package: _members(facts, selector, package, base) for package in packages}
    everyone = [release for releases in members.values() for release in releases]
    if selector.family is Family.FAILURE:
        return _any_member(facts, selector, everyone, superseded_ok)

    present: list[Release] = []
    awaited: list[str] = []
    for package, releases in members.items():
        remaining = [release for release in releases if release.source.status != DELETED]
        if releases and not remaining:
            message = f"{package} {base} is deleted in the PPA."
            return Verdict(None, DELETED, message, tuple(each.key for each in releases), gone=True)
        present += remaining
        awaited += [f"{package} in {series}" for series in _awaited_series(facts, selector, package, base, releases)]
        awaited += [] if releases else [package]
    verdict = _every_member(facts, selector, present, superseded_ok)
    if awaited and not verdict.gone:
        return Verdict(None, "WaitingForMembers", f"Waiting for {base} of {listing(awaited)}.", verdict.members)
    return verdict


def _by_base(facts: Facts, package: str) -> dict[str, list[Release]]:
    found: dict[str, list[Release]] = {}
    for key, release in facts.history(package).releases.items():
        found.setdefault(facts.series.base(key), []).append(release)
    return found


def _selected(selector: Selector, releases: Iterable[Release]) -> list[Release]:
    return [release for release in releases if not selector.refusal(*release.key)]


def _members(facts: Facts, selector: Selector, package: str, base: str) -> list[Release]:
    """In each series, the best release of this base version: +noble2 replaces +noble1."""
    # A base is the start of its version, and that is quicker to test in a long history.
    near = (release for key, release in facts.history(package).releases.items() if key.version.startswith(base))
    same = _selected(selector, (release for release in near if facts.series.base(release.key) == base))
    same.sort(key=lambda release: (release.source.status != DELETED, by_version(release.key.version)))
    return sorted({release.key.series: release for release in same}.values(), key=lambda release: release.key)


def _awaited_series(facts: Facts, selector: Selector, package: str, base: str, members: Sequence[Release]) -> list[str]:
    """Open series that had the previous base version and do not have this one yet."""
    arrived = {member.key.series for member in members}
    absent = set(filter(facts.series.is_open, {key.series for key in facts.history(package).releases} - arrived))
    if not (members and absent):
        return []
    previous = _previous(facts, selector, package, base, arrived)
    return sorted(absent & {release.key.series for release in previous if release.source.status != DELETED})


def _previous(facts: Facts, selector: Selector, package: str, base: str, arrived: set[str]) -> list[Release]:
    """Series may carry separate lines of versions, so "previous" is judged where this one went, if it can be."""
    by_base = _by_base(facts, package)
    bases = sorted(by_base, key=by_version)
    nearest: list[Release] = []
    for each in reversed(bases[: bisect_left(bases, by_version(base), key=by_version)]):
        releases = _selected(selector, by_base[each])
        if any(release.key.series in arrived for release in releases):
            return releases
        nearest = nearest or releases
    return nearest


def _every_member(facts: Facts, selector: Selector, members: Sequence[Release], superseded_ok: bool) -> Verdict:
    recovery = selector.trigger is Trigger.RECOVERED
    each = selector.but(trigger=Trigger.BUILT) if recovery else selector
    verdicts = {member.key: judge(facts, each, member, superseded_ok=superseded_ok) for member in members}
    # Nothing builds in a closed series any more, so waiting for it would be for ever.
    verdicts = {key: verdict for key, verdict in verdicts.items() if verdict.holds or facts.series.is_open(key.series)}
    keys = tuple(verdicts)
    if late := [(key, verdict) for key, verdict in verdicts.items() if not verdict.holds]:
        key, verdict = max(late, key=lambda pair: pair[1].gone)
        if verdict.gone:
            return verdict._replace(members=keys)
        return Verdict(None, "WaitingForMembers", f"Waiting for {key}. {verdict.message}", keys)
    if not keys:
        return not_yet("WaitingForMembers", "No release has this base version.")
    if recovery and not any(judge(facts, selector, m, superseded_ok=superseded_ok).holds for m in members):
        return Verdict(None, "NothingFailed", "Neither this version nor the one before it had failed.", keys)
    time = max(verdict.time for verdict in verdicts.values() if verdict.time)
    return Verdict(time, selector.trigger, f"{selector.trigger} in {listing(key.series for key in keys)}.", keys)


def _any_member(facts: Facts, selector: Selector, members: Sequence[Release], superseded_ok: bool) -> Verdict:
    verdicts = {member.key: judge(facts, selector, member, superseded_ok=superseded_ok) for member in members}
    if holding := {key: verdict for key, verdict in verdicts.items() if verdict.time}:
        first = min(holding.values(), key=lambda verdict: verdict.time or facts.now)
        return first._replace(members=tuple(holding))
    active = [member.key for member in members if member.source.status in ACTIVE] or list(verdicts)
    if not active:
        return not_yet("NoMembers", "No release has this base version.")
    due = min((verdict.due for verdict in verdicts.values() if verdict.due), default=None)
    return verdicts[active[0]]._replace(members=tuple(verdicts), due=due)
