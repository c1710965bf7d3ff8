"""Each package across a chain of PPAs. Promotions say how the PPAs are linked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from ppaflow.api.release import PackageRelease, ReleaseKey, ReleasePhase
from ppaflow.api.run import StageRun
from ppaflow.base.grouping import grouped
from ppaflow.model.versions import by_version, compare, in_order
from ppaflow.rules.attention import State, subjects, telling, worst
from ppaflow_cli.commands.board.links import page_name
from ppaflow_cli.overview.concerns import Kind, kind_of, placed, publication
from ppaflow_cli.overview.records import Overview

_PHASES = list(ReleasePhase)
_AT_REST = (ReleasePhase.PUBLISHED, ReleasePhase.REMOVED)


class Mark(NamedTuple):
    """How far one stage is, or the builds."""

    name: str
    state: str
    message: str = ""
    """What blocks it."""
    until: datetime | None = None
    needs_person: bool = False
    is_open: bool = False

    @property
    def is_blocker(self) -> bool:
        """Not if it is simply under way, or waits for a stage that is shown beside it."""
        return self.state not in (State.WAITING, State.RUNNING, State.BLOCKED) or not self.name


class Version(NamedTuple):
    version: str
    series: Sequence[str]
    page: str
    marks: Sequence[Mark] = ()


@dataclass
class Cell:
    present: list[Version] = field(default_factory=list)
    """Newest first."""
    coming: list[Version] = field(default_factory=list)
    """What promotions have yet to bring. The next comes first."""


class Row(NamedTuple):
    package: str
    cells: Sequence[Cell]

    @property
    def flags(self) -> str:
        """For the filter."""
        marks = [mark for cell in self.cells for each in (*cell.present, *cell.coming) for mark in each.marks]
        return "open person" if any(m.needs_person for m in marks) else "open" if any(m.is_open for m in marks) else ""


class Chain(NamedTuple):
    archives: Sequence[str]
    rows: Sequence[Row]


def destinations(overview: Overview) -> dict[str, str]:
    """The PPA that each promoting stage copies to."""
    followed = overview.followed
    promotions = ((stage.name, stage.promote) for stage in followed.spec.stages if stage.promote)
    return {name: str(promote.route(followed.archive)[1]) for name, promote in promotions}


def chains(overviews: Sequence[Overview]) -> Iterator[Chain]:
    """One for each followed PPA, without the packages that a chain which leads to it has shown."""
    followers = grouped(overviews, lambda each: str(each.followed.archive))
    cells: dict[str, dict[str, Cell]] = defaultdict(lambda: defaultdict(Cell))
    for archive, some in followers.items():
        _add_releases(cells[archive], some)
    for overview in overviews:
        _add_promotions(cells, overview, set(followers))
    onward = {archive: _onward(archive, followers) for archive in followers}
    shown: dict[str, set[str]] = {}
    for archive in sorted(onward, key=lambda each: (sum(each in others for others in onward.values()), each)):
        packages = sorted(cells[archive].keys() - shown.get(archive, set()))
        if packages or archive not in shown:
            rows = [Row(name, [cells[each].get(name) or Cell() for each in onward[archive]]) for name in packages]
            yield Chain(onward[archive], rows)
            for each in onward[archive]:
                shown.setdefault(each, set()).update(packages)


def _onward(archive: str, followers: dict[str, list[Overview]]) -> list[str]:
    """It, and all that its packages can be promoted to, in the order in which they get there."""
    found = [archive]
    for each in found:
        for overview in followers.get(each, ()):
            targets, depths = destinations(overview), overview.followed.depths
            for stage in sorted(targets, key=depths.__getitem__):
                found += [] if targets[stage] in found else [targets[stage]]
    return found


def _add_releases(cells: dict[str, Cell], overviews: Sequence[Overview]) -> None:
    """Several subscriptions may follow one PPA, each with its own stages."""
    found: dict[str, dict[str, list[Version]]] = defaultdict(lambda: defaultdict(list))
    for overview in overviews:
        versions = grouped(overview.active, lambda each: (each.spec.package, overview.scheme.base(each.key)))  # noqa: B023
        for (package, base), releases in versions.items():
            keys = sorted(each.key for each in releases)
            marks = [_of_builds(overview, releases), *_of_stages(overview, keys)]
            found[package][base].append(_version(overview, base, keys, marks))
    for package, versions_of in found.items():
        for first, *others in map(versions_of.__getitem__, reversed(in_order(versions_of))):
            series = sorted({name for each in (first, *others) for name in each.series})
            marks = [*first.marks, *(mark for each in others for mark in each.marks[1:])]
            cells[package].present.append(first._replace(series=series, marks=marks))


def _version(overview: Overview, base: str, keys: Sequence[ReleaseKey], marks: Sequence[Mark] = ()) -> Version:
    recorded = [key for key in keys if key in overview.releases]
    page = page_name(overview.followed, min(recorded)) if recorded else ""
    return Version(base, sorted({key.series for key in keys}), page, marks)


def _of_builds(overview: Overview, releases: Sequence[PackageRelease]) -> Mark:
    release = min(releases, key=lambda each: (each.status.phase in _AT_REST, _PHASES.index(each.status.phase)))
    phase = release.status.phase
    if phase is ReleasePhase.PUBLISHED:
        return Mark("", phase)
    is_stuck = phase in (ReleasePhase.FAILED, ReleasePhase.BLOCKED) or bool(release.status.obstacle)
    cause = publication(release)[1]
    message = placed(cause, [each for each in releases if publication(each)[1] == cause])
    return Mark("", phase, message, None, is_stuck and release.key in overview.current, phase not in _AT_REST)


def _of_stages(overview: Overview, keys: Sequence[ReleaseKey]) -> Iterator[Mark]:
    """A promotion to another PPA is shown where it leads, and a message only if it is in trouble."""
    own, targets = str(overview.followed.archive), destinations(overview)
    runs = grouped((run for key in keys for run in overview.runs_of(key)), lambda run: run.spec.stage)
    for stage in overview.followed.spec.stages:
        if stage.name in runs and targets.get(stage.name, own) == own:
            mark = _of_runs(overview, runs[stage.name])
            if mark.needs_person or not stage.notify:
                yield mark


def _of_runs(overview: Overview, runs: Iterable[StageRun]) -> Mark:
    run = worst(runs)
    state = State.of(run)
    if run.name not in overview.standing:
        return Mark(run.spec.stage, state)
    decision = overview.decision(run, is_named=True)
    is_plain = state in (State.APPROVE, State.SOAKING, State.FROZEN)
    message = "" if is_plain else decision.message.partition(" See: kubectl logs ")[0]
    return Mark(run.spec.stage, state, message, decision.until, kind_of(overview, run) is not Kind.WAIT, True)


def _add_promotions(cells: dict[str, dict[str, Cell]], overview: Overview, followed: set[str]) -> None:
    """Of a PPA that no subscription follows, all that is known is what promotions have brought there."""
    targets, base = destinations(overview), overview.scheme.base
    landed: dict[tuple[str, str, str], ReleaseKey] = {}
    for run in overview.all_runs:
        for copy in run.status.copies or ():
            if copy.state == "Installable":
                place = copy.archive, copy.package, copy.to_series
                landed[place] = max(landed.get(place, copy.key), copy.key, key=lambda key: by_version(key.version))
    there = grouped(landed.items(), lambda each: (*each[0][:2], base(each[1])))
    for (archive, package, version), places in there.items():
        if archive not in followed:
            found = _version(overview, version, [key for _, key in places])
            present = cells[archive][package].present
            present.append(found._replace(series=sorted(place[2] for place, _ in places)))
            present.sort(key=lambda each: by_version(each.version), reverse=True)

    coming: dict[tuple[str, str, str], dict[ReleaseKey, list[StageRun]]] = defaultdict(lambda: defaultdict(list))
    for run in overview.standing.values():
        if (archive := targets.get(run.spec.stage, "")) not in ("", str(overview.followed.archive)):
            for key in subjects(run):
                if _is_news(cells[archive].get(key.package), key, base(key)) and not _is_stale(overview, run, key):
                    coming[archive, key.package, base(key)][key].append(run)
    for (archive, package, version), members in coming.items():
        mark = _of_runs(overview, map(telling, members.values()))
        waiting = cells[archive][package].coming
        waiting.append(_version(overview, version, sorted(members), [mark]))
        waiting.sort(key=lambda each: by_version(each.version))


def _is_news(cell: Cell | None, key: ReleaseKey, base: str) -> bool:
    present = cell.present if cell else ()
    return not any(key.series in each.series and compare(each.version, base) >= 0 for each in present)


def _is_stale(overview: Overview, run: StageRun, key: ReleaseKey) -> bool:
    """It waits for the failure of a version that has been replaced, and will only expire."""
    return State.of(run) is State.BLOCKED and key not in overview.current
