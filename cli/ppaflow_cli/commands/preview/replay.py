"""A PPA's history, played through the operator's rules."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from ppaflow.api.release import Build, Release, ReleaseKey
from ppaflow.api.run import RunStatus, StageRun
from ppaflow.api.stage import Mode, Trigger
from ppaflow.api.subscription import SubscriptionSpec
from ppaflow.base.names import DONE_LABEL
from ppaflow.model.series import SeriesTable
from ppaflow.model.states import BUILD_STATES, PENDING, PUBLISHED, REMOVED, Outcome, build_outcome
from ppaflow.rules.compiler import compile_pipeline
from ppaflow.rules.facts import Facts, History, listing_of
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.plan import decide
from ppaflow.rules.progress import dated_by
from ppaflow.rules.state import first_state

_ON_SUCCESSFUL_BUILDS = {Trigger.BINARY_ACCEPTED, Trigger.BUILT, Trigger.RECOVERED}
_BEFORE_BUILDS = {Trigger.SOURCE_ACCEPTED, Trigger.SOURCE_PUBLISHED, Trigger.STALLED}


def _as_it_was(release: Release, time: datetime) -> Release:
    """As Launchpad showed it at a time since its acceptance, as far as its dates tell."""

    def is_past(moment: datetime | None) -> bool:
        return not moment or moment <= time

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
    stages = tuple(stage.but(mode=None, suspend=False) for stage in spec.stages)
    pipeline = compile_pipeline(spec.but(mode=Mode.SHADOW, stages=stages), series)
    state = first_state("replay", pipeline, since)
    waiting: set[ReleaseKey] = set()
    histories: dict[str | None, History] = defaultdict(History)
    fresh = {*releases, *map(listing_of, {None, *pipeline.set_packages, *(key.package for key in releases)})}
    changing: dict[datetime, list[ReleaseKey]] = defaultdict(list)
    for key in sorted(releases):
        for time in _moments(releases[key], pipeline, now):
            changing[time].append(key)
    for time, keys in sorted(changing.items()):
        changed = [_as_it_was(releases[key], time) for key in keys]
        for release in changed:
            histories[release.key.package].releases[release.key] = release
        packages = {None, *(key.package for key in keys)}
        if any(pipeline.is_joint(key.package) for key in keys):
            # A run of any package of a set may be waiting for the set's.
            packages |= set(filter(pipeline.is_joint, histories))
        # What frees a group need not be its own: it may be the deletion of an earlier version.
        held = [key for key in waiting if key.package in packages]
        if not (
            held
            or _may_fire(pipeline, changed)
            or any(histories[each].open_runs for each in packages & histories.keys())
        ):
            continue
        keys += held
        waiting.difference_update(keys)
        facts = Facts(pipeline, state, series, histories, time, fresh=fresh)
        waiting |= _settle(facts, histories, packages, keys)
    runs = (run for history in histories.values() for run in history.runs.values())
    return sorted(runs, key=lambda run: run.status.finished_at or run.status.queued_at or now)


def _settle(
    facts: Facts, histories: Mapping[str | None, History], packages: Collection[str | None], keys: Sequence[ReleaseKey]
) -> set[ReleaseKey]:
    """Stage by stage, so that each finds the runs that it needs ended. Returns the ready members of waiting groups."""
    ready: set[ReleaseKey] = set()
    for _ in facts.pipeline.steps:
        has_changed = False
        for step in facts.pipeline.steps.values():
            facts.memo.clear()
            plan = decide(facts, "", packages, keys, only=step)
            ready.update(*(group.ready for group in plan.waiting))
            for run, status, _ in plan.changes:
                histories[run.spec.package].add_run(_stored(run, status))
                has_changed = True
        # A run that waits may call for one of an earlier stage.
        if not (has_changed and any(facts.history(each).open_runs for each in packages)):
            break
    return ready


def _may_fire(pipeline: Pipeline, releases: Sequence[Release]) -> bool:
    """Most stages have nothing to do with an upload until one of its builds has ended, or it has gone."""
    states = (build.state for each in releases for build in each.builds)
    return (
        not pipeline.triggers.isdisjoint(_BEFORE_BUILDS)
        or any(build_outcome(state) is not Outcome.PENDING for state in states)
        or any(each.source.status in REMOVED for each in releases)
    )


def _stored(run: StageRun, status: RunStatus) -> StageRun:
    """As the operator leaves it, so that later decisions pass over one that has ended."""
    labels = {DONE_LABEL: "true"} if status.phase.final else None
    return run.but(status=status, metadata=run.metadata.but(labels=labels))


def _moments(release: Release, pipeline: Pipeline, now: datetime) -> set[datetime]:
    """When something happened to it that a stage could fire on."""
    source = release.source
    times = [None, source.published_at, source.removed_at, *(build.published_at for build in release.builds)]
    counts_success = any(each.trigger in _ON_SUCCESSFUL_BUILDS for each in pipeline.selectors)
    times += [b.built_at for b in release.builds if counts_success or build_outcome(b.state) is not Outcome.SUCCEEDED]
    deadlines = (source.created_at + each.after for each in pipeline.selectors if each.after)
    return {*(dated_by(release, time) for time in times), *(each for each in deadlines if each <= now)}
