"""A subscription's records, read by selector so that the cost follows the question and not the journal."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ppaflow.api.base import Json
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.reasons import Reason
from ppaflow.api.release import PackageRelease, Release, ReleaseKey, Source
from ppaflow.api.run import StageRun
from ppaflow.clock import utc_now
from ppaflow.errors import Stall
from ppaflow.kube import Refused
from ppaflow.rules.facts import Facts, History
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.retention import flagged
from ppaflow.rules.schemes import Scheme
from ppaflow.rules.series import SeriesTable
from ppaflow.rules.state import State, with_horizons
from ppaflow.store.records import histories
from ppaflow_cli.cluster.access import Followed


def fields(values: Mapping[str, str]) -> str:
    """A field selector. An empty value selects the records that lack that field."""
    return ",".join(f"{name}={value}" for name, value in values.items())


async def runs(followed: Followed, values: Mapping[str, str], labels: str = "") -> list[StageRun]:
    return await followed.records.cached(StageRun, labels, fieldSelector=fields(values))


async def newest_events(followed: Followed, values: Mapping[str, str], limit: int | None) -> list[PackageUploadEvent]:
    selector = fields({"spec.subscription": followed.name, **values})
    items = await followed.kube.cached(PackageUploadEvent.resource, followed.namespace, fieldSelector=selector)
    items.sort(key=lambda item: item["spec"]["receivedAt"], reverse=True)
    return [PackageUploadEvent.model_validate(item) for item in items[:limit]]


async def everything(followed: Followed) -> tuple[State | None, dict[ReleaseKey, Release], list[StageRun]]:
    records = followed.records
    try:
        state = await records.state()
    except Refused:
        what = f"the ConfigMap {records.state_name}, which holds the subscription's horizons"
        raise Stall("Forbidden", f"You may not read {what}. The roles view and ppaflow-edit allow it.") from None
    releases, all_runs = await asyncio.gather(records.cached(PackageRelease), runs(followed, {}))
    return state, {each.key: each.release for each in releases}, all_runs


def facts_of(
    followed: Followed,
    pipeline: Pipeline,
    state: State | None,
    series: SeriesTable,
    releases: Iterable[Release],
    runs: Iterable[StageRun],
) -> Facts:
    """With the horizons that the operator will give to any stage that it has not seen yet."""
    now = utc_now()
    if state is None:
        created = followed.subscription.metadata.creation_timestamp or now
        blank = State(
            subscription=followed.name,
            archive=str(followed.archive),
            uid="",
            retention=pipeline.retention,
            started_at=created,
        )
        state = with_horizons(blank, pipeline, created)
    known = histories((), runs)
    for release in releases:
        known.setdefault(release.key.package, History()).releases[release.key] = release
    return Facts(pipeline, with_horizons(state, pipeline, now), series, known, now)


def with_floor(
    shown: Mapping[ReleaseKey, Release],
    recorded: Mapping[ReleaseKey, Release],
    publications: Mapping[str, Mapping[ReleaseKey, Mapping[int, Source]]],
    state: State | None,
    scheme: Scheme,
) -> dict[ReleaseKey, Release]:
    """What Launchpad shows, marked as the operator marks a release whose runs may have been pruned."""
    kin = defaultdict(list)
    for key, record in recorded.items():
        kin[key.package].append(record)

    def marked(release: Release) -> Release:
        if record := recorded.get(release.key):
            return release.but(pruned=record.pruned)
        if not state or not state.floor:
            return release
        package = release.key.package
        sources = {key: list(by_id.values()) for key, by_id in publications[package].items()}
        return flagged(release, sources, kin[package], state.floor, scheme)

    return {key: marked(release) for key, release in shown.items()}


def covers(run: StageRun, key: ReleaseKey) -> bool:
    return key in ((run.spec.package, run.spec.version, run.spec.series), *run.members)


def awaits_approval(run: StageRun) -> bool:
    return run.status.reason == Reason.AWAITING_APPROVAL and not run.spec.approval


def brief(run: StageRun) -> Json:
    status = run.status.dump()
    return {"name": run.name, **run.spec.dump(), **{f: status.get(f) for f in ("phase", "reason", "message", "result")}}


def latest(runs: Sequence[StageRun]) -> list[StageRun]:
    """A rerun stands in for the run before it."""
    history = History()
    for run in runs:
        history.add_run(run)
    return [history.runs_of(key)[-1] for key in dict.fromkeys(run.key for run in runs)]
