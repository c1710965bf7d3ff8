"""What the sweep finds with no webhook, and what it costs."""

from datetime import UTC, datetime, timedelta

import pytest

from harness.owner import shows
from harness.records import only, run_of, swept
from ppaflow_sandbox.subscription import job_stage

POLLING = {"webhook": None, "sweepInterval": "1s", "mode": "Shadow"}
ACCEPTED = [job_stage("note", "SourceAccepted")]


def ago(**length):
    return (datetime.now(UTC) - timedelta(**length)).isoformat()


def with_history(stack, name, versions):
    """Ten years of versions of `old`, each of which supersedes the one before."""
    ppa = stack.simulator.archive(f"ppa:{stack.namespace}/{name}")
    dates = [ago(days=3650 - 3600 * number / versions) for number in range(versions)]
    sources = [
        {"archive": ppa.name, "package": "old", "version": str(number), "series": "noble", "date": date}
        for number, date in enumerate(dates)
    ]
    for source in sources:
        stack.simulator.control("upload", source | {"architectures": ["amd64"]})
        stack.simulator.control("build", source | {"architecture": "amd64", "status": "FULLYBUILT"})
    ppa.publish(date=ago(days=40))
    return ppa


def test_first_contact_reads_what_is_in_flight_and_a_quiet_sweep_costs_two_requests(stack, eventually):
    ppa = with_history(stack, "decade", 320)
    ppa.upload("slow", "1", date=ago(days=30))
    ppa.publish(date=ago(days=30))
    sub = stack.subscribe("decade", [job_stage("smoke", "Published")], webhook=None, mode="Shadow")
    assert [each["spec"]["package"] for each in sub.releases()] == ["slow"]
    assert ppa.stats()["api_requests"] < 15

    ppa.build("slow", "1")
    ppa.publish()
    sub.edit(sweepInterval="1s")
    run_of(sub, "Shadowed", package="slow")
    swept(sub, 1)
    ppa.control("stats")
    stats = eventually(lambda: (stats := ppa.stats())["operations"]["getBuildCounters"] >= 3 and stats)
    sweeps = stats["operations"]["getBuildCounters"]
    assert set(stats["operations"]) <= {"getBuildCounters", "getPublishedSources", "getPublishedBinaries"}
    assert stats["apt_requests"] == 0
    # Removals take one more in every third, copied binaries in every sixth, and the count may begin within a sweep.
    assert stats["api_requests"] <= 2 * sweeps + sweeps // 2 + 3


def test_an_old_build_that_is_retried_or_removed_by_hand_is_found(stack):
    ppa = stack.simulator.archive(f"ppa:{stack.namespace}/retried")
    for package in ("mended", "cancelled", "deleted"):
        ppa.upload(package, "1", date=ago(days=900))
        ppa.build(package, "1", status="FAILEDTOBUILD", date=ago(days=900))
    ppa.publish(date=ago(days=900))
    stages = [job_stage("smoke", "Published"), job_stage("failed", "BuildFailed"), job_stage("gone", "Removed")]
    sub = stack.subscribe("retried", stages, **POLLING)
    assert sub.releases() == []
    ppa.build("mended", "1")
    source = {"archive": ppa.name, "package": "cancelled", "version": "1", "series": "noble", "architecture": "amd64"}
    stack.simulator.control("build", [source | {"status": status} for status in ("BUILDING", "CANCELLED")])
    ppa.delete("deleted", "1")
    ppa.publish()
    for package, stage in (("mended", "smoke"), ("cancelled", "failed"), ("deleted", "gone")):
        assert run_of(sub, package=package)["spec"]["stage"] == stage


@pytest.mark.parametrize("replaced", [True, False], ids=["binaries replaced", "binaries left behind"])
def test_deleting_fifty_versions_that_were_superseded_long_ago_starts_nothing(stack, replaced):
    name = f"tidy-{replaced}".lower()
    ppa = stack.simulator.archive(f"ppa:{stack.namespace}/{name}")
    for number in range(51):
        date = ago(days=200 - number)
        ppa.upload("old", str(number), binaries=["old" if replaced else f"old{number}"], date=date)
        ppa.build("old", str(number), date=date)
        ppa.publish(date=date)
    sub = stack.subscribe(name, [job_stage("gone", "Removed")], **POLLING)
    for number in range(51):
        ppa.delete("old", str(number), date=ago(seconds=-2))
    ppa.publish()
    run_of(sub, version="50")
    swept(sub, 3)
    assert [run["spec"]["version"] for run in sub.runs()] == ["50"]


def test_being_superseded_by_a_version_that_match_leaves_out_is_found(stack):
    ppa = stack.simulator.archive(f"ppa:{stack.namespace}/masked")
    for package, version, days in (("tidied", "1", 9), ("tidied", "2", 8), ("hello", "1", 7)):
        ppa.upload(package, version, date=ago(days=days))
        ppa.publish(date=ago(days=days))
        ppa.build(package, version, date=ago(days=days))
    ppa.publish(date=ago(days=7))
    spec = {"webhook": None, "mode": "Shadow", "match": {"versions": ["!*~rc*"]}}
    sub = stack.subscribe("masked", [job_stage("gone", "Removed")], **spec)
    # One more and one fewer leave the number of superseded sources as it was.
    ppa.release("hello", "2~rc1")
    ppa.delete("tidied", "1", date=ago(seconds=-2))
    sub.edit(sweepInterval="1s")
    run_of(sub, package="hello", version="1")


def test_a_retry_that_changes_none_of_launchpads_counters_is_found(stack, eventually):
    waits = stack.subscribe("waits", [job_stage("failed", "BuildFailed")], **POLLING)
    again = stack.subscribe("again", [job_stage("failed", "BuildFailed", per="Architecture")], **POLLING)
    for sub, status in ((waits, "MANUALDEPWAIT"), (again, "FAILEDTOBUILD")):
        sub.ppa.upload("hello", "1")
        sub.ppa.build("hello", "1", status=status)
        sub.ppa.publish()
    for sub in (waits, again):
        eventually(lambda sub=sub: only(sub.releases())["metadata"]["labels"]["ppaflow.dev/done"])
    swept(waits, 1)
    for sub in (waits, again):
        sub.ppa.build("hello", "1", status="FAILEDTOBUILD")
    run_of(waits)
    eventually(lambda: len(again.runs()) == 2)


def test_subscriptions_to_one_archive_share_their_sweeps(stack):
    first = stack.subscribe("shared", ACCEPTED, **POLLING)
    others = [stack.subscribe(f"shared-{n}", ACCEPTED, archive=first.ppa.name, **POLLING) for n in range(3)]
    first.ppa.upload("hello", "1")
    for sub in (first, *others):
        run_of(sub)
    first.ppa.control("stats")
    started = datetime.now(UTC)
    swept(first, 2)
    asked = first.ppa.stats()["operations"]["getBuildCounters"]
    assert asked <= 2 * ((datetime.now(UTC) - started).total_seconds() + 1), "four would ask four times a second"


def test_archives_that_hang_or_fail_hold_up_no_other(stack):
    hanging, failing, healthy = (stack.subscribe(name, ACCEPTED, **POLLING) for name in ("hang", "fail", "healthy"))
    hanging.ppa.faults(latency_ms=25_000)
    failing.ppa.faults(error_rate=1)
    assert shows(failing, "LaunchpadReachable", "False", "LaunchpadUnavailable") == "Launchpad answered 503."
    last_sweep = hanging.get()["status"]["lastSweepTime"]
    for sub in (hanging, failing, healthy):
        sub.ppa.upload("hello", "1")
    run_of(healthy)
    assert hanging.get()["status"]["lastSweepTime"] == last_sweep
    assert failing.runs() == [] and failing.condition("Ready")["status"] == "True"
    hanging.ppa.faults(latency_ms=0)
    failing.ppa.faults(error_rate=0)
    run_of(failing)
