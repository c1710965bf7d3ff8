from datetime import timedelta

import pytest
from debian.debian_support import version_compare
from hypothesis import given, strategies
from lazr.restfulclient.errors import BadRequest, NotFound

from ppaflow_sandbox.launchpad.world.versions import version_key
from simulator.harness import NIGHTLY, PATH, START

SOURCES = f"/devel{PATH}?ws.op=getPublishedSources"
VERSIONS = strategies.from_regex(r"\A([01]:)?[0-9][019aA.+~]{0,5}(-[019a.+~]{1,3})?\Z")


def names(sources):
    return [source.display_name.removesuffix(" in noble") for source in sources]


@given(VERSIONS, VERSIONS)
def test_versions_sort_as_debian_sorts_them(one, other):
    order = version_compare(one, other)
    assert (version_key(one) < version_key(other), version_key(one) == version_key(other)) == (order < 0, order == 0)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, ["hello 1.10", "hello 1.9", "othello 2", "zsh 5 in jammy"]),
        ({"source_name": "hello"}, ["hello 1.10", "hello 1.9", "othello 2"]),
        ({"source_name": "hello", "exact_match": True}, ["hello 1.10", "hello 1.9"]),
        ({"source_name": "hello", "version": "1.10"}, ["hello 1.10"]),
        ({"status": "Superseded"}, ["hello 1.9"]),
        ({"distro_series": "/ubuntu/jammy"}, ["zsh 5 in jammy"]),
        ({"pocket": "Updates"}, []),
        ({"component_name": "universe"}, []),
        ({"order_by_date": True}, ["hello 1.10", "othello 2", "hello 1.9", "zsh 5 in jammy"]),
        ({"created_since_date": START, "order_by_date_ascending": True}, ["hello 1.9", "othello 2", "hello 1.10"]),
    ],
    ids=str,
)
def test_sources_are_filtered_and_ordered(sim, archive, arguments, expected):
    sim.upload("1.9", date=START.isoformat())
    sim.upload("2", package="othello")
    sim.upload("1.10")
    sim.upload("5", package="zsh", series="jammy", date="2016-01-01T00:00:00Z")
    sim.publish()
    assert names(archive.getPublishedSources(**arguments)) == expected


def test_rows_of_one_date_are_ordered_by_id(sim, archive):
    for package in ("b", "c", "a"):
        sim.upload(package=package, date=START.isoformat())
    assert names(archive.getPublishedSources(order_by_date_ascending=True)) == ["b 1.0", "c 1.0", "a 1.0"]
    assert names(archive.getPublishedSources(order_by_date=True)) == ["a 1.0", "c 1.0", "b 1.0"]


def test_binaries_are_filtered_and_ordered(sim, archive):
    sim.release(binaries=["alpha", {"name": "zeta", "version": "7"}])

    def found(**arguments):
        return [row.binary_package_name for row in archive.getPublishedBinaries(**arguments)]

    assert found() == ["alpha", "zeta"]
    assert found(ordered=False) == ["zeta", "alpha"]
    assert found(binary_name="eta", version="7") == ["zeta"]
    assert found(distro_arch_series="/ubuntu/noble/arm64") == []
    with pytest.raises(BadRequest):
        found(version="7")


def test_a_retried_build_moves_only_in_listings_by_state(sim, archive):
    for package in ("old", "new", "unstarted"):
        sim.upload(package=package)
    for package in ("new", "old"):
        sim.build("BUILDING", package=package)
        sim.build("CANCELLED", package=package)
    sim.build("CANCELLED", package="unstarted")

    def found(**arguments):
        return [build.source_package_name for build in archive.getBuildRecords(**arguments)]

    assert found() == ["unstarted", "new", "old"]
    assert found(build_state="Cancelled build") == ["unstarted", "old", "new"]
    assert found(source_name="ew") == ["new"]


def test_uploads_are_listed_only_with_their_archive(sim, archive):
    sim.upload(date=START.isoformat())
    sim.build("FULLYBUILT")
    noble = sim.launchpad().distributions["ubuntu"].getSeries(name_or_version="24.04")

    def found(**arguments):
        return [upload.display_arches for upload in noble.getPackageUploads(**arguments)]

    assert found() == []
    assert found(archive=archive, name="hel") == ["amd64", "source"]
    assert found(archive=archive, name="ello") == []
    assert found(archive=archive, status="Done") == ["source"]
    assert found(archive=archive, created_since_date=START) == ["amd64"]


def test_a_page_with_a_successor_has_no_total(sim, archive):
    upload = {"archive": NIGHTLY, "version": "1", "series": "noble", "architectures": ["amd64"]}
    sim.control("upload", [{**upload, "package": f"p{number:02}"} for number in range(80)])
    first = sim.request(SOURCES).json
    assert (set(first), len(first["entries"])) == ({"start", "entries", "total_size_link", "next_collection_link"}, 75)
    assert sim.request(first["total_size_link"]).json == 80
    last = sim.request(first["next_collection_link"]).json
    assert set(last) == {"start", "entries", "total_size", "prev_collection_link"}
    assert names(archive.getPublishedSources()) == [f"p{number:02} 1" for number in range(80)]

    sim.upload(package="earlier")
    assert sim.request(first["next_collection_link"]).json["entries"][0] == first["entries"][-1]


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("source_name=g%2B%2B&version=%221.10%22", 1),
        ("source_name=g%2B%2B&version=1.10", 0),
        ("source_name=g++", 0),
        ("ws.size=300", 1),
        ("ws.start=1", 0),
    ],
)
def test_hand_built_queries_are_read_as_json(sim, query, count):
    sim.upload("1.10", package="g++")
    assert len(sim.request(f"{SOURCES}&{query}").json["entries"]) == count


@pytest.mark.parametrize(
    "query",
    [
        "ws.size=301",
        "status=PUBLISHED",
        "exact_match=yes",
        "created_since_date=2026-01-01T00:00:00%2B01:00",
        "created_since_date=2026-01-01T00:00:00+00:00",
        "distro_series=/ubuntu/nobel",
    ],
)
def test_a_bad_argument_is_a_400(sim, archive, query):
    assert sim.request(f"{SOURCES}&{query}").status == 400


def test_an_archive_is_found_by_reference_and_by_its_old_path(sim, archive):
    launchpad = sim.launchpad()
    assert launchpad.archives.getByReference(reference="ppa:acme/ubuntu/nightly") == archive
    assert launchpad.archives.getByReference(reference="~acme/ubuntu/missing") is None
    assert launchpad.people["acme"].getPPAByName(name="nightly") == archive
    moved = sim.request("/devel/~acme/+archive/nightly")
    assert (moved.status, moved.headers["Location"]) == (303, archive.self_link)
    with pytest.raises(NotFound):
        launchpad.load("/~acme/+archive/ubuntu/missing")


def test_series_have_a_status_and_architectures(sim):
    sim.control("series", series="focal", status="Obsolete")
    series = {entry.name: entry for entry in sim.launchpad().load("/ubuntu").series}
    supported = [name for name, entry in series.items() if entry.supported]
    assert supported == ["resolute", "questing", "noble", "jammy", "bionic", "xenial", "trusty"]
    assert [sim.request(f"/devel/ubuntu/{name}/amd64v3").status for name in ("noble", "questing")] == [404, 200]
    assert series["stonking"].active
    assert series["noble"].nominatedarchindep.architecture_tag == "amd64"
    tags = {name: {entry.architecture_tag for entry in series[name].architectures} for name in ("noble", "resolute")}
    assert tags["resolute"] - tags["noble"] == {"amd64v3"}


def test_dates_come_from_the_clock(sim):
    sim.upload()
    sim.now += timedelta(microseconds=5)
    sim.upload("2.0")
    answer = sim.request(SOURCES)
    dates = [entry["date_created"] for entry in answer.json["entries"]]
    assert dates == ["2026-06-01T12:02:00.000005+00:00", "2026-06-01T12:01:00+00:00"]
    assert answer.headers["Date"] == "Mon, 01 Jun 2026 12:02:00 GMT"


def test_a_large_page_can_be_made_to_time_out(sim):
    for version in "123":
        sim.upload(version)
    sim.control("faults", archive=NIGHTLY, timeout_above_rows=2)
    timeout = sim.request(f"{SOURCES}&ws.size=3")
    assert (timeout.status, timeout.headers["Retry-After"]) == (503, "900")
    assert {sim.request(f"{SOURCES}&{page}").status for page in ("ws.size=2", "ws.size=300&ws.start=1")} == {200}


def test_a_person_lists_their_archives(sim):
    for name in ("acme/stable", "other/ppa", "acme/nightly"):
        sim.control("archive", archive=f"ppa:{name}")
    assert [archive.name for archive in sim.launchpad(None).load("/~acme").ppas] == ["nightly", "stable"]


def test_a_page_past_the_end_reports_its_start_as_the_total(sim):
    sim.upload()
    assert sim.request(f"{SOURCES}&ws.start=50").json["total_size"] == 50


def test_capitals_in_an_owner_lead_to_the_web_site(sim):
    moved = sim.request("/devel/~ACME/+archive/ubuntu/nightly")
    assert (moved.status, moved.headers["Location"]) == (301, f"{sim.url}/~acme/+archive/ubuntu/nightly")
