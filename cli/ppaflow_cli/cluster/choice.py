"""The runs that a person means by a name or a package."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import StageRun
from ppaflow.base.errors import Problem
from ppaflow.base.grouping import grouped
from ppaflow.base.names import package_selector
from ppaflow.base.text import listing
from ppaflow.model.series import SeriesTable
from ppaflow.model.versions import by_version
from ppaflow.rules.attention import subjects
from ppaflow.rules.schemes import Scheme
from ppaflow.rules.version_forms import meant_by
from ppaflow_cli import inputs
from ppaflow_cli.cluster.access import Cluster, Followed
from ppaflow_cli.cluster.runs import brief, latest
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, print_json
from ppaflow_cli.running import Exit, Stop


class Choice(NamedTuple):
    subject: str
    stage: str | None
    series: Sequence[str] | None


class Candidate(NamedTuple):
    followed: Followed
    run: StageRun


async def choose(cluster: Cluster, choice: Choice) -> tuple[list[Candidate], bool]:
    """The runs, and whether the subject was a run's own name."""
    subscriptions = await cluster.some_subscriptions()
    name = re.sub(r"^(srun|stageruns?)(\.ppaflow\.dev)?/", "", choice.subject.strip())
    place = (StageRun.resource, cluster.namespace or "", name)
    if re.fullmatch(inputs.NAME, name) and (stored := await cluster.kube.get(*place)):
        run = StageRun.model_validate(stored)
        if not (owners := [each for each in subscriptions if each.name == run.spec.subscription]):
            raise Stop(f"{name} belongs to another subscription, {run.spec.subscription}.")
        return [Candidate(owners[0], run)], True
    package, version, placed = inputs.placed_package(name)
    if choice.stage:
        check_stage(choice.stage, subscriptions)
    of_package = [
        Candidate(followed, run)
        for followed in subscriptions
        for run in latest(await followed.runs(labels=package_selector([package, None])))
        if _is_about(run, package, None) and choice.stage in (None, run.spec.stage)
    ]
    candidates = [each for each in of_package if _is_about(each.run, package, version)]
    is_exact = any(key[:2] == (package, version) for each in candidates for key in subjects(each.run))
    if version and of_package and not is_exact:
        candidates += [each for each in await _by_form(of_package, package, version) if each not in candidates]
    if not candidates:
        everything = [item for each in subscriptions for item in await each.records.unparsed(StageRun)]
        names = {n for item in everything for n in (item["metadata"]["name"], item["spec"].get("package")) if n}
        near = "" if package in names else inputs.suggestion(package, names)
        raise Stop(f"There is no run of {name} in {cluster.place}.{near or f' `ppaflow explain {name}` says why.'}")
    return _in_series(candidates, await _series_names(inputs.words([*(choice.series or ()), placed or ""]))), False


def check_stage(stage: str, subscriptions: Sequence[Followed]) -> None:
    stages = [each.name for followed in subscriptions for each in followed.spec.stages]
    if stage not in stages:
        raise Stop(f"There is no stage {stage}.{inputs.suggestion(stage, stages) or f' There are: {listing(stages)}.'}")


def _is_about(run: StageRun, package: str, version: str | None) -> bool:
    named = [(run.spec.package, run.spec.version)]
    named += [(each.package, v) for each in run.members for v in (each.version, run.spec.version)]
    return any(name == package and version in (None, theirs) for name, theirs in named)


async def _by_form(candidates: Sequence[Candidate], package: str, version: str) -> list[Candidate]:
    """Those that a base version or a glob names. Without Launchpad, only series' names are known in a version."""

    def uploads(run: StageRun) -> set[ReleaseKey]:
        return {key for key in subjects(run) if key.package == package}

    table, found = SeriesTable(), []
    with suppress(Problem):
        table = await _series_table()
    for followed, some in grouped(candidates, lambda each: each.followed).items():
        keys = {key for each in some for key in uploads(each.run)}
        for release in meant_by(version, keys, Scheme(table, followed.spec.series_suffix))[-1:]:
            # As in `wait`, a series that was sent again counts with its last upload.
            last = {key.series: key for key in sorted(release, key=lambda key: by_version(key.version))}
            found += [each for each in some if not uploads(each.run).isdisjoint(last.values())]
    return found


async def _series_names(spellings: Sequence[str]) -> Sequence[str]:
    """Only devel or a number, such as 24.04, needs Launchpad."""
    if not any(each[0].isdigit() or each == "devel" for each in spellings):
        return spellings
    return list(map((await _series_table()).resolve, spellings))


async def _series_table() -> SeriesTable:
    from ppaflow_cli import launchpad

    return await launchpad.series()


def _in_series(candidates: list[Candidate], series: Sequence[str]) -> list[Candidate]:
    def series_of(run: StageRun) -> set[str]:
        return {run.spec.series} if run.spec.series else {member.series for member in run.members}

    known = sorted({name for each in candidates for name in series_of(each.run)})
    for name in series:
        if name not in known:
            raise Stop(f"--series: its runs are in {listing(known)}, not {name}.{inputs.suggestion(name, known)}")
    # A group's run cannot be had for only some of its series.
    return [each for each in candidates if not series or series_of(each.run) <= set(series)]


def check_unambiguous(candidates: Sequence[Candidate], choice: Choice, state: str) -> None:
    """One command may cover several series or architectures, but never several versions, stages or PPAs."""
    if not candidates:
        message = f"No such run of {choice.subject} {state}. `ppaflow explain {choice.subject}` shows its runs."
        raise Stop(message, Exit.FAILED)
    for values, remedy in (
        ({each.followed.name for each in candidates}, "Choose one with --subscription"),
        ({each.run.spec.stage for each in candidates}, "Choose one with --stage"),
        (set() if "=" in choice.subject else _versions(candidates), "Write PACKAGE=VERSION"),
        ({each.run.name for each in candidates if not each.run.spec.version}, "Name one of these runs"),
    ):
        if len(values) > 1:
            raise Stop(f"{choice.subject} could mean {listing(sorted(values))}. {remedy}.")


def _versions(candidates: Sequence[Candidate]) -> set[str]:
    """One, if they are only each series' spelling of one release."""
    scheme = Scheme(SeriesTable(), candidates[0].followed.spec.series_suffix)
    versions = {each.run.spec.version or "" for each in candidates}
    keys = {key for each in candidates if each.run.spec.series for key in subjects(each.run)}
    is_one = len(scheme.releases(keys)) == 1 and len({key.series for key in keys}) == len(keys)
    return {min(versions)} if is_one else versions


def report(runs: Sequence[StageRun], verb: str, output: Format) -> None:
    if output is Format.JSON:
        print_json({"runs": [brief(run) for run in runs]})
        return
    for run in runs:
        Screen().line(f"{verb} {run.spec.stage} of {run.key.subject}: {run.name}", hang=2)
