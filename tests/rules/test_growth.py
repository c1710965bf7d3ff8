"""Ten times the input is at most ten times the work, counted in calls so that the machine's load does not matter."""

import cProfile
from dataclasses import replace

import pytest

from ppaflow.api.run import RunPhase
from ppaflow.gather.removals import with_first_removals
from ppaflow.launchpad.rows import SourceRow
from ppaflow.rules.facts import Facts, listing_of
from ppaflow.rules.groups import group_of
from ppaflow.rules.plan import decide
from rules.bench import SERIES, Bench, after, at, build, building, release, stage


def calls(work):
    work()
    with cProfile.Profile() as profile:
        work()
    return sum(each.callcount for each in profile.getstats())


def deciding(bench, **more):
    fresh = {*bench.launchpad, *map(listing_of, bench.histories)}
    facts = Facts(bench.pipeline, bench.state, SERIES, bench.histories, bench.now, fresh)
    return decide(facts, "release", list(bench.histories), bench.launchpad, **more)


def old_versions(size):
    versions = (release(build(), version=f"1.{n}", status="Superseded") for n in range(size))
    return Bench(stage(per="Version")).see(*versions)


def waiting_versions(size):
    return Bench(stage(order="Versions")).see(*(release(build(), version=f"1.{n}") for n in range(size)))


def chain(size):
    later = (after(f"s{n}", name=f"s{n + 1}", per="Version") for n in range(size))
    return Bench(stage("s0", per="Version"), *later).see(release(build()))


def snapshot(size):
    bench = Bench(stage(per="Architecture"), after("smoke", per="Snapshot"))
    return bench.see(*(release(build(), package=f"p{n}") for n in range(size)))


@pytest.mark.parametrize(("make", "size"), [(old_versions, 10), (waiting_versions, 10), (chain, 3), (snapshot, 10)])
def test_a_decision_is_linear(make, size):
    small, large = make(size), make(10 * size)
    assert calls(lambda: deciding(large)) < 12 * calls(lambda: deciding(small))


def test_dating_removals_is_linear():
    def cost(size):
        releases = [release(version=f"1.{n}", status="Deleted", accepted=n / 10) for n in range(size)]
        rows = [SourceRow(each.key, each.source) for each in releases]
        assert with_first_removals(releases, lambda _: rows)[3].source.removed_at == at(1.4)
        return calls(lambda: with_first_removals(releases, lambda _: rows))

    assert cost(100) < 12 * cost(10)


@pytest.mark.parametrize(("need", "stirred"), [("smoke", {"aa"}), ("all", {"aa", "bb"})])
def test_an_unchanged_package_is_decided_only_for_stages_that_rest_on_others(need, stirred):
    bench = Bench(stage(), stage("all", per="Snapshot"), after(need, per="Release"))
    bench.see(release(build(), package="aa"), release(build(), package="bb"))
    for run in bench.runs(need):
        bench.store(run.but(status=run.status.but(phase=RunPhase.SUCCEEDED)))
    assert {change.run.spec.package for change in deciding(bench, unchanged={"bb"}).changes} == stirred


def test_a_package_that_gets_a_run_is_decided_whole():
    bench = Bench(stage(order="Versions"), stage("all", per="Snapshot"))
    bench.see(release(building(), package="aa"), *(release(build(), version=each) for each in "12"))
    (first,) = bench.runs("smoke", version="1")
    bench.store(first.but(status=first.status.but(phase=RunPhase.SUCCEEDED)))
    third = release(build(), version="3")
    bench.unseen(third).histories["hello"].releases[third.key] = third
    changes = deciding(bench, unchanged={"hello"}).changes
    assert [change.run.spec.version for change in changes if change.start] == ["2"]


def test_what_was_remembered_does_not_outlive_a_change_of_facts():
    bench = Bench(stage(per="Snapshot")).see(release(build()))
    facts, selector = (
        Facts(bench.pipeline, bench.state, SERIES, bench.histories, bench.now),
        bench.pipeline.snapshots[0],
    )
    assert group_of(facts, selector, ()).members
    assert not group_of(replace(facts, histories={}), selector, ()).members
