"""All that the cluster and Launchpad know of one version, for one subscription."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import PackageRelease, Release, ReleaseKey
from ppaflow.api.run import StageRun
from ppaflow.errors import Problem
from ppaflow.kube import Refused
from ppaflow.launchpad.client import Client
from ppaflow.launchpad.publication import observe
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import Token
from ppaflow.launchpad.survey import Survey
from ppaflow.names import package_selector
from ppaflow.rules.compiler import BadSpec, compile_pipeline
from ppaflow.rules.facts import Facts
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.retention import is_below
from ppaflow.rules.schemes import Scheme
from ppaflow.rules.series import SeriesTable
from ppaflow.rules.state import State
from ppaflow_cli import launchpad, past
from ppaflow_cli.cluster import ledger
from ppaflow_cli.cluster.access import Followed

LAUNCHPAD_SECONDS = 15
MAX_EVENTS = 200


@dataclass
class Evidence:
    followed: Followed
    package: str
    version: str | None
    series: SeriesTable = field(default_factory=SeriesTable)
    releases: list[Release] = field(default_factory=list)
    """Those of that version, in any series."""
    runs: list[StageRun] = field(default_factory=list)
    events: list[PackageUploadEvent] = field(default_factory=list)
    facts: Facts | None = None
    """None if the subscription is invalid."""
    hint: str = ""
    """If there is no such release, what is nearest."""
    has_launchpad: bool = True
    notes: list[str] = field(default_factory=list)

    @property
    def scheme(self) -> Scheme:
        return Scheme(self.series, self.followed.subscription.spec.series_suffix)


async def gather(followed: Followed, client: Client, token: Token, package: str, version: str | None) -> Evidence:
    evidence = Evidence(followed, package, version)
    reader = Reader(client, followed.archive, await followed.token(token))
    survey = Survey(reader, [package])
    state, stored, _ = await asyncio.gather(
        _state(evidence),
        followed.records.unparsed(PackageRelease, package_selector([package])),
        _find(evidence, survey),
    )
    by_key = {ReleaseKey(package, item["spec"]["version"], item["spec"]["series"]): item for item in stored}
    keys = _choose(version, {*by_key, *survey.publications[package]}, evidence.scheme)
    pipeline = _compiled(evidence)
    wanted = set(keys)
    if keys and pipeline and pipeline.needs_predecessors:
        wanted |= set(
            past.with_predecessors(keys, {package: {*by_key, *survey.publications[package]}}, evidence.scheme)
        )
    recorded = {key: PackageRelease.model_validate(by_key[key]).release for key in wanted if key in by_key}
    if keys and pipeline and pipeline.is_joint(package):
        labels = "" if pipeline.snapshots else package_selector(pipeline.set_packages)
        others = await followed.records.cached(PackageRelease, labels)
        recorded |= {each.key: each.release for each in others}
    versions = {key.version for key in keys} or ({version} if version else set())
    shown, retries, evidence.runs, evidence.events = await asyncio.gather(
        _observe(evidence, survey, {*keys, *(wanted - recorded.keys())}, recorded, pipeline),
        _retries(followed, package, pipeline),
        _runs(followed, package, versions),
        _events(evidence, versions),
    )
    if state and recorded.keys() >= set(keys):
        # The operator looks up earlier versions only for a release that is new to it, and has forgotten pruned ones.
        shown = {key: each for key, each in shown.items() if key in recorded or not is_below(each.source, state.floor)}
    releases = recorded | ledger.with_floor(shown, recorded, survey.publications, state, evidence.scheme)
    evidence.releases = [releases[key] for key in keys if key in releases]
    if pipeline:
        runs = [*retries, *evidence.runs]
        evidence.facts = ledger.facts_of(followed, pipeline, state, evidence.series, releases.values(), runs)
    return evidence


async def _state(evidence: Evidence) -> State | None:
    try:
        return await evidence.followed.records.state()
    except Refused:
        evidence.notes.append(
            "You may not read ConfigMaps here, so horizons are taken to be the subscription's creation."
        )
        return None


def _choose(version: str | None, keys: set[ReleaseKey], scheme: Scheme) -> list[ReleaseKey]:
    """That very version or, failing that, each series' own spelling of it."""
    releases = [each for each in scheme.releases(keys) if not version or version in map(scheme.base, each)]
    return sorted([key for key in keys if key.version == version] or (releases[-1] if releases else ()))


def _compiled(evidence: Evidence) -> Pipeline | None:
    try:
        return compile_pipeline(evidence.followed.subscription.spec, evidence.series)
    except BadSpec as bad:
        evidence.notes.append(f"The subscription is invalid, so nothing runs. {bad.message}")
        return None


def _do_without(evidence: Evidence, problem: Problem) -> None:
    evidence.has_launchpad = False
    evidence.notes.append(f"This rests on the cluster's records alone. {problem.message}")


async def _find(evidence: Evidence, survey: Survey) -> None:
    reader, package, version = survey.reader, evidence.package, evidence.version
    newest = reader.versions(package)
    try:
        async with launchpad.within(LAUNCHPAD_SECONDS), launchpad.explained(reader):
            evidence.series, _ = await asyncio.gather(reader.client.series(), newest.prefetch())
            survey.learn(newest.rows)
            if version and not newest.exhausted:
                await survey.read_history([ReleaseKey(package, version, "")], evidence.scheme)
            if not _choose(version, set(survey.publications[package]), evidence.scheme):
                evidence.hint = await launchpad.absence_hint(reader, package, version)
    except Problem as problem:
        _do_without(evidence, problem)


async def _observe(
    evidence: Evidence,
    survey: Survey,
    keys: set[ReleaseKey],
    recorded: Mapping[ReleaseKey, Release],
    pipeline: Pipeline | None,
) -> dict[ReleaseKey, Release]:
    if evidence.has_launchpad:
        try:
            async with launchpad.within(LAUNCHPAD_SECONDS):
                return await observe(
                    survey.reader, keys, recorded, pipeline.selectors if pipeline else (), survey=survey
                )
        except Problem as problem:
            _do_without(evidence, problem)
    return {}


async def _runs(followed: Followed, package: str, versions: set[str]) -> list[StageRun]:
    """Those of these versions, and those of any group: a group's base version need not be a member's."""
    bodies = await followed.records.unparsed(StageRun, package_selector([package, None]))
    near = (body for body in bodies if body["spec"].get("version") in versions or "series" not in body["spec"])
    return [StageRun.model_validate(body) for body in near]


async def _retries(followed: Followed, package: str, pipeline: Pipeline | None) -> list[StageRun]:
    """Of any version: whether this one is a recovery depends on whether an earlier one's failure was retried."""
    stages = (step.name for step in pipeline.retries) if pipeline else ()
    queries = (ledger.runs(followed, {"spec.stage": stage}, package_selector([package])) for stage in stages)
    return [run for some in await asyncio.gather(*queries) for run in some]


async def _events(evidence: Evidence, versions: set[str]) -> list[PackageUploadEvent]:
    """Those of these versions, and those of the package that nobody has put a version to."""
    selections = ({"status.package": evidence.package, "status.version": each} for each in ("", *versions))
    found = await asyncio.gather(*(ledger.newest_events(evidence.followed, each, MAX_EVENTS) for each in selections))
    if any(len(some) == MAX_EVENTS for some in found[1:]):
        evidence.notes.append(f"Only the last {MAX_EVENTS} deliveries of one version are shown.")
    return [event for some in found for event in some]
