"""A promotion that started on an open day, and that Launchpad kept from copying until a freeze. Day one is a Monday."""

from datetime import timedelta

import pytest

from engine.test_release_examples import SHIP, chat, decide, land, release, run, subscribe  # noqa: F401
from ppaflow.launchpad.promotion.copier import Copier

FROZEN = SHIP | {"per": "Snapshot", "freeze": {"days": ["Tue", "Wed"]}}


def state(rig):
    status = run(rig, "ship")["status"]
    return status["phase"], status["reason"]


@pytest.fixture
def interrupted(rig, chat, monkeypatch):  # noqa: F811
    """Launchpad goes down at a copy request, and is back at noon on Tuesday. Returns the requests that it has taken."""

    async def interrupt(accepted=0, is_unanswered=False, copy_delay=timedelta()):
        request, taken = Copier._request, []

        async def counted(copier, copy):
            await request(copier, copy)
            taken.append(copy.package)

        async def until_the_outage(copier, copy):
            if len(taken) < accepted:
                return await counted(copier, copy)
            if is_unanswered:
                await counted(copier, copy)
            monkeypatch.setattr(Copier, "_request", counted)
            await rig.post("faults", {"error_rate": 1})
            return await request(copier, copy)

        await subscribe(rig, chat, [FROZEN])
        await rig.post("faults", {"copy_delay_ms": int(copy_delay.total_seconds() * 1000)})
        monkeypatch.setattr(Copier, "_request", until_the_outage)
        await release(rig, {"aa": "1", "bb": "1"}, series=["noble"])
        assert state(rig)[0] == "Running"
        await pass_time(rig, days=1)
        await rig.post("faults", {"error_rate": 0, "copy_delay_ms": 0})
        await rig.work(60)
        return taken

    return interrupt


async def pass_time(rig, **length):
    rig.now += timedelta(**length)
    await rig.work(60)


async def test_with_nothing_copied_it_waits_for_the_freeze_to_end(rig, interrupted):
    taken = await interrupted()
    await pass_time(rig, minutes=10)
    assert (state(rig), taken) == (("Waiting", "Frozen"), [])
    assert {"startedAt", "copies"}.isdisjoint(run(rig, "ship")["status"])
    await pass_time(rig, days=2)
    await land(rig)
    assert (state(rig), sorted(taken)) == (("Succeeded", "Promoted"), ["aa", "bb"])


async def test_a_waiver_then_lets_it_copy_in_the_freeze(rig, interrupted):
    await interrupted()
    await pass_time(rig, minutes=10)
    await decide(rig, "ship", waivers=[{"by": "ann", "reason": "urgent", "passes": ["Frozen"]}])
    await land(rig)
    assert state(rig) == ("Succeeded", "Promoted")


async def test_a_group_that_is_partly_copied_is_finished(rig, interrupted):
    taken = await interrupted(accepted=1)
    await land(rig)
    assert (state(rig), sorted(taken)) == (("Succeeded", "Promoted"), ["aa", "bb"])


async def test_a_request_that_got_no_answer_has_time_to_show_and_its_group_follows(rig, interrupted):
    taken = await interrupted(is_unanswered=True, copy_delay=timedelta(days=1, minutes=5))
    assert (state(rig), len(taken)) == (("Running", "Frozen"), 1)
    await pass_time(rig, minutes=5)
    await land(rig, times=2)
    assert (state(rig), sorted(taken)) == (("Succeeded", "Promoted"), ["aa", "bb"])


async def test_a_wrong_spec_does_not_lift_the_freeze(rig, interrupted):
    taken = await interrupted()
    await rig.edit(stages=[FROZEN, SHIP | {"name": "other", "match": {"series": ["nobel"]}}])
    await rig.restart()
    await pass_time(rig, minutes=10)
    assert (state(rig)[0], taken) == ("Waiting", [])
