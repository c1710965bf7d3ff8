"""The decision: which runs to create, hold, skip or start."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from ppaflow.api.base import Meta
from ppaflow.api.release import Member, ReleaseKey
from ppaflow.api.run import RunKey, RunPhase, RunSpec, RunStatus, StageRun
from ppaflow.api.stage import Trigger
from ppaflow.names import object_name
from ppaflow.rules import gates, order
from ppaflow.rules.causes import cause_occurrences
from ppaflow.rules.facts import INDEX_UNREADABLE, Facts, Hold, Verdict
from ppaflow.rules.occurrences import (
    AWAITING_APPROVAL,
    Notice,
    Occurrence,
    keys_for,
    may_return,
    notice_occurrences,
    release_occurrence,
)
from ppaflow.rules.pipeline import Step
from ppaflow.rules.triggers import Family
from ppaflow.rules.versions import by_version

STARTING = Hold(RunPhase.WAITING, "Starting", "Its trigger holds and nothing keeps it.")
INTERRUPTED = "StartInterrupted"
"""A Running run whose Job was never started. It has waited, so it starts only if its trigger still holds."""
WITHDRAWN = "Withdrawing"


class Change(NamedTuple):
    run: StageRun
    """As stored; a new one has no resourceVersion."""
    status: RunStatus
    start: Verdict | None = None


class Ready(NamedTuple):
    """A run that has passed its gates, and awaits only its turn."""

    stored: StageRun
    run: StageRun
    """With the status that it is to have."""
    verdict: Verdict


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)
    recheck: set[ReleaseKey] = field(default_factory=set)
    """Releases to read from Launchpad before deciding again."""
    wake: dict[str | None, datetime] = field(default_factory=dict)
    """When time alone changes the decision for a package."""
    timed: set[ReleaseKey] = field(default_factory=set)
    """Releases that may yet stall, and so are not done."""

    def wake_at(self, package: str | None, time: datetime) -> None:
        self.wake[package] = min(time, self.wake.get(package, time))


def decide(
    facts: Facts,
    namespace: str,
    packages: Collection[str | None],
    releases: Iterable[ReleaseKey],
    notices: Iterable[Notice] = (),
    only: Trigger | None = None,
) -> Plan:
    """For the open runs of `packages`, and for the triggers of `releases` and `notices`."""
    plan = Plan()
    steps = {name: step for name, step in facts.pipeline.steps.items() if only in (None, step.selector.trigger)}
    open_runs = [run for package in packages for run in facts.history(package).runs.values() if not run.done]
    waiting = {run.name: run for run in open_runs if run.phase is RunPhase.WAITING and run.name not in facts.busy}
    # A retry that has ended may leave a failure final, which nothing in Launchpad announces.
    retried = (run for run in open_runs if run.phase.final and run.status.is_retry)
    releases = dict.fromkeys([*releases, *(member for run in retried for member in run.members)])
    for found in _occurrences(facts, list(steps.values()), releases, notices, open_runs):
        if found.verdict.due:
            plan.wake_at(found.key.package, found.verdict.due)
            plan.timed.update(found.verdict.members)
        run = _run_for(facts, namespace, found)
        if run and _is_confirmed(facts, plan, run, found.verdict.members):
            waiting[run.name] = run

    facts = replace(facts, planned={run.key for run in waiting.values()})
    growing = _growing_groups(facts, plan, open_runs)
    ready: dict[str, list[Ready]] = {}
    for run in waiting.values():
        if not run.spec.series and not run.spec.upload and run.spec.package in growing:
            continue
        if step := steps.get(run.spec.stage):
            if passed := _through_gates(facts, plan, step, run):
                ready.setdefault(step.name, []).append(passed)
        elif only is None:
            hold = Hold(RunPhase.SKIPPED, "NoSuchStage", f"The subscription has no stage {run.spec.stage}.")
            plan.changes.append(Change(run, _held(facts, run.status, hold)))
    for name, runs in ready.items():
        _take_turns(facts, plan, steps[name], runs)
    for run in open_runs:
        if run.phase is RunPhase.RUNNING and run.status.reason == INTERRUPTED and only is None:
            _resume(facts, plan, steps.get(run.spec.stage), run)
    return plan


def _growing_groups(facts: Facts, plan: Plan, runs: Iterable[StageRun]) -> set[str | None]:
    """By package. Launchpad announces no copy, so a group would go ahead without a series that a stage just filled."""
    landed = {key for run in runs if run.phase.final for key in landings(run.status, facts.state.archive)}
    unread = {key for key in landed if key not in facts.fresh and not facts.pipeline.whole.refusal(*key)}
    plan.recheck |= unread
    return {package for key in unread for package in (key.package, None)}


def _resume(facts: Facts, plan: Plan, step: Step | None, run: StageRun) -> None:
    if facts.pipeline.spec.suspend:
        return
    message = f"The subscription no longer runs a Job for stage {run.spec.stage}."
    if step and step.stage.job and step.selector.live:
        verdict = gates.recheck(facts, step, run)
        if not _is_confirmed(facts, plan, run, (*verdict.members, *run.members)) or verdict.reason == INDEX_UNREADABLE:
            return
        if verdict.holds and set(run.members) <= set(verdict.members):
            plan.changes.append(Change(run, run.status, verdict))
            return
        message = f"{run.spec.trigger or 'The trigger'} no longer holds as it did. {verdict.message}"
    plan.changes.append(Change(run, run.status.but(reason=WITHDRAWN, message=message)))


def landings(status: RunStatus, archive: str) -> list[ReleaseKey]:
    """The releases that a promotion has made in `archive`."""
    arrived = (copy for copy in status.copies or () if copy.state in ("Arrived", "Installable"))
    return [copy.key._replace(series=copy.to_series) for copy in arrived if copy.archive == archive]


def _occurrences(
    facts: Facts, steps: list[Step], keys: Iterable[ReleaseKey], notices: Iterable[Notice], runs: list[StageRun]
) -> Iterator[Occurrence]:
    for release in filter(None, map(facts.release, keys)):
        for step in steps:
            for key in keys_for(facts, step, release):
                latest = facts.latest_run(key)
                if latest is None or may_return(step, latest):
                    yield release_occurrence(facts, step, key)
    for notice in notices:
        for step in steps:
            yield from notice_occurrences(facts, step, notice)
    for step in steps:
        if step.selector.family is Family.RUN:
            for run in runs:
                yield from cause_occurrences(facts, step, run)


def _run_for(facts: Facts, namespace: str, found: Occurrence) -> StageRun | None:
    time = found.verdict.time
    if time is None or found.too_old:
        return None
    if latest := facts.latest_run(found.key):
        return latest if may_return(found.step, latest) else None
    run = new_run(facts.state.subscription, namespace, facts.state.archive, found.step.selector.trigger, found.key)
    # A backfill takes the name that this run would have, and keeps it even if it is skipped.
    taken: list[str] = []
    while (name := repeat_name(run.name, taken)) in facts.history(found.key.package).runs:
        taken.append(name)
    return run.but(metadata=run.metadata.but(name=name), status=RunStatus(triggered_at=time))


def new_run(subscription: str, namespace: str, archive: str, trigger: Trigger, key: RunKey) -> StageRun:
    return StageRun(
        metadata=Meta(name=key.object_name(subscription, archive), namespace=namespace),
        spec=RunSpec(subscription=subscription, archive=archive, trigger=trigger, **key._asdict()),
    )


def repeat_name(first: str, earlier: Collection[str]) -> str:
    """All who ask for the run that follows `earlier` come to the same name, so only one of them creates it."""
    return object_name(first.rpartition("-")[0], *sorted(earlier)) if earlier else first


def _is_confirmed(facts: Facts, plan: Plan, run: StageRun, keys: Iterable[ReleaseKey]) -> bool:
    """Whether Launchpad was just asked about these. If not, the plan asks for it."""
    stale = [] if run.spec.cause else [key for key in keys if key not in facts.fresh]
    plan.recheck.update(stale)
    return not stale


def _through_gates(facts: Facts, plan: Plan, step: Step, stored: StageRun) -> Ready | None:
    status = RunStatus() if stored.phase.final else stored.status
    if status.queued_at is None:
        status = status.but(queued_at=facts.now, shadow=not step.selector.live or None)
    run = stored.but(status=status)
    verdict = gates.recheck(facts, step, run)
    members = tuple(Member(**key._asdict()) for key in verdict.members) or status.members
    # After a crash a member may have no record yet, so only Launchpad's word takes one off the run.
    if not _is_confirmed(facts, plan, run, set(run.members) - set(verdict.members)):
        members = status.members
    status = status.but(action=step.action, members=members, triggered_at=verdict.time or status.triggered_at)
    run = stored.but(status=status)
    hold = gates.hold(facts, step, run, verdict)
    if hold is None:
        return Ready(stored, run, verdict)
    if hold.phase is RunPhase.WAITING and gates.expiry(facts, run) > facts.now:
        plan.wake_at(run.spec.package, gates.expiry(facts, run))
    rests_on_launchpad = hold.phase.final and hold.reason != gates.REJECTED
    if not rests_on_launchpad or _is_confirmed(facts, plan, run, (*verdict.members, *run.members)):
        _note(facts, plan, stored, status, hold)
    return None


def _take_turns(facts: Facts, plan: Plan, step: Step, ready: list[Ready]) -> None:
    # Only runs that share a package can share a lane, and a set shares with them all.
    has_set = any(each.run.spec.package is None for each in ready)
    queues: dict[str | None, list[Ready]] = {}
    for each in ready:
        queues.setdefault(None if has_set else each.run.spec.package, []).append(each)
    for queue in queues.values():
        if all(each.run.status.members for each in queue):
            queue.sort(key=lambda each: by_version(each.run.status.members[0].version))
        ahead: list[StageRun] = []
        for index, (stored, run, verdict) in enumerate(queue):
            hold, grounds = order.turn(facts, run, step.order, ahead, [each.run for each in queue[index + 1 :]])
            if hold and hold.phase.final:
                if _is_confirmed(facts, plan, run, (*grounds, *verdict.members, *run.members)):
                    _note(facts, plan, stored, run.status, hold)
                continue
            ahead.append(run)
            if hold:
                _note(facts, plan, stored, run.status, hold)
            elif pause := gates.delay(step, run, verdict, facts.now):
                plan.wake_at(run.spec.package, pause[0])
                if pause[1]:
                    _note(facts, plan, stored, run.status, pause[1])
            elif _is_confirmed(facts, plan, run, (*verdict.members, *run.members)):
                plan.changes.append(Change(stored, _held(facts, run.status, STARTING), verdict))


def _held(facts: Facts, status: RunStatus, hold: Hold) -> RunStatus:
    return status.but(
        phase=hold.phase,
        reason=hold.reason,
        message=hold.message,
        finished_at=facts.now if hold.phase.final else None,
        pending_since=status.pending_since or (facts.now if hold.reason == AWAITING_APPROVAL else None),
    )


def _note(facts: Facts, plan: Plan, stored: StageRun, status: RunStatus, hold: Hold) -> None:
    status = _held(facts, status, hold)
    if status != stored.status:
        plan.changes.append(Change(stored, status))
