import pytest
from lazr.restfulclient.errors import BadRequest

from simulator.harness import NIGHTLY, STABLE

DOC = {"name": "doc", "architecture": "all"}


def builds(archive):
    return sorted((build.distro_series_link.rsplit("/")[-1], build.arch_tag) for build in archive.getBuildRecords())


def copy(sim, origin=NIGHTLY, **body):
    source = {"package": "hello", "version": "1.0", "series": "noble"}
    sim.control("copy", **{"from": origin, "to": STABLE, **source, **body})


def test_a_build_for_amd64v3_blocks_copies_from_an_older_series(sim, archive):
    for name in (NIGHTLY, STABLE):
        sim.control("archive", archive=name, processors=["amd64", "amd64v3"])
    stable = sim.archive("stable")
    sim.release(architectures=["any"])
    copy(sim, to_series="questing")
    assert builds(stable) == [("questing", "amd64v3")]
    hello = {"source_name": "hello", "version": "1.0", "to_pocket": "Release", "include_binaries": True}
    with pytest.raises(BadRequest, match="already building in the destination archive for Questing"):
        stable.syncSource(**hello, from_archive=archive, to_series="resolute")
    sim.build("FULLYBUILT", architecture="amd64v3", archive=STABLE, series="questing")
    sim.publish(STABLE)
    with pytest.raises(BadRequest, match="binaries conflicting"):
        stable.syncSource(**hello, from_archive=archive, to_series="resolute")
    copy(sim, STABLE, series="questing", to_series="resolute")
    assert builds(stable) == [("questing", "amd64v3")]
    assert len(stable.getPublishedBinaries()) == 4


@pytest.mark.parametrize(
    ("processors", "architectures", "expected"),
    [
        (None, ["amd64"], "amd64"),
        (None, ["any"], "amd64 amd64v3 arm64 armhf i386 ppc64el riscv64 s390x"),
        (["amd64", "amd64v3"], ["amd64", "arm64"], "amd64 amd64v3"),
        (["amd64", "amd64v3"], ["all"], "amd64"),
        (["arm64", "riscv64"], ["all"], "arm64"),
    ],
    ids=str,
)
def test_the_archives_processors_decide_the_builds(sim, archive, processors, architectures, expected):
    sim.control("archive", archive=NIGHTLY, processors=processors)
    sim.upload(architectures=architectures, series="resolute")
    assert [tag for _, tag in builds(archive)] == expected.split()


def test_a_source_can_choose_who_builds_its_packages_for_all(sim, archive):
    sim.release(architectures=["amd64", "arm64"], binaries=["hello", DOC], all_built_on="arm64")
    assert len(archive.getPublishedBinaries(binary_name="doc")) == 0
    sim.build("FULLYBUILT", architecture="all")
    sim.publish()
    assert {row.build.arch_tag for row in archive.getPublishedBinaries(binary_name="doc")} == {"arm64"}


def test_a_copy_builds_what_the_origin_had_not_finished(sim):
    sim.release(architectures=["amd64", "arm64"])
    copy(sim)
    assert builds(sim.archive("stable")) == [("noble", "arm64")]


def test_binaries_can_be_copied_onto_a_finished_source(sim):
    sim.control("archive", archive=STABLE, processors=["amd64"])
    sim.release(architectures=["amd64", "arm64"])
    copy(sim)
    sim.publish(STABLE)
    sim.build("FULLYBUILT", architecture="arm64")
    sim.publish()
    copy(sim)
    stable = sim.archive("stable")
    [source] = stable.getPublishedSources()
    assert [row.status for row in source.getPublishedBinaries()] == ["Published", "Pending"]
    assert ([build.arch_tag for build in source.getBuilds()], builds(stable)) == (["amd64", "arm64"], [])


@pytest.mark.parametrize("architectures", [[], ["s390x"]], ids=str)
def test_a_source_that_nothing_can_build_is_refused_in_silence(sim, archive, architectures):
    sim.control("archive", archive=NIGHTLY, processors=["amd64"])
    assert sim.upload(architectures=architectures) == []
    assert len(archive.getPublishedSources()) == 0


def test_an_uploads_builds_are_listed_last_first(sim, archive):
    sim.upload(architectures=["amd64", "arm64"])
    assert [build.arch_tag for build in archive.getBuildRecords()] == ["arm64", "amd64"]
