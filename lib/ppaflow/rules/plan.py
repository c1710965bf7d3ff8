"""The decision: which runs to create, hold, skip or start."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice, pairwise
from typing import NamedTuple

from ppaflow.api.base import Meta
from ppaflow.api.reasons import Reason
from ppaflow.api.release import Member, ReleaseKey
from ppaflow.api.run import RunKey, RunPhase, RunSpec, RunStatus, StageRun, Waivable
from ppaflow.api.stage import Per, Trigger
from ppaflow.base.names import object_name
from ppaflow.model.versions import by_version
from ppaflow.rules import gates, group_runs, reruns
from ppaflow.rules.brakes import brake
from ppaflow.rules.causes import cause_occurrences
from ppaflow.rules.facts import Facts, Hold, Verdict, listing_of
from ppaflow.rules.gates import approval, freeze, trigger, waivers
from ppaflow.rules.gates.candidate import Candidate
from ppaflow.rules.groups import Group
from ppaflow.rules.horizon import horizon_at
from ppaflow.rules.occurrences import (
    Notice,
    Occurrence,
    Waiting,
    awaits_members,
    keys_for,
    may_return,
    notice_occurrences,
    release_occurrence,
    run_of,
    waiting_group,
)
from ppaflow.rules.pipeline import Step
from ppaflow.rules.triggers import Family

STARTING = Hold(RunPhase.WAITING, Reason.STARTING, "Its trigger holds and nothing keeps it.")
_LONG_WAITS = (Waivable.SOAKING, Waivable.FROZEN, Reason.AWAITING_APPROVAL)

SERIES_PATIENCE = timedelta(seconds=20)
"""Launchpad accepts the uploads of one release seconds apart, and each would leave a run that the next replaces."""


class Change(NamedTuple):
    run: StageRun
    """As stored; a new one has no resourceVersion."""
    status: RunStatus
    start: Verdict | None = None


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)
    recheck: set[ReleaseKey] = field(default_factory=set)
    """Releases and listings to read from Launchpad before deciding again."""
    wake: dict[str | None, datetime] = field(default_factory=dict)
    """When time alone changes the decision for a package."""
    timed: set[ReleaseKey] = field(default_factory=set)
    """Releases that may yet stall, or whose group waits, and so are not done."""
    waiting: list[Waiting] = field(default_factory=list)

    def wake_at(self, package: str | None, time: datetime) -> None:
        self.wake[package] = min(time, self.wake.get(package, time))


def decide(
    facts: Facts,
    namespace: str,
    packages: Collection[str | None],
    releases: Iterable[ReleaseKey],
    notices: Iterable[Notice] = (),
    only: Trigger | Step | None = None,
    unchanged: Collection[str | None] = (),
) -> Plan:
    """For the open runs of `packages`, and for the triggers of `releases` and `notices`.

    With `only`, it is for that stage alone, or for those on that trigger.
    The `unchanged` packages are there only for a set or a snapshot, so their runs of local stages wait as they did.
    """
    plan = Plan()
    steps = {name: s for name, s in facts.pipeline.steps.items() if only is s or only in (None, s.selector.trigger)}
    open_runs = [run for package in packages for run in facts.history(package).open_runs.values()]
    # After `per` was edited, a set's run may share the lanes of a local stage.
    local = {name for name in facts.pipeline.local_stages if not facts.history(None).runs_in(name)} if unchanged else ()
    # A retry that has ended may leave a failure final, and a group whose members changed needs its next run.
    telling = (run for run in open_runs if (run.status.is_retry and run.phase.final) or _is_group(run))
    given, members = list(releases), dict.fromkeys(member for run in telling for member in run.members)
    wide = dict.fromkeys([*given, *members])
    narrow = dict.fromkeys([*given, *(key for key in members if key.package not in unchanged)])
    keys = (
        each
        for name, step in steps.items()
        for each in unanswered_keys(facts, [step], narrow if name in local else wide)
    )
    new: dict[str, StageRun] = {}
    for found in _occurrences(facts, plan, list(steps.values()), keys, notices, open_runs):
        if found.verdict.due:
            plan.wake_at(found.key.package, found.verdict.due)
            plan.timed.update(found.verdict.members)
        run = _run_for(facts, namespace, found)
        if run and _is_confirmed(facts, plan, found.step, run, found.verdict.members):
            new[run.name] = run

    returning = {run.name: run for run in reruns.followers(facts, open_runs) if run.spec.package in packages}
    new |= returning
    unchanged = set(unchanged) - {None, *(run.spec.package for run in new.values())}
    stirred = (run for run in open_runs if not (run.spec.package in unchanged and run.spec.stage in local))
    waiting = {run.name: run for run in stirred if run.phase is RunPhase.WAITING and run.name not in facts.busy} | new
    facts = facts.with_planned({run.key for run in waiting.values()}, returning.keys())
    growing = _growing_groups(facts, plan, open_runs)
    admitted: dict[str, list[tuple[StageRun, Candidate]]] = {}
    decided: set[str] = set()
    for run in waiting.values():
        if not run.spec.series and not run.spec.upload and run.spec.package in growing:
            continue
        if step := steps.get(run.spec.stage):
            decided.add(run.name)
            if candidate := _admit(facts, plan, step, run):
                admitted.setdefault(step.name, []).append((run, candidate))
        elif only is None:
            hold = Hold(RunPhase.SKIPPED, "NoSuchStage", f"The subscription has no stage {run.spec.stage}.")
            plan.changes.append(Change(run, _held(facts, run.status, hold)))
    _start(facts, plan, [ready for some in admitted.values() for ready in _take_turns(plan, some)], decided)
    for run in open_runs:
        if run.phase is RunPhase.RUNNING and run.status.reason == Reason.INTERRUPTED and only is None:
            _resume(facts, plan, steps.get(run.spec.stage), run)
    return plan


def _is_group(run: StageRun) -> bool:
    return not run.spec.series and bool(run.key.per)


def _growing_groups(facts: Facts, plan: Plan, runs: Iterable[StageRun]) -> set[str | None]:
    """By package. Launchpad announces no copy, so a group would go ahead without a series that a stage just filled."""
    landed = {key for run in runs if run.phase.final for key in landings(run.status, facts.state.archive)}
    unread = {key for key in landed if key not in facts.fresh and not facts.pipeline.whole.refusal(*key)}
    plan.recheck |= unread
    return {package for key in unread for package in (key.package, None)}


def _resume(facts: Facts, plan: Plan, step: Step | None, run: StageRun) -> None:
    """Its Job was made and never started. It starts as it was made, or is withdrawn and decided afresh."""
    held = brake(facts.pipeline.spec, run.spec.stage, run.status.action)
    if held and not held.phase.final:
        return
    message = f"The subscription no longer runs a Job for stage {run.spec.stage}."
    if step and not held:
        verdict = trigger.recheck(facts, step, run)
        if (frozen := freeze.frozen(step, run, facts.now)) and frozen.until:
            plan.wake_at(run.spec.package, frozen.until)
            return
        keys = (*verdict.members, *run.members)
        if not _is_confirmed(facts, plan, step, run, keys) or verdict.reason == Reason.INDEX_UNREADABLE:
            return
        if verdict.holds and set(run.members) <= set(verdict.members):
            plan.changes.append(Change(run, run.status, verdict))
            return
        message = f"{run.spec.trigger or 'The trigger'} no longer holds as it did. {verdict.message}"
    plan.changes.append(Change(run, run.status.but(reason=Reason.WITHDRAWING, message=message)))


def landings(status: RunStatus, archive: str) -> list[ReleaseKey]:
    """The releases that a promotion has made in `archive`."""
    arrived = (copy for copy in status.copies or () if copy.state in ("Arrived", "Installable"))
    return [copy.key._replace(series=copy.to_series) for copy in arrived if copy.archive == archive]


def unanswered_keys(facts: Facts, steps: Iterable[Step], keys: Collection[ReleaseKey]) -> Iterator[tuple[Step, RunKey]]:
    """The runs that these releases could have and lack, or whose groups are not whole, each once."""
    for step in steps:
        selected = filter(None, map(facts.release, step.selector.of(keys)))
        # Every release leads to the same snapshot.
        some = islice(selected, 1 if step.selector.per is Per.SNAPSHOT else None)
        for key in dict.fromkeys(key for release in some for key in keys_for(facts, step, release)):
            run = run_of(facts, step, key)
            if run is None or may_return(step, run) or awaits_members(run):
                yield step, key


def _occurrences(
    facts: Facts,
    plan: Plan,
    steps: list[Step],
    unanswered: Iterable[tuple[Step, RunKey]],
    notices: Iterable[Notice],
    runs: list[StageRun],
) -> Iterator[Occurrence]:
    for step, key in unanswered:
        yield (found := release_occurrence(facts, step, key))
        is_waiting = key.members and found.verdict.reason == Reason.WAITING_FOR_MEMBERS
        if is_waiting and (group := waiting_group(facts, step.name, key)):
            plan.waiting.append(group)
            plan.timed |= group.ready
            is_pruned = any(each.pruned for each in map(facts.release, key.members) if each)
            if (ready_at := found.verdict.ready_at) and step.selector.live and not is_pruned:
                if facts.now < ready_at + SERIES_PATIENCE:
                    plan.wake_at(key.package, ready_at + SERIES_PATIENCE)
                else:
                    # It gets a run that waits, for a person to waive should the series never come.
                    yield found._replace(verdict=found.verdict._replace(time=ready_at))
    for notice in notices:
        for step in steps:
            yield from notice_occurrences(facts, step, notice)
    for step in steps:
        if step.selector.family is Family.RUN:
            yield from cause_occurrences(facts, step, runs)


def _run_for(facts: Facts, namespace: str, found: Occurrence) -> StageRun | None:
    time = found.verdict.time
    if time is None or found.too_old:
        return None
    if latest := run_of(facts, found.step, found.key):
        return latest if may_return(found.step, latest) else None
    status = RunStatus(triggered_at=time)
    if found.verdict.causes:
        status = status.but(causes=found.verdict.causes, members=Member.each(found.verdict.members))
    return next_run(facts, namespace, found.step, found.key).but(status=status)


def next_run(facts: Facts, namespace: str, step: Step, key: RunKey) -> StageRun:
    run = new_run(facts.state.subscription, namespace, facts.state.archive, step.selector.trigger, key)
    # A skipped backfill, or a group's earlier alert, may have the name that this run would have.
    taken: list[str] = []
    while (name := repeat_name(run.name, taken)) in facts.history(key.package).runs:
        taken.append(name)
    return run.but(metadata=run.metadata.but(name=name)) if taken else run


def new_run(subscription: str, namespace: str, archive: str, trigger: Trigger, key: RunKey) -> StageRun:
    fields = key._asdict() | {"members": Member.each(key.members) or None}
    return StageRun(
        metadata=Meta(name=key.object_name(subscription, archive), namespace=namespace),
        spec=RunSpec(subscription=subscription, archive=archive, trigger=trigger, **fields),
    )


def repeat_name(first: str, earlier: Collection[str]) -> str:
    """All who ask for the run that follows `earlier` come to the same name, so only one of them creates it."""
    return object_name(first.rpartition("-")[0], *sorted(earlier)) if earlier else first


def _is_confirmed(facts: Facts, plan: Plan, step: Step, run: StageRun, keys: Iterable[ReleaseKey]) -> bool:
    """Whether Launchpad was just asked about these, and about any upload that would change the run's group."""
    per, wanted = run.key.per, set(keys)
    if per is Per.SNAPSHOT:
        # The listing vouches for members that have had their run, or are from the past, and they may be thousands.
        horizon = horizon_at(facts, step, facts.now) or facts.now
        new = group_runs.news(facts, step, Group(None, None, tuple(wanted), frozenset(wanted)))
        wanted = {key for key in new if not (release := facts.release(key)) or release.source.created_at > horizon}
        wanted.add(listing_of(None))
    elif per and per.is_group:
        packages = step.selector.packages_of(run.spec.package) or [key.package for key in wanted]
        wanted.update(map(listing_of, packages))
    stale = [] if run.spec.cause else [key for key in wanted if key not in facts.fresh]
    plan.recheck.update(stale)
    return not stale


def _admit(facts: Facts, plan: Plan, step: Step, stored: StageRun) -> Candidate | None:
    """Returns the run, with the status that it is to have, if it awaits only its turn."""
    run = stored
    if stored.phase.final:
        kept = {"triggered_at", "members", "action_digest", "waived_at", "waived_needs"}
        run = run.but(status=RunStatus().but(**{name: getattr(stored.status, name) for name in kept}))
    if run.status.queued_at is None:
        run = run.noting(queued_at=facts.now, shadow=not step.selector.live or None)
    run = waivers.noted(facts, run)
    if run.spec.requested_by and not stored.status.queued_at and not _is_confirmed(facts, plan, step, run, run.members):
        # A request may be for what has no record, and must be judged on all that Launchpad has.
        return None
    verdict = trigger.recheck(facts, step, run)
    members = _members(facts, plan, step, run, verdict)
    run = run.noting(
        action=step.action, members=members, missing=verdict.missing or None, causes=verdict.causes or None
    )
    candidate = Candidate(facts, step, approval.reviewed(facts, step, run), verdict)
    hold = gates.first_hold(gates.ADMIT, candidate)
    if verdict.time not in (None, run.status.triggered_at):
        candidate = candidate._replace(run=candidate.run.noting(triggered_at=verdict.time))
    if hold is None:
        return candidate
    _hold(plan, stored, candidate, _expiring(plan, candidate, hold))
    return None


def _members(facts: Facts, plan: Plan, step: Step, run: StageRun, verdict: Verdict) -> tuple[Member, ...]:
    """Those that its status is to list."""
    had, keys = run.members, verdict.members
    if not (had or run.spec.series or verdict.holds):
        # A request for a group takes its members when the group is whole.
        return ()
    # After a crash a member may have no record yet, so only Launchpad's word takes one off the run.
    if keys and keys != had and (not (left := set(had) - set(keys)) or _is_confirmed(facts, plan, step, run, left)):
        return Member.each(keys)
    # A snapshot has thousands, which are slow to make.
    return run.spec.members or run.status.members


def _expiring(plan: Plan, candidate: Candidate, hold: Hold) -> Hold:
    """Time under a brake, a soak or a freeze does not count."""
    facts, step, run = candidate[:3]
    if not hold.expires or brake(facts.pipeline.spec, step.name, step.action):
        return hold
    epochs = facts.state.horizons.get(step.name, ())
    went_live = next((new.since for new, old in pairwise(epochs) if not old.selector.live), None)
    asked = (run.status.pending_since or facts.now) if hold.reason == Reason.AWAITING_APPROVAL else None
    starts = (run.status.queued_at or facts.now, asked, facts.state.resumed_at, went_live)
    since, length = max(filter(None, starts)), facts.pipeline.retention + (timedelta() if asked else step.soak)
    expiry = since + length
    # Counting frozen days goes day by day, and a retention period may be years.
    if step.freeze and facts.now >= expiry:
        expiry = step.freeze.after(since, length)
    if facts.now >= expiry:
        return Hold(RunPhase.SKIPPED, "Expired", f"It waited for the whole retention period ({hold.reason}).")
    return hold._replace(until=expiry)


def _take_turns(plan: Plan, admitted: list[tuple[StageRun, Candidate]]) -> Iterator[tuple[StageRun, Candidate]]:
    """Gives those whose turn it is."""
    # Only runs that share a package can share a lane, and a set shares with them all.
    has_set = any(stored.spec.package is None for stored, _ in admitted)
    queues: dict[str | None, list[tuple[StageRun, Candidate]]] = {}
    for each in admitted:
        queues.setdefault(None if has_set else each[0].spec.package, []).append(each)
    for queue in queues.values():
        if all(each.run.members for _, each in queue):
            queue.sort(key=lambda pair: _rank(pair[1]))
        runs = [each.run for _, each in queue]
        ahead: list[StageRun] = []
        for index, (stored, candidate) in enumerate(queue):
            hold = gates.first_hold(gates.TURN, candidate._replace(ahead=ahead, behind=runs[index + 1 :]))
            if not (hold and hold.phase.final):
                ahead.append(candidate.run)
            if hold:
                _hold(plan, stored, candidate, hold)
            else:
                yield stored, candidate


def _start(facts: Facts, plan: Plan, ready: list[tuple[StageRun, Candidate]], decided: Collection[str]) -> None:
    """As far as there are slots. One that waits for a slot is checked against Launchpad only when it gets one."""
    jobs = [each.run for _, each in ready if each.step.traits.is_job]
    placed = {run.name for run in (facts.slots.next(jobs, decided) if facts.slots else jobs)}
    for stored, candidate in ready:
        _, step, run, verdict = candidate[:4]
        if step.traits.is_job and run.name not in placed:
            message = f"Waiting for a slot, as maxConcurrentJobs is {facts.pipeline.spec.max_concurrent_jobs}."
            _hold(plan, stored, candidate, Hold(RunPhase.WAITING, Reason.WAITING_FOR_SLOT, message))
        elif _is_confirmed(facts, plan, step, run, (*verdict.members, *run.members)):
            plan.changes.append(Change(stored, _held(facts, run.status, STARTING), verdict))


def _rank(candidate: Candidate) -> tuple[object, ...]:
    """Lowest first. Snapshots have no version, and follow each other in time."""
    run = candidate.run
    version = "0" if run.key.per is Per.SNAPSHOT else run.members[0].version
    return by_version(version), run.status.triggered_at or candidate.facts.now


def _held(facts: Facts, status: RunStatus, hold: Hold) -> RunStatus:
    return status.updated(
        phase=hold.phase,
        reason=str(hold.reason),
        message=hold.message,
        finished_at=facts.now if hold.phase.final else None,
        held_until=hold.until if hold.is_promised else None,
        failed_needs=hold.failures or None,
        kept=status.kept or hold.reason in _LONG_WAITS or None,
        # Only the time for which its Job keeps being refused counts against it.
        deadline=status.deadline if hold.reason in (Reason.STARTING, status.reason) else None,
        pending_since=status.pending_since or (facts.now if hold.reason == Reason.AWAITING_APPROVAL else None),
    )


def _hold(plan: Plan, stored: StageRun, candidate: Candidate, hold: Hold) -> None:
    facts, step, run, verdict = candidate[:4]
    if hold.until:
        plan.wake_at(run.spec.package, hold.until)

    def is_confirmed() -> bool:
        return _is_confirmed(facts, plan, step, run, (*hold.grounds, *verdict.members, *run.members))

    if hold.phase.final and hold.needs_read and not is_confirmed():
        return
    if hold.cancels and is_confirmed():
        stop = {"reason": Reason.CANCELLING, "message": f"The run of {run.key.subject} takes its place."}
        running = (other for other in hold.cancels if other.phase is RunPhase.RUNNING and other.name not in facts.busy)
        asked = {change.run.name for change in plan.changes}
        plan.changes += [Change(other, other.status.but(**stop)) for other in running if other.name not in asked]
    if (status := _held(facts, run.status, hold)) is not stored.status and status != stored.status:
        plan.changes.append(Change(stored, status))
