"""A PPA's history, read from Launchpad and played through the rules."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from ppaflow.api.release import Build, Release, ReleaseKey, Source
from ppaflow.api.run import StageRun
from ppaflow.api.stage import Mode
from ppaflow.api.subscription import SubscriptionSpec
from ppaflow.launchpad.assemble import with_binaries
from ppaflow.launchpad.publication import observe
from ppaflow.launchpad.reader import Listing, Reader
from ppaflow.launchpad.rows import BinaryRow, SourceRow
from ppaflow.launchpad.survey import Survey
from ppaflow.rules.compiler import compile_pipeline
from ppaflow.rules.facts import Facts, History
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.plan import decide
from ppaflow.rules.progress import dated_by
from ppaflow.rules.series import SeriesTable
from ppaflow.rules.state import State, with_horizons
from ppaflow.rules.status import BUILD_STATES, PENDING, PUBLISHED, REMOVED
from ppaflow.rules.versions import by_version, compare
from ppaflow_cli import launchpad
from ppaflow_cli.running import Stop

LEAD_TIME = timedelta(days=2)
"""An upload from this long before the period may still be built or published in it."""
MAX_PUBLICATIONS = 20_000


class Past(NamedTuple):
    now: dict[ReleaseKey, Release]
    reached: dict[ReleaseKey, Release]
    """The same, but a removed release keeps the publication that its binaries once had."""
    publications: Mapping[str, Mapping[ReleaseKey, Mapping[int, Source]]]


async def sources_since(reader: Reader, pipeline: Pipeline, since: datetime) -> list[SourceRow]:
    longest = max((each.after for each in pipeline.selectors if each.after), default=timedelta())
    start = since - LEAD_TIME - longest
    return await followed(reader, pipeline, reader.sources(created_since_date=start, order_by_date_ascending=True))


async def followed(reader: Reader, pipeline: Pipeline, listing: Listing[SourceRow]) -> list[SourceRow]:
    async with launchpad.explained(reader):
        rows = await listing.until(lambda _: len(listing.rows) > MAX_PUBLICATIONS)
    if len(rows) > MAX_PUBLICATIONS:
        raise Stop(f"That is over {MAX_PUBLICATIONS} uploads to {reader.archive}. Give a shorter --since.")
    return [row for row in rows if not pipeline.whole.refusal(*row.key)]


async def read_past(
    reader: Reader, pipeline: Pipeline, sources: Sequence[SourceRow], also: Iterable[ReleaseKey] = ()
) -> Past:
    series = await reader.client.series()
    keys = {*(row.key for row in sources), *also}
    survey = Survey(reader, {key.package for key in keys})
    survey.learn(sources)
    if sources:
        await survey.list_binaries(sources)
    if pipeline.needs_predecessors:
        await survey.read_history(keys, series)
        kin = list(with_predecessors(keys, survey.publications, series))
        keys |= {key for key in kin if not pipeline.whole.refusal(*key)}
    now = await observe(reader, keys, {}, pipeline.selectors, survey=survey)
    rows = await survey.binaries([each for each in now.values() if each.source.status in REMOVED])
    return Past(now, now | {key: _as_once_published(now[key], some) for key, some in rows.items()}, survey.publications)


def with_predecessors(
    keys: Iterable[ReleaseKey], known: Mapping[str, Collection[ReleaseKey]], series: SeriesTable
) -> Iterator[ReleaseKey]:
    """Of each package's `known` releases, those of its lowest base version in `keys` and of the one before that."""
    for package, some in groupby(sorted(keys), lambda key: key.package):
        lowest = min(map(series.base, some), key=by_version)
        before: dict[str, str] = {}
        for key in known[package]:
            base = series.base(key)
            if compare(base, lowest) < 0:
                before[key.series] = max(base, before.get(key.series, base), key=by_version)
        yield from (key for key in known[package] if series.base(key) in (lowest, *before.values()))


def _as_once_published(release: Release, rows: Sequence[BinaryRow]) -> Release:
    """Old apt indexes are gone, so Launchpad's date of publication stands in for them."""
    release = with_binaries(release, [row._replace(status=PUBLISHED if row.published_at else PENDING) for row in rows])
    return release.but(builds=tuple(b.but(installable=bool(b.published_at) or None) for b in release.builds))


def at(release: Release, time: datetime) -> Release:
    """As Launchpad showed it then, as far as its dates tell."""

    def is_past(moment: datetime | None) -> bool:
        return dated_by(release, moment) <= time

    def build_at(build: Build) -> Build:
        if not is_past(build.built_at):
            return Build(id=build.id, architecture=build.architecture, state=BUILD_STATES["BUILDING"].title)
        return build if is_past(build.published_at) else build.but(published_at=None, installable=None)

    source = release.source
    if source.status in REMOVED and not is_past(source.removed_at):
        source = source.but(status=PUBLISHED if source.published_at else PENDING, removed_at=None)
    if source.status == PUBLISHED and not is_past(source.published_at):
        source = source.but(status=PENDING, published_at=None)
    return release.but(source=source, builds=tuple(map(build_at, release.builds)))


def replay(
    spec: SubscriptionSpec, series: SeriesTable, releases: Mapping[ReleaseKey, Release], since: datetime, now: datetime
) -> list[StageRun]:
    """The runs of this subscription had it been made at `since`, in Shadow mode, and missed nothing."""
    stages = tuple(stage.but(mode=None) for stage in spec.stages)
    pipeline = compile_pipeline(spec.but(mode=Mode.SHADOW, stages=stages), series)
    state = State(subscription="replay", archive=str(pipeline.archive), uid="", retention=timedelta(), started_at=since)
    state = with_horizons(state, pipeline, since)
    histories: dict[str | None, History] = defaultdict(History)
    moments = sorted((time, key) for key, each in releases.items() for time in _moments(each, pipeline, now))
    for time, changes in groupby(moments, lambda moment: moment[0]):
        keys = [key for _, key in changes]
        for key in keys:
            histories[key.package].releases[key] = at(releases[key], time)
        facts = Facts(pipeline, state, series, histories, time, fresh=releases)
        # Each round settles one more link of a chain of needs.
        for _ in pipeline.steps:
            plan = decide(facts, "", {None, *(key.package for key in keys)}, keys)
            for run, status, _ in plan.changes:
                histories[run.spec.package].add_run(run.but(status=status))
            if not plan.changes:
                break
    runs = (run for history in histories.values() for run in history.runs.values())
    return sorted(runs, key=lambda run: run.status.finished_at or run.status.queued_at or now)


def _moments(release: Release, pipeline: Pipeline, now: datetime) -> set[datetime]:
    source = release.source
    times = [None, source.published_at, source.removed_at]
    times += [time for build in release.builds for time in (build.built_at, build.published_at)]
    deadlines = (source.created_at + each.after for each in pipeline.selectors if each.after)
    return {*(dated_by(release, time) for time in times), *(each for each in deadlines if each <= now)}
