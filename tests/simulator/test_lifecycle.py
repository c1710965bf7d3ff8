import pytest
from lazr.restfulclient.errors import BadRequest, NotFound

from simulator.harness import NIGHTLY, PATH


def summary(archive):
    source_id = archive.getPublishedSources()[0].self_link.rsplit("/", 1)[1]
    found = archive.getBuildSummariesForSourceIds(source_ids=[int(source_id), 1])
    assert list(found) == [source_id]
    return found[source_id]["status"], [build["arch_tag"] for build in found[source_id]["builds"]]


def statuses(events):
    return [event["payload"]["status"] for event in events]


def test_an_accepted_upload_is_done_in_the_api(sim):
    [event] = sim.upload()
    upload = sim.launchpad().load(event["payload"].pop("package_upload"))
    assert (upload.status, upload.archive.name, upload.distroseries.name) == ("Done", "nightly", "noble")
    assert event["type"] == "archive:source-package-upload:0.1"
    names = {"package_name": "hello", "package_version": "1.0"}
    assert event["payload"] == {"action": "status-changed", "status": "ACCEPTED", "archive": PATH, **names}


@pytest.mark.parametrize(
    ("version", "series", "named"),
    [
        ("0.9", "noble", False),
        ("2.0", "plucky", False),
        ("2.0", "unstable", False),
        ("1.0", "noble", True),
        ("1.0", "jammy", False),
    ],
)
def test_a_rejected_upload_leaves_no_trace(sim, archive, version, series, named):
    sim.upload()
    [event] = sim.upload(version, series=series)
    assert (event["payload"]["status"], "package_name" in event["payload"]) == ("REJECTED", named)
    assert len(archive.getPublishedSources()) == 1
    with pytest.raises(NotFound):
        sim.launchpad().load(event["payload"]["package_upload"])


@pytest.mark.parametrize(
    ("status", "title", "announced", "summarised", "counter"),
    [
        ("NEEDSBUILD", "Needs building", [], "NEEDSBUILD", "pending"),
        ("BUILDING", "Currently building", [], "BUILDING", "pending"),
        ("GATHERING", "Gathering build output", [], "BUILDING", "pending"),
        ("UPLOADING", "Uploading build", [], "BUILDING", "pending"),
        ("FULLYBUILT", "Successfully built", ["FULLYBUILT", "ACCEPTED"], "FULLYBUILT_PENDING", "succeeded"),
        ("FAILEDTOBUILD", "Failed to build", ["FAILEDTOBUILD"], "FAILEDTOBUILD", "failed"),
        ("MANUALDEPWAIT", "Dependency wait", [], "FAILEDTOBUILD", "failed"),
        ("CHROOTWAIT", "Chroot problem", ["CHROOTWAIT"], "FAILEDTOBUILD", "failed"),
        ("FAILEDTOUPLOAD", "Failed to upload", ["REJECTED", "FAILEDTOUPLOAD"], "FAILEDTOBUILD", "failed"),
        ("CANCELLING", "Cancelling build", [], "FULLYBUILT", None),
        ("CANCELLED", "Cancelled build", ["CANCELLED"], "FULLYBUILT", None),
        ("SUPERSEDED", "Build for superseded Source", ["SUPERSEDED"], "FULLYBUILT", "superseded"),
    ],
)
def test_each_build_state_has_its_spellings(sim, archive, status, title, announced, summarised, counter):
    sim.upload()
    assert statuses(sim.build(status)) == announced
    assert archive.getBuildRecords(build_state=title)[0].buildstate == title
    assert summary(archive) == (summarised, [] if summarised == "FULLYBUILT" else ["amd64"])
    counted = {name for name, count in archive.getBuildCounters().items() if count}
    assert counted == ({"total", counter} if counter else set())


def test_a_summary_holds_only_the_builds_that_matched(sim, archive):
    sim.upload()
    sim.build("CANCELLED")
    assert summary(archive) == ("FULLYBUILT", [])
    sim.upload("2.0", ["amd64", "arm64"])
    sim.build("FAILEDTOBUILD", "2.0")
    assert summary(archive) == ("NEEDSBUILD", ["arm64"])


def test_a_retry_erases_the_failure(sim, archive):
    sim.upload()
    first = sim.build("FAILEDTOBUILD")
    [build] = archive.getBuildRecords()
    started = build.date_started
    build.retry()
    assert (build.buildstate, build.date_first_dispatched) == ("Needs building", started)
    assert {build.date_started, build.datebuilt, build.build_log_url, build.builder_link} == {None}
    with pytest.raises(BadRequest):
        build.retry()
    assert sim.build("FAILEDTOBUILD") == first
    assert archive.getBuildRecords()[0].date_started > started


def test_cancelling_depends_on_the_state(sim, archive):
    sim.upload(architectures=["amd64", "arm64", "i386"])
    sim.build("BUILDING", architecture="arm64")
    sim.build("FULLYBUILT", architecture="i386")
    for build in archive.getBuildRecords():
        build.cancel()
    states = [build.buildstate for build in archive.getBuildRecords()]
    assert states == ["Successfully built", "Cancelling build", "Cancelled build"]


def test_a_build_is_diverted_when_its_source_or_series_is_gone(sim, archive):
    sim.upload(architectures=["amd64", "arm64", "i386"])
    sim.build("BUILDING")
    assert sim.on_source("delete") == []
    assert statuses(sim.build("FULLYBUILT")) == statuses(sim.build("BUILDING", architecture="arm64")) == ["SUPERSEDED"]
    sim.control("series", series="noble", status="Obsolete")
    [event] = sim.build("FULLYBUILT", architecture="i386")
    assert (event["payload"]["status"], event["payload"]["buildlog"]) == ("FAILEDTOBUILD", None)
    build = archive.getBuildRecords()[0]
    assert (build.datebuilt, build.current_source_publication_link) == (None, None)
    source = build.getLatestSourcePublication()
    assert (source.status, source.date_published) == ("Deleted", None)


def test_a_build_that_outruns_its_cancellation_is_diverted_too(sim):
    sim.upload()
    sim.build("CANCELLING")
    sim.on_source("delete")
    assert statuses(sim.build("FULLYBUILT")) == ["SUPERSEDED"]


def test_built_is_not_published_and_published_is_not_installable(sim, archive):
    sim.upload()
    sim.build("FULLYBUILT")
    [source] = archive.getPublishedSources()

    def progress():
        index = sim.request("/ppa/acme/nightly/ubuntu/dists/noble/main/binary-amd64/Packages").body
        return [row.status for row in source.getPublishedBinaries()], b"Package: hello\n" in index

    assert progress() == ([], False)
    sim.publish(until="Pending")
    assert progress() == (["Pending"], False)
    sim.publish(indexes=False)
    assert progress() == (["Published"], False)
    assert sim.publish() == []
    assert progress() == (["Published"], True)
    sim.on_source("delete")
    assert progress() == ([], True)
    sim.publish()
    assert progress() == ([], False)


@pytest.mark.parametrize("setting", ["publish", "signing_key", "enabled"])
def test_the_publisher_passes_over_some_archives(sim, archive, setting):
    sim.upload()
    sim.control("archive", archive=NIGHTLY, **{setting: False})
    sim.publish()
    assert archive.getPublishedSources()[0].status == "Pending"


def test_architecture_all_is_built_once_and_listed_everywhere(sim, archive):
    sim.release(architectures=["all"])
    [build] = archive.getBuildRecords()
    rows = list(archive.getPublishedBinaries())
    assert (build.arch_tag, len(rows)) == ("amd64", 7)
    assert {(row.build_link, row.architecture_specific) for row in rows} == {(build.self_link, False)}


def test_old_binaries_stay_until_newer_ones_replace_them(sim, archive):
    package = {"architectures": ["amd64", "arm64"], "binaries": ["hello", {"name": "data", "architecture": "all"}]}

    def on_arm64():
        rows = archive.getPublishedBinaries(status="Published", distro_arch_series="/ubuntu/noble/arm64")
        return [f"{row.binary_package_name} {row.binary_package_version}" for row in rows]

    sim.release("1", **package)
    sim.build("FULLYBUILT", "1", "arm64")
    sim.release("2", **package)
    assert [source.status for source in archive.getPublishedSources()] == ["Published", "Superseded"]
    assert on_arm64() == ["data 2", "data 1", "hello 1"]
    sim.build("FULLYBUILT", "2", "arm64")
    sim.publish()
    assert on_arm64() == ["data 2", "hello 2"]


def test_entries_can_show_unknown_statuses(sim, archive):
    sim.upload()
    sim.on_source("build", architecture="amd64", raw_state="Pondering")
    sim.on_source("source", raw_status="Quarantined")
    assert archive.getBuildRecords()[0].buildstate == "Pondering"
    assert archive.getPublishedSources()[0].status == "Quarantined"
