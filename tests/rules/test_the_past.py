"""Horizons keep edits from firing for the past, and the floor keeps pruning from repeating it."""

from datetime import timedelta

import pytest

from ppaflow.rules import retention
from ppaflow.rules.schemes import Scheme
from ppaflow.rules.state import State, adopted, first_horizon
from rules.bench import SERIES, Bench, at, build, building, release, stage

BUILT = release(build())
JAMMY_ONLY = {"match": {"series": ["jammy"]}}


def test_a_new_subscription_fires_only_for_what_happens_after_it():
    bench = Bench(stage(), stage("accepted", "SourceAccepted"))
    bench.see(release(build(ended=-1), accepted=-9, package="old"), release(build(ended=1), accepted=-9))
    assert bench.started == ["smoke hello 1.0 noble"]


@pytest.mark.parametrize(
    ("old", "new", "fires"),
    [
        pytest.param(stage("other"), stage(), False, id="a new or renamed stage"),
        pytest.param(stage(**JAMMY_ONLY), stage(), False, id="a widened match"),
        pytest.param(stage(mode="Shadow"), stage(), False, id="going live"),
        pytest.param(stage(when="Published"), stage(), False, id="another trigger"),
        pytest.param(stage(), stage(per="Architecture"), False, id="another per"),
        pytest.param(stage(match={"series": ["noble"]}), stage(), True, id="both would have run it"),
        pytest.param(stage(), stage(job={"spec": {"backoffLimit": 1}}), True, id="another Job is no new stage"),
    ],
)
def test_a_trigger_from_before_an_edit_that_is_seen_after_it(old, new, fires):
    bench = Bench(old).edit(new)
    assert bool(bench.see(BUILT).runs()) is fires
    assert bench.see(release(build(ended=61), version="2.0")).runs(version="2.0")


def test_dropping_a_slow_architecture_does_not_fire_for_what_it_held_up():
    bench = Bench(stage()).edit(stage(match={"architectures": ["!riscv64"]}))
    assert not bench.see(release(build(), building("riscv64"))).runs()


def test_narrowing_and_widening_again_does_not_fire_for_the_gap():
    bench = Bench(stage()).edit(stage(**JAMMY_ONLY)).wait(minutes=10).edit(stage())
    assert not bench.see(release(build(ended=65))).runs()


def test_retyping_a_match_or_storing_the_state_moves_no_horizon():
    bench = Bench(stage(per="Set", match={"packages": ["b", "a"], "series": ["noble"]}))
    before = bench.state = State.model_validate(bench.state.dump())
    assert bench.edit(stage(per="Set", match={"packages": [" A", "b"], "series": ["24.04"]})).state == before


@pytest.mark.parametrize("per", ["Release", "Version"])
def test_a_run_that_exists_stays_eligible(per):
    bench = Bench(stage(per=per, approval="Manual")).see(BUILT).edit(stage(per=per, approval="Manual", **JAMMY_ONLY))
    assert bench.approve().reasons() == ["Running"]


def test_a_backfill_reaches_behind_the_horizon():
    old = release(build(ended=-5), accepted=-9)
    assert Bench(stage()).see(old).request("smoke", *old.key).started == ["smoke hello 1.0 noble"]


@pytest.mark.parametrize(("hours", "carries_on"), [(23, True), (25, False)])
def test_a_subscription_that_is_applied_again(hours, carries_on):
    state = Bench(stage()).state.but(deleted_at=at(0), cursor=at(0), floor=at(-5))
    found = adopted(state, "another", at(60 * hours))
    assert (bool(found.horizons), bool(found.cursor)) == (carries_on, carries_on)
    assert (found.floor, found.deleted_at) == (at(-5), None)


@pytest.mark.parametrize(("seen", "horizon"), [(0.4, 0.4), (1.5, 1), (30, 0), (-3, 0)])
def test_the_first_horizon_makes_up_for_the_dropped_fraction(seen, horizon):
    assert first_horizon(at(0), at(seen / 60)) == at(horizon / 60)


@pytest.mark.parametrize(
    ("cursor", "removals", "floor", "raised"),
    [
        pytest.param(100, 100, None, 40, id="it follows the retention period"),
        pytest.param(20, 100, 10, 20, id="it never passes the cursor"),
        pytest.param(100, 30, 10, 30, id="nor the last look for removals"),
        pytest.param(100, 100, 70, 70, id="it never falls"),
        pytest.param(None, None, None, None, id="there is none before the first sweep"),
    ],
)
def test_the_floor(cursor, removals, floor, raised):
    times = {"cursor": cursor, "removals_cursor": removals, "floor": floor}
    state = Bench().state.but(retention=timedelta(hours=1), **{name: m and at(m) for name, m in times.items()})
    assert retention.next_floor(state, at(100)) == (raised and at(raised))


@pytest.mark.parametrize(
    ("version", "floor", "stages"),
    [
        pytest.param("1.0+noble1", 30, [], id="a pruned release that is copied back repeats nothing"),
        pytest.param("1.0+noble2", 30, ["each"], id="a new member of a pruned group does not repeat the group"),
        pytest.param("1.1+noble1", 30, ["each", "group"], id="the next version is untouched"),
        pytest.param("1.0+noble2", 29, ["each", "group"], id="nothing above the floor was pruned"),
    ],
)
def test_after_pruning(version, floor, stages):
    gone = release(build(), version="1.0+noble1", status="Deleted")
    new = release(build(), version=version, accepted=50)
    new = next(retention.flagged([new], {gone.key: [gone.source]}, {}, at(floor), Scheme(SERIES)), new)
    assert [run.spec.stage for run in Bench(stage("each"), stage("group", per="Version")).see(new).runs()] == stages


def test_a_run_is_kept_by_its_release_and_a_groups_by_any_member():
    noble, jammy = release(build(), version="1.0+noble1"), release(build(), version="1.0+jammy1", series="jammy")
    bench = Bench(stage("each"), stage("group", per="Version")).see(noble, jammy).finish()
    each, group = bench.run("each", series="noble"), bench.run("group")
    assert [retention.keepers(run, [jammy.key], Scheme(SERIES)) for run in (each, group)] == [[], [jammy.key]]
    cases = [([], at(60)), ([], at(59)), ([noble.key], at(60))]
    assert [retention.is_prunable(each, *case) for case in cases] == [True, False, False]


def test_the_ids_of_pruned_uploads_are_bounded_and_none_is_forgotten():
    ids = range(2, 2 * retention.MAX_PRUNED_UPLOADS + 100, 2)
    state = retention.with_pruned_uploads(Bench().state, ids)
    assert len(state.pruned_uploads) == retention.MAX_PRUNED_UPLOADS
    assert all(map(state.upload_was_pruned, ids))
    assert not state.upload_was_pruned(ids[-1] - 1)
