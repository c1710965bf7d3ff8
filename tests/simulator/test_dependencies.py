"""Control fields, Ubuntu's mirror, declared dependencies and deletion: what a promotion and a rollback read and do."""

import hashlib
import json
import lzma
from datetime import UTC, datetime

import pytest
from debian.deb822 import Packages, Release
from lazr.restfulclient.errors import Unauthorized

from harness.apt import Apt, needs_apt
from simulator.harness import NIGHTLY, PATH, STABLE

LIBC = "Package: libc6\nVersion: 2.39\nArchitecture: amd64\n"
NEEDS_LIBC = [{"name": "hello", "control": {"Depends": "libc6 (>= 2.34)"}}]
UPDATES = "/ubuntu/dists/noble-updates"


def listed(sim, name="nightly"):
    index = sim.request(f"/ppa/acme/{name}/ubuntu/dists/noble/main/binary-amd64/Packages").body
    return list(Packages.iter_paragraphs(index, use_apt_pkg=False))


def test_control_fields_survive_a_copy(sim):
    sim.release(binaries=NEEDS_LIBC)
    sim.control("copy", **{"from": NIGHTLY}, to=STABLE, package="hello", version="1.0", series="noble")
    sim.publish(STABLE)
    assert [each["Depends"] for each in listed(sim, "stable")] == ["libc6 (>= 2.34)"]


@needs_apt
def test_apt_installs_a_package_with_what_it_depends_on(sim, tmp_path):
    sim.now = datetime(2024, 6, 1, tzinfo=UTC)  # apt refuses a Release from the future
    sim.release(binaries=[*NEEDS_LIBC, {"name": "libc6", "version": "2.39"}, "unwanted"])
    assert Apt(tmp_path, f"{sim.url}/ppa/acme/nightly/ubuntu").install("hello") == {"hello": "1.0", "libc6": "2.39"}


def test_a_private_package_is_had_through_the_api_alone(sim):
    sim.control("archive", archive=NIGHTLY, private=True)
    sim.release()
    path = f"/devel{PATH}/+files/hello_1.0_amd64.deb"
    signed = 'OAuth oauth_consumer_key="a", oauth_token="b", oauth_signature_method="PLAINTEXT", oauth_signature="&"'
    location = sim.request(path, headers={"Authorization": signed}).headers["Location"]
    assert sim.request(location).body.startswith(b"!<arch>")
    assert (sim.request(path).status, sim.request(location.partition("?")[0]).status) == (401, 404)


def test_ubuntu_is_empty_until_set_and_answers_conditional_requests(sim):
    name = "universe/binary-amd64/Packages"
    assert lzma.decompress(sim.request(f"{UPDATES}/{name}.xz").body) == b""
    known = {"If-None-Match": sim.request(f"{UPDATES}/InRelease").headers["ETag"]}
    assert sim.request(f"{UPDATES}/InRelease", headers=known).status == 304

    sim.control("ubuntu", series="noble", architecture="amd64", packages=LIBC, pocket="updates", component="universe")
    release = Release(sim.request(f"{UPDATES}/InRelease", headers=known).body)
    digests = {entry["name"]: entry["sha256"] for entry in release["SHA256"]}
    packed = sim.request(f"{UPDATES}/universe/binary-amd64/by-hash/SHA256/{digests[f'{name}.xz']}").body
    assert (lzma.decompress(packed).decode(), hashlib.sha256(packed).hexdigest()) == (LIBC, digests[f"{name}.xz"])
    assert sim.request(f"{UPDATES}/{name}").status == 404
    counts = sim.stats("?archive=ubuntu")
    assert (counts["apt_requests"], counts["apt_not_modified"], counts["index_downloads"]) == (6, 1, 2)
    assert sim.stats()["apt_requests"] == 0


@pytest.mark.parametrize(
    ("control", "fault"), [("ubuntu", {"index_fault": "error"}), ("faults", {"archive": "ubuntu", "error_rate": 1})]
)
def test_ubuntu_fails_alone(sim, control, fault):
    sim.release()
    sim.control(control, **fault)
    assert sim.request(f"{UPDATES}/InRelease").status == 503
    assert listed(sim)


def test_ubuntu_refuses_half_a_body(sim):
    answer = sim.request("/_sim/ubuntu", json.dumps({"series": "noble", "packages": LIBC}))
    assert (answer.status, b"give series, architecture and packages" in answer.body) == (400, True)


def test_a_ppa_lists_what_it_depends_on(sim, archive):
    sim.control("archive", archive=NIGHTLY, dependencies=[STABLE, "ubuntu"])
    ppa, ubuntu = archive.dependencies
    assert (ppa.dependency.name, ppa.pocket) == ("stable", "Release")
    assert ubuntu.dependency_link == f"{sim.url}/devel/ubuntu/+archive/primary"


def test_an_earlier_version_comes_back_only_after_the_later_is_deleted(sim, archive):
    def restore():
        archive.copyPackage(
            source_name="hello", version="1.0", from_archive=archive, to_pocket="Release", include_binaries=True
        )
        sim.publish()
        return [each["Version"] for each in listed(sim)]

    sim.release()
    sim.release("2.0")
    assert restore() == ["2.0"]
    sim.control("token", token="stranger", role="outsider")
    with pytest.raises(Unauthorized):
        sim.archive(token="stranger").getPublishedSources(status="Published")[0].requestDeletion()
    archive.getPublishedSources(status="Published")[0].requestDeletion(removal_comment="broken")
    assert [row.removal_comment for row in archive.getPublishedBinaries(status="Deleted")] == ["broken"]
    assert restore() == ["1.0"]
    archive.getPublishedBinaries(status="Published")[0].requestDeletion()
    sim.publish()
    assert listed(sim) == []
