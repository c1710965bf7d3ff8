"""It asks only the cluster, so it works while Launchpad is down."""

import asyncio
import heapq
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.reasons import Reason
from ppaflow.api.release import PackageRelease
from ppaflow.api.run import StageRun
from ppaflow.base.names import package_selector
from ppaflow_cli.cluster import access
from ppaflow_cli.cluster.access import Followed
from ppaflow_cli.cluster.flags import Where
from ppaflow_cli.cluster.runs import awaits_approval, brief, is_held, latest
from ppaflow_cli.options import Format
from ppaflow_cli.output import Row, Screen, ago, print_each
from ppaflow_cli.running import Exit

_WORST_FIRST = ("Failed", "Lost", "Approve?", "Held", "Running", "Waiting", "Succeeded", "Shadowed", "Skipped")


class Overview(NamedTuple):
    followed: Followed
    releases: Sequence[PackageRelease]
    has_more: bool
    runs: Sequence[StageRun]
    """The last of each key."""

    def runs_of(self, release: PackageRelease) -> list[StageRun]:
        return [run for run in self.runs if run.covers(release.key)]

    def dump(self) -> Json:
        subscription = self.followed.subscription
        releases = [
            release.spec.dump()
            | {"phase": release.status.phase, "acceptedAt": release.status.source.created_at}
            | {"runs": [brief(run) for run in self.runs_of(release)]}
            for release in self.releases
        ]
        return {
            "namespace": self.followed.namespace,
            "name": subscription.name,
            "archive": str(self.followed.archive),
            "mode": subscription.spec.mode,
            "suspend": subscription.spec.suspend,
            "ready": not self.followed.unready,
            **subscription.status.dump(),
            "hasOlderReleases": self.has_more,
            "releases": releases,
        }


async def status(where: Where, limit: int, output: Format) -> Exit:
    async with access.connect(where) as cluster:
        overviews = await asyncio.gather(*(_read(each, limit) for each in await cluster.subscriptions()))
        if not overviews and output is Format.TEXT:
            Screen().line(await cluster.none_found())
    print_each(overviews, _show, output, "subscriptions")
    return Exit.OK


async def _newest(followed: Followed, limit: int) -> list[PackageRelease]:
    """The API server cannot sort. Most records are of superseded releases, which are older than an active one."""

    def newest(items: list[Json]) -> list[Json]:
        return heapq.nlargest(limit, items, lambda item: datetime.fromisoformat(item["status"]["source"]["createdAt"]))

    active = newest(await followed.records.unparsed(PackageRelease, fieldSelector="status.phase!=Removed"))
    packages = package_selector(item["spec"]["package"] for item in active) if len(active) == limit else ""
    removed = await followed.records.unparsed(PackageRelease, packages, fieldSelector="status.phase=Removed")
    return [PackageRelease.model_validate(item) for item in newest(active + removed)]


async def _read(followed: Followed, limit: int) -> Overview:
    one_more = await _newest(followed, limit + 1)
    releases = one_more[:limit]
    packages = package_selector([None, *(each.spec.package for each in releases)])
    # Only a group's run has no series.
    versions = {each.spec.version for each in releases}
    bodies = await followed.records.unparsed(StageRun, packages)
    near = (body for body in bodies if body["spec"].get("version") in versions or "series" not in body["spec"])
    runs = [run for run in map(StageRun.model_validate, near) if run.status.reason != Reason.REPLACED]
    return Overview(followed, releases, len(one_more) > limit, latest(runs))


def _show(screen: Screen, overview: Overview) -> None:
    followed = overview.followed
    spec, state = followed.spec, followed.subscription.status
    screen.line(f"{followed}  {followed.archive}  {spec.mode}{', suspended' if spec.suspend else ''}", style="bold")
    webhook = f"Last delivery: {ago(state.last_delivery_time)}." if spec.webhook else "No webhook."
    times = f"Last sweep: {ago(state.last_sweep_time)}. {webhook}"
    screen.line(f"Not ready. {followed.unready}" if followed.unready else f"Ready. {times}", 2)
    for condition in state.conditions:
        if condition.type != "Ready" and condition.status == "False":
            screen.line(f"{condition.type} is False. {condition.reason}: {condition.message}", 2, "yellow")
    for group in state.waiting_groups or ():
        screen.line(f"{group.stage} of {group.subject} has no run yet. {group.message}", 2, "yellow", hang=2)
    if not overview.releases:
        if not overview.has_more:
            screen.line("No releases yet.", 2)
        return
    screen.line()
    header, *rows = _matrix(screen, overview)
    screen.table(rows, header, 2)
    if overview.has_more:
        screen.line("--limit shows older ones.", 2, "dim")
    shown = {run.name: run for release in overview.releases for run in overview.runs_of(release)}
    # A snapshot may await approval long after its new members have left the table.
    shown |= {run.name: run for run in overview.runs if awaits_approval(run) or is_held(run)}
    for run in shown.values():
        if is_held(run):
            screen.line()
            screen.line(f"{run.spec.stage} of {run.key.subject}: {run.status.reason}. {run.status.message}", 2, hang=2)
        elif run.phase.failed or awaits_approval(run):
            screen.line()
            what = f"{run.phase}. {run.status.message}" if run.phase.failed else "It awaits approval."
            screen.line(f"{run.spec.stage} of {run.key.subject}: {what}", 2)
            verb = "rerun" if run.phase.failed else "approve"
            screen.verbatim(f"    ppaflow {verb} {run.name} -n {followed.namespace}")


def _word(run: StageRun) -> str:
    return "Approve?" if awaits_approval(run) else "Held" if is_held(run) else run.phase


def _matrix(screen: Screen, overview: Overview) -> list[Row]:
    stages = [stage.name for stage in overview.followed.spec.stages]
    header = ["PACKAGE", "VERSION", "SERIES", "RELEASE"]
    rows: list[tuple[list[str], dict[str, str]]] = []
    for release in overview.releases:
        runs = sorted(overview.runs_of(release), key=lambda run: -_WORST_FIRST.index(_word(run)))
        rows.append(([*release.key, release.status.phase], {run.spec.stage: _word(run) for run in runs}))
    wide: list[Row] = [header + stages, *(head + [words.get(each, "-") for each in stages] for head, words in rows)]
    if screen.fits(wide, 2):
        return wide
    lists = ([*head, ", ".join(f"{s}:{words[s]}" for s in stages if s in words)] for head, words in rows)
    return [[*header, "STAGES"], *lists]
