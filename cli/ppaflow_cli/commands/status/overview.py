"""Each subscription's health, newest releases and concerns. It asks only the cluster, so it works without Launchpad."""

import asyncio
import heapq
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.reasons import Reason
from ppaflow.api.release import PackageRelease, ReleaseKey
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.base.clock import stamp
from ppaflow.base.grouping import grouped
from ppaflow.base.names import package_selector
from ppaflow.base.text import listing
from ppaflow.model.series import SeriesTable
from ppaflow.rules.attention import State, worst
from ppaflow_cli.cluster import access
from ppaflow_cli.cluster.access import Cluster, Followed
from ppaflow_cli.cluster.flags import Where
from ppaflow_cli.cluster.runs import brief
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, ago, print_each
from ppaflow_cli.overview.concerns import Concern, Kind, concerns, faults
from ppaflow_cli.overview.records import Overview
from ppaflow_cli.running import Exit

FEW = 4
MEMBERS_SHOWN = 6
WIDEST = 120
"""In a pipe, which has no width of its own."""
_ENDED_WELL = (RunPhase.SUCCEEDED, RunPhase.SHADOWED, RunPhase.SKIPPED)
_OPEN_OR_FAILED = ",".join(f"status.phase!={phase}" for phase in _ENDED_WELL)


class Status(NamedTuple):
    overview: Overview
    releases: Sequence[PackageRelease]
    """The newest."""
    has_more: bool

    def dump(self) -> Json:
        followed = self.overview.followed
        releases = [
            release.spec.dump()
            | {"phase": release.status.phase, "acceptedAt": release.status.source.created_at}
            | {"runs": [brief(run) for run in self.overview.covering.get(release.key, ())]}
            for release in self.releases
        ]
        return {
            "namespace": followed.namespace,
            "name": followed.name,
            "archive": str(followed.archive),
            "mode": followed.spec.mode,
            "suspend": followed.spec.suspend,
            "ready": not followed.unready,
            **followed.subscription.status.dump(),
            "concerns": [each.dump() for each in concerns(self.overview)],
            "hasOlderReleases": self.has_more,
            "releases": releases,
        }


async def status(where: Where, limit: int, output: Format) -> Exit:
    async with access.connect(where) as cluster:
        found = await read(cluster, limit)
        if not found and output is Format.TEXT:
            Screen().line(await cluster.none_found())
    print_each(found, show, output, "subscriptions")
    return Exit.OK


async def read(cluster: Cluster, limit: int) -> list[Status]:
    subscriptions = await cluster.subscriptions()
    if len(subscriptions) > FEW:
        overviews = await _read_whole(cluster, subscriptions)
    else:
        overviews = await asyncio.gather(*(_read_part(each, limit) for each in subscriptions))
    found = []
    for overview in overviews:
        releases = heapq.nlargest(limit + 1, overview.releases.values(), _age)
        found.append(Status(overview, releases[:limit], len(releases) > limit))
    return found


def _age(release: PackageRelease) -> tuple[datetime, ReleaseKey]:
    return release.status.source.created_at, release.key


async def _read_whole(cluster: Cluster, subscriptions: Sequence[Followed]) -> list[Overview]:
    """The API server goes through the whole namespace for each list, however little is selected."""
    lists = (cluster.kube.cached(kind.resource, cluster.namespace) for kind in (PackageRelease, StageRun))
    releases, runs = (
        grouped(items, lambda item: f"{item['metadata']['namespace']}/{item['spec']['subscription']}")
        for items in await asyncio.gather(*lists)
    )
    return [Overview(each, releases[str(each)], runs[str(each)], SeriesTable()) for each in subscriptions]


async def _read_part(followed: Followed, limit: int) -> Overview:
    """Most records are of superseded releases, so those are read only for packages that are shown or in trouble."""

    def newest(items: list[Json]) -> list[Json]:
        return heapq.nlargest(
            limit + 1,
            (item for item in items if "status" in item),
            lambda item: datetime.fromisoformat(item["status"]["source"]["createdAt"]),
        )

    records = followed.records
    active, unsettled = await asyncio.gather(
        records.unparsed(PackageRelease, fieldSelector="status.phase!=Removed"),
        records.unparsed(StageRun, fieldSelector=_OPEN_OR_FAILED),
    )
    troubled = [item for item in unsettled if _needs_history(item.get("status", {}))]
    members = (member for item in troubled for member in item["status"].get("members", ()))
    named = (each.get("package") for each in (*(item["spec"] for item in newest(active) + troubled), *members))
    packages = package_selector([None, *named]) if len(active) > limit else ""
    removed, runs = await asyncio.gather(
        records.unparsed(PackageRelease, packages, fieldSelector="status.phase=Removed"),
        records.unparsed(StageRun, packages),
    )
    runs = list({item["metadata"]["name"]: item for item in unsettled + runs}.values())
    return Overview(followed, active + removed, runs, SeriesTable())


def _needs_history(status: Json) -> bool:
    """To tell whether a failure stands, or what was waived before an approval."""
    return status.get("phase") in (RunPhase.FAILED, RunPhase.LOST) or status.get("reason") == Reason.AWAITING_APPROVAL


def show(screen: Screen, status: Status) -> None:
    screen.width = screen.width if screen.is_terminal else WIDEST
    followed = status.overview.followed
    spec, state = followed.spec, followed.subscription.status
    screen.line(f"{followed}  {followed.archive}  {spec.mode}{', suspended' if spec.suspend else ''}", style="bold")
    if not followed.unready:
        webhook = f"Last delivery: {ago(state.last_delivery_time)}." if spec.webhook else "No webhook."
        screen.line(f"Ready. Last sweep: {ago(state.last_sweep_time)}. {webhook}", 2)
    for fault in faults(status.overview):
        screen.line(fault, 2, "yellow", hang=2)
    if suspended := [stage.name for stage in spec.stages if stage.suspend]:
        screen.line(f"Suspended stages: {', '.join(suspended)}.", 2, "yellow", hang=2)
    if status.releases:
        screen.line()
        _show_releases(screen, status)
    elif not status.has_more:
        screen.line("No releases yet.", 2)
    for is_wait, some in grouped(concerns(status.overview), lambda each: each.kind is Kind.WAIT).items():
        screen.line()
        screen.line("Waiting" if is_wait else "Needs a person", 2, "bold")
        for concern in some:
            _show_concern(screen, status.overview, concern)


def _show_releases(screen: Screen, status: Status) -> None:
    stages = [stage.name for stage in status.overview.followed.spec.stages]
    header = ["PACKAGE", "VERSION", "SERIES", "RELEASE"]
    rows: list[tuple[list[str], dict[str, State]]] = []
    for release in status.releases:
        runs = grouped(status.overview.runs_of(release.key), lambda run: run.spec.stage)
        states = {stage: State.of(worst(runs[stage])) for stage in stages if stage in runs}
        rows.append(([*release.key, release.status.phase], states))
    wide = [[*head, *(states.get(each, "-") for each in stages)] for head, states in rows]
    if screen.fits([header + stages, *wide], 2):
        screen.table(wide, header + stages, 2)
    elif screen.fits([header, *(head for head, _ in rows)], 2):
        screen.table(([*head, _listed(states)] for head, states in rows), [*header, "STAGES"], 2)
    else:
        for (package, version, series, phase), states in rows:
            screen.line(f"{package} {version} in {series}: {phase}. {_listed(states)}", 2, hang=4)
    if status.has_more:
        screen.line("--limit shows older ones.", 2, "dim")


def _listed(states: dict[str, State]) -> str:
    return ", ".join(f"{stage}:{state}" for stage, state in states.items())


def _show_concern(screen: Screen, overview: Overview, concern: Concern) -> None:
    until = f" until {stamp(concern.until)}" if concern.until and stamp(concern.until) not in concern.message else ""
    what = "" if concern.kind is Kind.APPROVAL else f"{concern.reason}{until}. "
    screen.line(f"{concern.title}: {what}{concern.message}", 4, hang=2)
    if concern.runs and not concern.runs[0].spec.package and (names := overview.names(concern.members)):
        screen.line(f"It has {listing(names, MEMBERS_SHOWN)}.", 6)
    screen.quote(concern.last_words, 6)
    for _, url in concern.logs[:1]:
        screen.verbatim(f"      {url}")
    screen.commands(concern.commands, concern.caution, 6)
