"""Why a stage has no run, for the causes that take a long time to come about in a cluster."""

from datetime import UTC, datetime, timedelta

import pytest

from ppaflow.api.release import Release, ReleaseKey, Source
from ppaflow.api.subscription import SubscriptionSpec
from ppaflow.model.series import SeriesTable
from ppaflow.rules.compiler import compile_pipeline
from ppaflow.rules.explain import decisions
from ppaflow.rules.facts import Facts, History
from ppaflow.rules.state import State, with_horizons
from ppaflow_sandbox.subscription import job_stage
from rules.bench import SERIES, Bench, after, stage
from rules.test_exact_members import TEST, old, upload


def day(number):
    return datetime(2026, 1, number, tzinfo=UTC)


@pytest.mark.parametrize(
    ("source", "pruned", "suspend", "reason"),
    [
        ({"status": "Superseded", "removed_at": day(4)}, None, False, "BelowFloor"),
        ({"status": "Superseded", "removed_at": day(6)}, None, False, "NotSeenYet"),
        ({"status": "Deleted", "removed_at": day(6)}, None, False, "TriggerNotReached"),
        ({"status": "Published"}, "Release", False, "BelowFloor"),
        ({"status": "Published"}, None, True, "Suspended"),
        ({"status": "Published"}, None, False, "NotSeenYet"),
    ],
)
def test_the_reason_for_no_run(source, pruned, suspend, reason):
    spec = SubscriptionSpec(archive="ppa:a/b", suspend=suspend, stages=[job_stage("smoke", "SourceAccepted")])
    pipeline = compile_pipeline(spec, SeriesTable())
    state = State(subscription="a", archive="ppa:a/b", uid="", retention=timedelta(), started_at=day(1), floor=day(5))
    key, history = ReleaseKey("hello", "1.0", "noble"), History()
    history.releases[key] = Release(key=key, source=Source(id=1, created_at=day(2), **source), pruned=pruned)
    facts = Facts(pipeline, with_horizons(state, pipeline, day(1)), SeriesTable(), {"hello": history}, day(9))
    assert [each.reason for each in decisions(facts, history.releases[key])] == [reason]


def explained(bench, release):
    return list(decisions(Facts(bench.pipeline, bench.state, SERIES, bench.histories, bench.now), release))


def test_an_unchanged_member_shows_the_last_finished_snapshot_and_the_open_one():
    bench = Bench(stage("cand", per="Snapshot")).see(old())
    for package in ("bb", "cc", "dd"):
        bench.see(upload(package)).finish().wait(minutes=1)
    *_, last, running = bench.see(upload("ee")).runs()
    assert [(each.run, each.message.partition(":")[0].lower()) for each in explained(bench, old())] == [
        (last.name, last.key.subject),
        (running.name, running.key.subject),
    ]


@pytest.mark.parametrize("per", ["Snapshot", "Version"])
def test_only_a_snapshot_counts_a_test_from_the_past_as_passed(per):
    test, *_ = explained(Bench(TEST, after("test", per=per)).see(old()), old())
    assert (test.reason, "counts it as passed" in test.message) == ("BeforeHorizon", per == "Snapshot")
