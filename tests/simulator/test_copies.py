import pytest
from lazr.restfulclient.errors import BadRequest, NotFound

from ppaflow_sandbox.waiting import eventually
from simulator.harness import NIGHTLY, STABLE


@pytest.fixture
def stable(sim):
    sim.control("faults", copy_delay_ms=3_600_000)
    return sim.archive("stable")


@pytest.fixture
def hello(archive):
    """The arguments that copy hello 1.0 from the nightly archive."""
    return {"source_name": "hello", "version": "1.0", "from_archive": archive, "to_pocket": "Release"}


def test_a_copy_happens_later_and_keeps_the_origins_builds(sim, archive, stable, hello):
    sim.release(architectures=["amd64", "arm64"])
    assert stable.copyPackage(**hello, include_binaries=True) is None
    assert len(stable.getPublishedSources()) == 0
    sim.publish(STABLE)
    [source] = stable.getPublishedSources()
    assert (source.copied_from_archive_link, source.packageupload_link) == (archive.self_link, None)
    builds = [(build.arch_tag, build.archive.name) for build in source.getBuilds()]
    assert builds == [("amd64", "nightly"), ("arm64", "stable")]
    assert [build.arch_tag for build in stable.getBuildRecords()] == ["arm64"]


def test_a_queued_copy_runs_by_itself(sim, archive, stable):
    sim.control("faults", copy_delay_ms=1)
    sim.release()
    sim.release("2.0")
    stable.copyPackages(source_names=["hello"], from_archive=archive, to_pocket="Release")
    [source] = eventually(lambda: list(stable.getPublishedSources()))
    assert (source.source_package_version, source.getBuilds()[0].buildstate) == ("2.0", "Needs building")


def test_repeating_a_copy_adds_no_rows(sim, stable, hello):
    sim.release()
    for _ in range(2):
        stable.syncSource(**hello, include_binaries=True)
        sim.publish(STABLE)
    assert (len(stable.getPublishedSources()), len(stable.getPublishedBinaries())) == (1, 1)


def test_a_copy_to_another_series_has_no_builds(sim, archive):
    sim.release()
    copy = {"from": NIGHTLY, "to": NIGHTLY, "package": "hello", "version": "1.0", "series": "noble"}
    assert sim.control("copy", **copy, to_series="jammy") == []
    [source] = archive.getPublishedSources(distro_series="/ubuntu/jammy")
    [summary] = archive.getBuildSummariesForSourceIds(source_ids=[source.self_link.rsplit("/", 1)[1]]).values()
    assert (summary["status"], list(source.getBuilds())) == ("FULLYBUILT", [])
    assert [row.status for row in source.getPublishedBinaries()] == ["Pending"]


def test_copying_a_deleted_version_back_makes_a_new_row(sim, archive, hello):
    sim.release()
    sim.on_source("delete")
    archive.syncSource(**hello, include_binaries=True)
    assert [source.status for source in archive.getPublishedSources()] == ["Pending", "Deleted"]


@pytest.mark.parametrize(
    ("there", "reason"), [("2.0", "version older than"), ("1.0", "a different source"), (None, "no binaries")]
)
def test_a_conflict_is_silent_unless_the_copy_is_synchronous(sim, stable, hello, there, reason):
    sim.upload()
    sim.build("FULLYBUILT")
    if there:
        sim.publish()
        sim.release(there, STABLE)
    stable.copyPackage(**hello, include_binaries=True)
    sim.publish(STABLE)
    assert not any(source.copied_from_archive_link for source in stable.getPublishedSources())
    assert reason in sim.stats()["refused_copies"][0]
    with pytest.raises(BadRequest, match=reason):
        stable.syncSource(**hello, include_binaries=True)


def test_a_synchronous_copy_is_all_or_nothing(sim, archive, stable):
    sim.release()
    sim.upload(package="unbuilt")
    with pytest.raises(BadRequest):
        stable.syncSources(
            source_names=["hello", "unbuilt"], from_archive=archive, to_pocket="Release", include_binaries=True
        )
    assert len(stable.getPublishedSources()) == 0


def test_private_files_need_unembargo(sim, stable, hello):
    sim.control("archive", archive=NIGHTLY, private=True)
    sim.release()
    for unembargo, copied in ((False, 0), (True, 1)):
        stable.copyPackage(**hello, include_binaries=True, unembargo=unembargo)
        sim.publish(STABLE)
        assert len(stable.getPublishedSources()) == copied


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"source_name": "unheard-of"}, NotFound),
        ({"to_series": "nobel"}, NotFound),
        ({"version": "9"}, BadRequest),
        ({"from_series": "jammy"}, BadRequest),
        ({"to_series": "plucky"}, BadRequest),
        ({"to_pocket": "Updates"}, BadRequest),
    ],
    ids=str,
)
def test_names_and_permission_are_checked_at_once(sim, stable, hello, change, error):
    sim.release()
    with pytest.raises(error):
        stable.copyPackage(**hello | change)


def test_a_copy_has_the_origins_checksums_and_another_build_has_its_own(sim, archive, stable, hello):
    sim.release()
    stable.syncSource(**hello, include_binaries=True)
    sim.release(archive="ppa:acme/other")
    rows = [each.getPublishedBinaries()[0] for each in (archive, stable, sim.archive("other"))]
    origin, copied, other = (row.binaryFileUrls(include_meta=True)[0]["sha256"] for row in rows)
    assert origin == copied != other


def test_a_files_name_keeps_its_contents(sim, stable, hello):
    sim.release(files={"hello.orig.tar.xz": "a" * 64})
    sim.release("0.9", STABLE, files={"hello.orig.tar.xz": "b" * 64})
    with pytest.raises(BadRequest, match="different contents"):
        stable.syncSource(**hello, include_binaries=True)
    [event] = sim.upload("1.1", files={"hello.orig.tar.xz": "b" * 64})
    assert (event["payload"]["status"], "package_name" in event["payload"]) == ("REJECTED", False)


def test_a_read_only_token_can_copy_and_no_token_cannot(sim, stable, hello):
    sim.release()
    with pytest.raises(BadRequest, match="no requester"):
        sim.archive("stable", None).copyPackage(**hello)
    sim.control("token", token="reader", write=False)
    sim.archive("stable", "reader").copyPackage(**hello)
    sim.publish(STABLE)
    assert len(stable.getPublishedSources()) == 1
