import gzip
import hashlib
import lzma
from datetime import UTC, datetime

import pytest
from debian.deb822 import Dsc, Packages, Release

from harness.apt import Apt, needs_apt
from simulator.harness import NIGHTLY

NOBLE = "/ppa/acme/nightly/ubuntu/dists/noble"
PACKAGES = f"{NOBLE}/main/binary-amd64/Packages"


@needs_apt
def test_apt_sees_a_version_once_the_indexes_are_written(sim, tmp_path):
    sim.now = datetime(2024, 6, 1, tzinfo=UTC)  # apt refuses a Release from the future
    sim.release()
    apt = Apt(tmp_path, f"{sim.url}/ppa/acme/nightly/ubuntu")
    sim.upload("1:2.0~rc1")
    sim.build("FULLYBUILT", "1:2.0~rc1")
    sim.publish(indexes=False)
    assert "Candidate: 1.0\n" in apt.policy("hello")
    sim.publish()
    assert "Candidate: 1:2.0~rc1\n" in apt.policy("hello")


def test_debug_packages_read_published_but_are_not_listed(sim, archive):
    sim.release(binaries=[{"name": "hi", "version": "7"}, {"name": "hi-dbgsym", "debug": True}])
    assert [row.status for row in archive.getPublishedBinaries()] == ["Published"] * 2
    plain = sim.request(PACKAGES).body
    [package] = Packages.iter_paragraphs(plain, use_apt_pkg=False)
    assert (package["Package"], package["Version"], package["Source"]) == ("hi", "7", "hello (1.0)")
    assert gzip.decompress(sim.request(f"{PACKAGES}.gz").body) == plain
    assert lzma.decompress(sim.request(f"{PACKAGES}.xz").body) == plain


def test_an_old_index_stays_available_by_hash(sim):
    sim.release()
    listed = {entry["name"]: entry["sha256"] for entry in Release(sim.request(f"{NOBLE}/InRelease").body)["SHA256"]}
    digest = listed["main/binary-amd64/Packages.gz"]
    sim.release("2.0")
    assert hashlib.sha256(sim.request(f"{NOBLE}/main/binary-amd64/by-hash/SHA256/{digest}").body).hexdigest() == digest
    assert hashlib.sha256(sim.request(f"{PACKAGES}.gz").body).hexdigest() != digest


@pytest.mark.parametrize(
    ("validator", "condition"), [("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")]
)
def test_an_unchanged_index_is_a_304(sim, validator, condition):
    sim.release()
    written = sim.now.isoformat()
    headers = {condition: sim.request(f"{NOBLE}/InRelease").headers[validator]}
    sim.publish()
    assert sim.request(f"{NOBLE}/InRelease", headers=headers).status == 304
    sim.on_source("delete")
    sim.publish(date=written)
    assert sim.request(f"{NOBLE}/InRelease", headers=headers).status == 200
    assert (sim.stats()["apt_requests"], sim.stats()["apt_not_modified"]) == (3, 1)


@pytest.mark.parametrize(("fault", "status"), [("truncated", 200), ("garbage", 200), ("error", 503)])
def test_an_index_can_be_broken_and_mended(sim, fault, status):
    sim.release()
    whole = sim.request(PACKAGES).body
    sim.control("archive", archive=NIGHTLY, index_fault=fault)
    broken = sim.request(PACKAGES)
    assert (broken.status, broken.body == whole) == (status, False)
    sim.control("archive", archive=NIGHTLY, index_fault=None)
    assert sim.request(PACKAGES).body == whole


@pytest.mark.parametrize(
    ("upload", "expected"),
    [
        ({}, "any"),
        ({"architectures": ["all"]}, "all"),
        ({"binaries": ["hello", {"name": "doc", "architecture": "all"}]}, "any all"),
    ],
)
def test_the_dsc_names_the_architectures(sim, archive, upload, expected):
    sim.upload("1:1.0+git~1", package="g++", files={"g++.tar.xz": {"sha256": "a" * 64, "size": 9}}, **upload)
    tarball, dsc = archive.getPublishedSources()[0].sourceFileUrls(include_meta=True)
    content = sim.download(dsc["url"]).body
    assert (Dsc(content)["Architecture"], hashlib.sha256(content).hexdigest()) == (expected, dsc["sha256"])
    assert (tarball["sha256"], tarball["size"]) == ("a" * 64, 9)


def test_a_build_log_is_gzipped_and_optional(sim):
    sim.upload()
    [event] = sim.build("FAILEDTOBUILD", log="no such header")
    assert gzip.decompress(sim.download(event["payload"]["buildlog"]).body) == b"no such header"
    assert sim.build("FAILEDTOBUILD", log=None)[0]["payload"]["buildlog"] is None


def test_files_are_served_until_the_archive_is_private(sim, archive):
    sim.release()
    [source], [build] = archive.getPublishedSources(), archive.getBuildRecords()
    urls = [*source.sourceFileUrls(), *source.binaryFileUrls(), source.changesFileUrl()]
    urls += [build.build_log_url, build.changesfile_url, build.buildinfo_url]
    assert {sim.download(url).status for url in urls} == {200}
    sim.control("archive", archive=NIGHTLY, private=True)
    assert sim.request(PACKAGES).status == 404
    for url in urls:
        redirect, page = sim.request(url), sim.download(url)
        assert (redirect.status, redirect.headers["Location"]) == (303, f"{url}/+login")
        assert (page.status, page.headers.get_content_type()) == (200, "text/html")


def test_the_pool_has_what_is_published(sim):
    pool = "/ppa/acme/nightly/ubuntu/pool/main/libh/libhello"
    sim.upload(package="libhello", architectures=["arm64"], all_built_on="arm64")
    assert sim.request(f"{pool}/libhello_1.0.dsc").status == 404
    sim.build("FULLYBUILT", package="libhello", architecture="arm64")
    sim.publish()
    assert Dsc(sim.request(f"{pool}/libhello_1.0.dsc").body)["Build-Indep-Architecture"] == "arm64"
    package = Packages(sim.request(PACKAGES.replace("amd64", "arm64")).body)
    content = sim.request(f"/ppa/acme/nightly/ubuntu/{package['Filename']}").body
    assert hashlib.sha256(content).hexdigest() == package["SHA256"]


def test_a_logs_name_keeps_its_plus_and_tells_of_a_cancellation(sim):
    sim.upload("1:1+a")
    sim.build("BUILDING", "1:1+a")
    [event] = sim.build("CANCELLED", "1:1+a")
    assert event["payload"]["buildlog"].endswith(".hello_1%3A1+a_CANCELLING.txt.gz")
    assert sim.download(event["payload"]["buildlog"]).status == 200
