"""Lifting every brake and fault, passing every test and approving what asks; then, what must have arrived."""

from model import jobs
from model.common_moves import MINUTE
from model.ppa import PRODUCTION, STABLE
from model.promises import Broken
from model.reckoning import ALL_CHECKS_DUE, MAX_ROUNDS, check_records
from model.shipping import people
from model.shipping.groups import Shelf
from model.shipping.pipeline import base_of, is_newer
from ppaflow.api.run import StageRun


async def reckon(world):
    for index, operator in list(world.operators.items()):
        if operator.is_paused:
            await world.work(index)
    await world.kill(1)
    free = world.revisions.specs[-1]._replace(suspend=False, mode="Live", has_promotion=True)
    if world.shipping.edits[-1].spec != free:
        await world.apply(free)
    for _ in range(2):
        world.ppa.finish_copies()
        world.clock.tick(ALL_CHECKS_DUE)
        await _drain(world)
    await check_records(world)
    runs = {run["metadata"]["name"]: run["status"] for run in await world.stored(StageRun)}
    _check_nothing_is_in_part(world, runs)
    _check_approvals_are_honoured(world)
    _check_groups_have_arrived(world)


async def _drain(world):
    for _ in range(MAX_ROUNDS):
        await world.work()
        if asking := people.undecided(world):
            await people.decide(world, asking[0], approved=True, with_kubectl=True)
        elif world.ppa.finish_copies() or any(_is_copying(run) for run in world.changes.of(StageRun.resource)):
            world.clock.tick(5 * MINUTE)
        elif not await jobs.end(world, "succeed"):
            return
    left = [run for run in await world.stored(StageRun) if "finishedAt" not in run.get("status", {})]
    raise Broken(8, f"The pipeline does not come to rest. These runs are stored as unfinished: {left}")


def _is_copying(run):
    return (run["spec"]["stage"], run.get("status", {}).get("phase")) == ("ship", "Running")


def _check_nothing_is_in_part(world, runs):
    oracle, ppa = world.shipping, world.ppa
    for name, shipment in oracle.shipments.items():
        if not (shipment.sent and (missing := shipment.members - ppa.arrived(shipment.destination))):
            continue
        status = runs[name]
        what = f"{sorted(shipment.members)} is in {shipment.destination} without {sorted(missing)}"
        oracle.require(8, _was_stopped(world, shipment), f"{what}, and nothing stopped it: {status['message']}")
        is_told = status["phase"] == "Failed" and any(
            f"{key.package} {key.version}" in status["message"] for key in missing
        )
        oracle.require(8, is_told, f"{what}, and its run says {status['phase']}: {status['message']}")


def _was_stopped(world, shipment):
    """For good: a brake that can be lifted only delays the rest."""
    edits = world.shipping.edits
    ends = [*(edit.state for edit in edits[1:]), len(world.ppa.states)]
    specs = (edit.spec for edit, end in zip(edits, ends, strict=True) if end > shipment.began)
    return any(not (spec and spec.has_promotion) for spec in specs) or _has_lost(world, shipment.members)


def _has_lost(world, members):
    return any(world.ppa.times["Deleted", key] for key in members)


def _has_arrived(world, members):
    return any(members <= world.ppa.arrived(destination) for destination in (STABLE, PRODUCTION))


def _check_approvals_are_honoured(world):
    """Later versions do not take a tested group's approval away, and nor does a brake that was lifted."""
    oracle, ppa, spec = world.shipping, world.ppa, world.revisions.specs[-1]
    final = Shelf(ppa.states[-1], spec.series)
    for *_, decision in oracle.decisions.values():
        members = decision.members
        is_standing = decision.approved and decision.was_tested and oracle.is_steady(decision.time, ("suspend", "mode"))
        releases = {(key.package, base_of(key)) for key in members}
        own = {key for key in final.uploads if (key.package, base_of(key)) in releases}
        is_unchanged = not final.deleted and all(
            key in members or any(is_newer(member, key) for member in members) for key in own
        )
        is_whole = any(members in Shelf(state, spec.series).groups(spec.per) for state in ppa.states)
        is_whole = is_whole and (spec.per == "Snapshot" or members in final.groups(spec.per))
        is_published = all(ppa.times["Published", key] for key in members)
        is_overtaken = any(is_newer(other, key) for other in ppa.arrived(spec.destination) for key in members)
        has_one_shape = len({(each.per, each.test_per, each.series) for each in oracle.specs}) == 1
        if is_standing and is_unchanged and is_whole and is_published and has_one_shape and not is_overtaken:
            is_there = members <= ppa.arrived(spec.destination)
            oracle.require(8, is_there, f"{sorted(members)} was tested and approved, and never arrived.")


def _check_groups_have_arrived(world):
    """Each group of newest releases that has a member which is new to the stage, and none that failed."""
    oracle, ppa, spec = world.shipping, world.ppa, world.revisions.specs[-1]
    final = Shelf(ppa.states[-1], spec.series)
    rejected = (each.members for all_of in oracle.decisions.values() for each in all_of if not each.approved)
    answered = set().union(*rejected, *(each.members for each in oracle.shipments.values()))

    def is_new(key):
        return oracle.is_steady(oracle.built_at(key), but=("suspend", "destination"))

    def is_ready(key):
        is_past = spec.per == "Snapshot" and oracle.built_at(key) < oracle.edits[0].time
        is_newest = not any(is_newer(other, key) for other in final.uploads)
        is_tested = is_new(key) or is_past or (spec.test_per and oracle.has_passed([key]) and has_one_test)
        return ("Published", key) in ppa.states[-1] and is_newest and is_tested and not oracle.has_failed(key)

    has_one_test = len({each.test_per for each in oracle.specs}) == 1
    for members in final.groups(spec.per):
        if members not in oracle.failed and all(map(is_ready, members)) and any(map(is_new, members - answered)):
            oracle.require(8, _has_arrived(world, members), f"{sorted(members)} is whole and never arrived.")
