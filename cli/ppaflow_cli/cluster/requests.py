"""What a person asks of the operator: an approval, a rejection or another run."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ppaflow.api.base import Meta
from ppaflow.api.run import Approval, RunKey, RunPhase, StageRun
from ppaflow.api.stage import Trigger
from ppaflow.kube import Conflict
from ppaflow.names import PACKAGE_LABEL, SUBSCRIPTION_LABEL, object_name, package_label
from ppaflow.rules.plan import new_run
from ppaflow.text import listing
from ppaflow_cli import inputs
from ppaflow_cli.cluster import access, ledger
from ppaflow_cli.cluster.access import Cluster, Followed
from ppaflow_cli.cluster.commands import Where
from ppaflow_cli.cluster.overview import brief, latest
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, print_json
from ppaflow_cli.running import Exit, Stop


class Choice(NamedTuple):
    subject: str
    stage: str | None
    series: Sequence[str]


class Candidate(NamedTuple):
    followed: Followed
    run: StageRun


class Chosen(NamedTuple):
    candidates: list[Candidate]
    by_name: bool


async def approve(where: Where, choice: Choice, approved: bool, output: Format) -> Exit:
    async with access.connect(where) as cluster:
        candidates, by_name = await _choose(cluster, choice)
        if by_name:
            _check_decidable(candidates[0], approved)
        else:
            candidates = [each for each in candidates if ledger.awaits_approval(each.run)]
            _check_unambiguous(candidates, choice, "awaits approval")
        approval = Approval(by=await cluster.user(), approved=approved)
        runs = [await _decide(each, approval) for each in candidates]
    _report(runs, "Approved" if approved else "Rejected", output)
    return Exit.OK


def _asks_approval(candidate: Candidate) -> bool:
    stages = candidate.followed.subscription.spec.stages
    return any(stage.approval for stage in stages if stage.name == candidate.run.spec.stage)


def _check_decidable(candidate: Candidate, approved: bool) -> None:
    run = candidate.run
    if run.spec.approval and run.spec.approval.approved == approved:
        return
    if run.phase is not RunPhase.WAITING:
        raise Stop(f"{run.name} is {run.phase}, and only a Waiting run can be approved or rejected.", Exit.FAILED)
    if approved and not _asks_approval(candidate):
        raise Stop(f"Stage {run.spec.stage} needs no approval. {run.status.message or ''}", Exit.FAILED)


async def _decide(candidate: Candidate, approval: Approval) -> StageRun:
    followed, run = candidate
    while not (run.spec.approval and run.spec.approval.approved == approval.approved):
        # Without the version, a rejection could be written onto a run that has just started.
        patch = {"metadata": {"resourceVersion": run.metadata.resource_version}, "spec": {"approval": approval.dump()}}
        try:
            stored = await followed.kube.patch(StageRun.resource, followed.namespace, run.name, patch)
        except Conflict:
            stored = await followed.kube.request("GET", StageRun.resource.path(followed.namespace, run.name))
        run = StageRun.model_validate(stored)
        _check_decidable(Candidate(followed, run), approval.approved)
    return run


async def rerun(where: Where, choice: Choice, output: Format) -> Exit:
    async with access.connect(where) as cluster:
        candidates, by_name = await _choose(cluster, choice)
        if not by_name:
            candidates = [each for each in candidates if choice.stage or each.run.phase.failed]
            _check_unambiguous(candidates, choice, "exists" if choice.stage else "has failed")
        earlier = [await _finished_runs(each) for each in candidates]
        user = await cluster.user()
        runs = []
        for (followed, run), before in zip(candidates, earlier, strict=True):
            if not (created := await request(followed, run.key, run.spec.trigger, user, before)):
                raise Stop(f"Somebody has just asked for another run of {run.key.subject}.", Exit.FAILED)
            runs.append(created)
    _report(runs, "Requested", output)
    return Exit.OK


async def _finished_runs(candidate: Candidate) -> list[StageRun]:
    followed, run = candidate
    if all(stage.name != run.spec.stage for stage in followed.subscription.spec.stages):
        raise Stop(f"{followed} no longer has a stage {run.spec.stage}.", Exit.FAILED)
    fields = {"spec.stage": run.spec.stage, "spec.package": run.spec.package or ""}
    same = [each for each in await ledger.runs(followed, fields) if each.key == run.key]
    if unfinished := next((each for each in same if not each.phase.final), None):
        raise Stop(f"{unfinished.name} is still {unfinished.phase}. {unfinished.status.message or ''}", Exit.FAILED)
    return same


async def request(
    followed: Followed, key: RunKey, trigger: Trigger | None, user: str, earlier: Sequence[StageRun]
) -> StageRun | None:
    """Creates it, unless it has just been. Two people who ask for the same repeat come to the same name."""
    # A run that somebody wrote by hand may name no trigger, and then has its stage's.
    run = new_run(followed.name, followed.namespace, str(followed.archive), trigger or Trigger.PUBLISHED, key)
    name = object_name(run.name.rpartition("-")[0], *sorted(each.name for each in earlier)) if earlier else run.name
    labels = {SUBSCRIPTION_LABEL: followed.name, PACKAGE_LABEL: package_label(run.spec.package)}
    body = {
        "metadata": Meta(name=name, labels=labels).dump(),
        "spec": run.spec.but(requested_by=user, trigger=trigger).dump(),
    }
    try:
        return StageRun.model_validate(await followed.kube.create(StageRun.resource, followed.namespace, body))
    except Conflict:
        return None


async def _choose(cluster: Cluster, choice: Choice) -> Chosen:
    subscriptions = await cluster.some_subscriptions()
    name = re.sub(r"^(srun|stageruns?)(\.ppaflow\.dev)?/", "", choice.subject.strip())
    place = (StageRun.resource, cluster.namespace or "", name)
    if re.fullmatch(inputs.NAME, name) and (stored := await cluster.kube.get(*place)):
        run = StageRun.model_validate(stored)
        if not (owners := [each for each in subscriptions if each.name == run.spec.subscription]):
            raise Stop(f"{name} belongs to another subscription, {run.spec.subscription}.")
        return Chosen([Candidate(owners[0], run)], True)
    package, version = inputs.package(name)
    if choice.stage:
        check_stage(choice.stage, subscriptions)
    candidates = [
        Candidate(followed, run)
        for followed in subscriptions
        for run in latest(await ledger.runs(followed, {}, ledger.of_packages([package, None])))
        if _is_about(run, package, version) and choice.stage in (None, run.spec.stage)
    ]
    if not candidates:
        everything = [item for each in subscriptions for item in await each.records.unparsed(StageRun)]
        names = {n for item in everything for n in (item["metadata"]["name"], item["spec"].get("package")) if n}
        near = "" if package in names else inputs.suggestion(package, names)
        raise Stop(f"There is no run of {name} in {cluster.place}.{near or f' `ppaflow explain {name}` says why.'}")
    return Chosen(_in_series(candidates, choice.series), False)


def check_stage(stage: str, subscriptions: Sequence[Followed]) -> None:
    stages = [each.name for followed in subscriptions for each in followed.subscription.spec.stages]
    if stage not in stages:
        raise Stop(f"There is no stage {stage}.{inputs.suggestion(stage, stages) or f' There are: {listing(stages)}.'}")


def _is_about(run: StageRun, package: str, version: str | None) -> bool:
    subjects = [(run.spec.package, run.spec.version)]
    subjects += [(each.package, v) for each in run.members for v in (each.version, run.spec.version)]
    return any(name == package and version in (None, theirs) for name, theirs in subjects)


def _in_series(candidates: list[Candidate], series: Sequence[str]) -> list[Candidate]:
    def series_of(run: StageRun) -> set[str]:
        return {run.spec.series} if run.spec.series else {member.series for member in run.members}

    known = sorted({name for each in candidates for name in series_of(each.run)})
    for name in series:
        if name not in known:
            raise Stop(f"--series: its runs are in {listing(known)}, not {name}.{inputs.suggestion(name, known)}")
    # A group's run cannot be had for only some of its series.
    return [each for each in candidates if not series or series_of(each.run) <= set(series)]


def _check_unambiguous(candidates: Sequence[Candidate], choice: Choice, state: str) -> None:
    """One command may cover several series or architectures, but never several versions, stages or PPAs."""
    if not candidates:
        message = f"No such run of {choice.subject} {state}. `ppaflow explain {choice.subject}` shows its runs."
        raise Stop(message, Exit.FAILED)
    for values, remedy in (
        ({each.followed.name for each in candidates}, "Choose one with --subscription"),
        ({each.run.spec.stage for each in candidates}, "Choose one with --stage"),
        ({each.run.spec.version or "" for each in candidates if "=" not in choice.subject}, "Write PACKAGE=VERSION"),
    ):
        if len(values) > 1:
            raise Stop(f"{choice.subject} could mean {listing(sorted(values))}. {remedy}.")


def _report(runs: Sequence[StageRun], verb: str, output: Format) -> None:
    if output is Format.JSON:
        print_json({"runs": [brief(run) for run in runs]})
        return
    for run in runs:
        Screen().line(f"{verb} {run.spec.stage} of {run.key.subject}: {run.name}", hang=2)
