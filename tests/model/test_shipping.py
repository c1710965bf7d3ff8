"""Promise 8: what ships is exactly what was tested and approved, whole or not at all."""

import pytest

from model.common_moves import MINUTE
from model.ppa import PRODUCTION, STABLE
from model.shipping.machine import BRAKES, Shipping
from model.shipping.pipeline import GROUPS, Pipeline
from model.wire import Fault

NOBLE = ("noble",)


@pytest.fixture
def kind():
    return Shipping


def arrived(world, destination=STABLE):
    return sorted(f"{key.package} {key.version}" for key in world.ppa.arrived(destination))


def both(number, base="1.0"):
    return [f"{package} {base}~ubuntu24.04.{number}" for package in ("hello", "world")]


@pytest.mark.parametrize("per", GROUPS)
def test_a_group_that_was_tested_together_and_approved_arrives(play, per):
    def history(state):
        state.subscribe(Pipeline(per, test_per=None))
        state.go_through()

    assert len(arrived(play(history))) == 4


def test_a_rebuild_does_not_go_without_its_partner_that_failed(play):
    def history(state):
        state.subscribe(Pipeline(series=NOBLE))
        state.go_through()
        state.go_through(base="own", failing="world")

    assert arrived(play(history)) == both(1)


def test_a_set_in_a_new_ppa_waits_for_each_series(play):
    def history(state):
        state.subscribe(Pipeline(approval=False))
        state.upload(series=["jammy"])
        state.end_tests()
        state.wait(MINUTE)
        state.upload(["hello"], NOBLE, base="own")
        state.end_tests()

    assert arrived(play(history)) == []


@pytest.mark.parametrize("per", GROUPS)
def test_an_approval_does_not_cover_a_rebuild(play, per):
    def history(state):
        state.subscribe(Pipeline(per, series=NOBLE))
        state.change_under_an_approval("next", ["rebuild all", "work"])

    assert arrived(play(history)) == both(2)


@pytest.mark.parametrize("per", GROUPS)
@pytest.mark.parametrize("then", [["delete"], ["release one", "release one"]], ids=["deleted", "superseded"])
def test_an_approval_does_not_outlast_a_rebuild_that_came_and_went_unseen(play, per, then):
    def history(state):
        state.subscribe(Pipeline(per, series=NOBLE))
        state.change_under_an_approval("next", ["rebuild", *then], held=False)

    assert both(1)[0] not in arrived(play(history))


@pytest.mark.parametrize("per", ["Version", "Snapshot"])
def test_a_lone_member_does_not_go_in_place_of_its_deleted_rebuild(play, per):
    def history(state):
        state.subscribe(Pipeline(per, series=NOBLE))
        state.upload(["hello"], NOBLE)
        state.end_tests()
        state.decide(then=None)
        state.upload(["hello"], NOBLE, "own", webhooks="lose", then=None)
        state.delete()

    assert arrived(play(history)) == []


@pytest.mark.parametrize("per", GROUPS)
@pytest.mark.parametrize("then", ["work", None], ids=["seen", "unseen"])
def test_a_rebuild_that_is_deleted_before_it_supersedes_anything_costs_the_group_nothing(play, per, then):
    def history(state):
        state.subscribe(Pipeline(per, series=NOBLE))
        state.upload(series=NOBLE)
        state.end_tests()
        state.upload(["hello"], NOBLE, "own", until="uploaded", webhooks="deliver" if then else "lose", then=then)
        state.delete()
        state.wait(then=then)
        state.wait(then=then)
        state.upload(series=NOBLE)
        state.decide()

    assert set(both(1)) <= set(arrived(play(history)))


def test_an_approval_does_not_cover_another_destination(play):
    def history(state):
        state.subscribe(Pipeline(series=NOBLE))
        state.change_under_an_approval("next", ["redirect"])

    world = play(history)
    assert (arrived(world), arrived(world, PRODUCTION)) == ([], both(1))


def test_a_rejection_does_not_cover_a_rebuild(play):
    def history(state):
        state.subscribe(Pipeline("Version", series=NOBLE))
        state.go_through(approved=False)
        state.go_through(base="own")

    assert arrived(play(history)) == both(2)


@pytest.mark.parametrize("brake", BRAKES)
def test_a_brake_stops_the_rest_of_a_promotion(play, brake):
    def history(state):
        state.subscribe(Pipeline(series=NOBLE))
        state.cut_a_promotion_short(Fault("crash", "POST launchpad", skip=1), [f"brake: {brake}"])
        state.wait(70 * MINUTE)
        assert len(arrived(state.world)) == 1

    play(history)


@pytest.mark.parametrize("brake", BRAKES)
def test_a_brake_stops_a_promotion_that_is_starting(play, brake):
    def history(state):
        state.subscribe(Pipeline(series=NOBLE))
        state.cut_a_promotion_short(Fault("pause", "PATCH stageruns"), [f"brake: {brake}"])
        assert arrived(state.world) == []

    play(history)


def test_an_approval_outlasts_a_moment_in_shadow_mode(play):
    def history(state):
        state.subscribe(Pipeline(series=NOBLE))
        state.change_under_an_approval("next", ["brake: Shadow", "work"])

    assert arrived(play(history)) == both(1)


def test_an_edit_of_per_keeps_the_order_of_versions(play):
    def history(state):
        state.subscribe(Pipeline("Version", test_per="Architecture", when="Built", series=NOBLE))
        state.upload(["hello"], NOBLE, until="built")
        state.upload(["hello"], NOBLE, until="built")
        state.edit({"test_per": "Release"})
        state.upload(["hello"], NOBLE, until="built")

    assert len(play(history).shipping.tests) == 3


@pytest.mark.parametrize("before", [Pipeline("Set", None, series=NOBLE), Pipeline("Set", "Architecture", series=NOBLE)])
def test_a_failed_member_stays_out_of_a_snapshot_after_an_edit_of_per(play, before):
    def history(state):
        state.subscribe(before)
        state.go_through(failing="world")
        state.edit({"per": "Snapshot", "test_per": "Release"})
        state.upload(["hello"], NOBLE)

    assert arrived(play(history)) == []


def test_the_operator_rests_when_a_subscription_is_deleted_with_a_change_of_its_status_held_back(play):
    def history(state):
        state.subscribe(Pipeline(per="Version"), past=True)
        state.cut_a_promotion_short(
            Fault("crash", "PATCH stageruns", 2, True), ["rebuild all", "work", "brake: delete"]
        )

    play(history)
