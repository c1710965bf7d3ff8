"""No gate holds a run for longer than it should. This is checked whenever one operator has caught up."""

from datetime import datetime

from model import jobs
from model.common_moves import MINUTE
from model.gates.pipeline import DAY, SERIES, SOAK, is_frozen, next_change
from model.ppa import Key
from model.reckoning import ALL_CHECKS_DUE, MAX_ROUNDS, check_records
from model.specs import PACKAGES


async def reckon(world):
    await check_at_rest(world)
    await world.apply(world.gates.specs[-1]._replace(suspend=False))
    for _ in range(MAX_ROUNDS):
        while await jobs.end(world, "succeed"):
            await world.work()
        world.clock.tick(SOAK)
        if is_frozen(world.clock()) or is_frozen(world.clock() + 2 * ALL_CHECKS_DUE):
            pass_the_freeze(world)
        await check_at_rest(world)
        if not world.gates.running():
            break
    await check_records(world)
    _check_failures_are_told(world.gates)


def _check_failures_are_told(gates):
    failed = {name: run for name, run in gates.runs.items() if run["status"]["phase"] == "Failed"}
    given_up = set()
    for name, run in failed.items():
        if run["spec"]["stage"] == "alert":
            queued, finished = (datetime.fromisoformat(run["status"][each]) for each in ("queuedAt", "finishedAt"))
            gates.require("alert", finished - queued >= DAY, f"{name} was given up within a day.")
            given_up.update(run["status"]["causes"])
    for name, run in failed.items():
        is_told = run["spec"]["stage"] in ("group", "alert") or name in gates.alerts or name in given_up
        gates.require("alert", is_told, f"No alert was about {name}.")


def pass_the_freeze(world):
    if not is_frozen(world.clock()):
        world.clock.now = next_change(world.clock())
    world.clock.now = next_change(world.clock())


async def check_at_rest(world):
    gates = world.gates
    for index, operator in list(world.operators.items()):
        if operator.is_paused:
            await world.work(index)
    # One that has lost the Lease exits.
    for index in [index for index, each in world.operators.items() if index or not gates.is_alone(each.wire)]:
        await world.kill(index)
    await world.work()
    world.clock.tick(ALL_CHECKS_DUE)
    await world.work()
    due = list(_due(world))
    world.clock.tick(MINUTE)
    await world.work()
    gates.check_stopped_jobs()
    spec, running = gates.specs[-1], gates.running()
    for stage, key in set(due).intersection(_due(world)):
        ahead = [job for job in running if stage == job.stage != "gated" and job.key.package == key.package]
        if (stage, spec.order) == ("test", "Replace") and any(world.ppa.is_newer(key, job.key) for job in ahead):
            gates.require("order", False, f"{ahead[0]} goes on, though {key} has come.")
        is_full = spec.slots and len(running) >= spec.slots
        gates.require(4, ahead or is_full, f"{stage} has not started for {key}, and nothing holds it.")
    for job in running:
        gates.require("cancel", job.run not in gates.cancelled, f"{job} goes on, though it was cancelled.")


def _due(world):
    """Each (stage, key) that has not started, and that only a slot or its lane may hold."""
    gates, state = world.gates, world.ppa.states[-1]
    for key in (each for each in world.ppa.sources() if ("Deleted", each) not in state):
        checks = {"test": _is_test_due, "gated": _is_gated_due} if key.package in PACKAGES else {"group": _is_group_due}
        for stage, is_due in checks.items():
            if not gates.job_of(stage, key) and not _is_cancelled(gates, stage, key) and is_due(world, key):
                yield stage, key


def _is_cancelled(gates, stage, key):
    specs = (gates.runs[name]["spec"] for name in gates.cancelled)
    own = (spec for spec in specs if (spec["stage"], spec["package"]) == (stage, key.package))
    return any(stage == "group" or spec["version"] == key.version for spec in own)


def _is_test_due(world, key):
    gates = world.gates
    may_skip = any(spec.order == "Replace" for spec in gates.specs)
    runs = (gates.run_of("test", newer) for newer in gates.newer(key))
    return not any(may_skip or (run and "startedAt" in run["status"]) for run in runs)


def _is_gated_due(world, key):
    gates, now, spec = world.gates, world.clock(), world.gates.specs[-1]
    test, run = gates.run_of("test", key), gates.run_of("gated", key)

    def waived(reason):
        return gates.waivers.get((run and run["metadata"]["name"], reason), [])

    phase = test and test["status"]["phase"]
    if spec.suspend or not (phase == "Succeeded" or (phase == "Failed" and waived("NeedFailed"))):
        return False
    # It counts from when the operator saw the test end.
    is_soaking = now < datetime.fromisoformat(test["status"]["finishedAt"]) + SOAK and not waived("Soaking")
    is_held = is_frozen(now) and all(next_change(time) != next_change(now) for time in waived("Frozen"))
    return not (spec.soak and is_soaking) and not (spec.freeze and is_held)


def _is_group_due(world, key):
    gates, sources = world.gates, world.ppa.sources()
    members = [each for each in (Key(key.package, SERIES[series], series) for series in SERIES) if each in sources]
    if any(("Built", each) not in world.ppa.states[-1] for each in members):
        return False
    waived = (gates.runs[name] for name, reason in gates.waivers if reason == "WaitingForMembers")
    return len(members) == len(SERIES) or any(run["spec"]["package"] == key.package for run in waived)
