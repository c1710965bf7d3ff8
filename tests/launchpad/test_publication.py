"""Published means that apt can see it."""

from unittest import mock

import pytest

from launchpad.world import HELLO, JAMMY, NIGHTLY, STABLE
from ppaflow.api.release import ReleaseKey
from ppaflow.apt.errors import Unreadable
from ppaflow.launchpad import apt
from ppaflow.rules import progress
from ppaflow.rules.pipeline import Selector


async def test_a_release_is_published_only_once_the_index_lists_it(lp):
    assert await lp.see() is None
    await lp.upload(architectures=["amd64", "arm64"])
    await lp.build()
    assert await lp.reason() == "Building"
    await lp.build(architecture="arm64")
    assert await lp.reason() == "AwaitingPublisher"
    await lp.publish(until="Pending")
    assert await lp.reason() == "AwaitingPublisher"
    await lp.publish(indexes=False)
    marked = lp.now
    assert await lp.reason() == "AwaitingIndex"
    await lp.publish()
    assert (await lp.verdict())[:2] == (marked, "Installable")


async def test_a_published_source_is_not_enough_while_its_binaries_have_no_rows(lp):
    await lp.upload()
    await lp.publish()
    await lp.build()
    assert await lp.reason() == "AwaitingPublisher"


async def test_the_previous_version_in_the_index_proves_nothing(lp):
    await lp.release(HELLO._replace(version="0.9"))
    await lp.upload()
    await lp.build()
    await lp.publish(indexes=False)
    assert await lp.reason() == "AwaitingIndex"


async def test_no_builds_or_only_cancelled_ones_are_not_built(lp):
    other = HELLO._replace(package="other")
    await lp.upload(other)
    await lp.upload(archive=STABLE)
    await lp.control("archive", processors=["s390x"])
    await lp.copy(origin=STABLE, include_binaries=False)
    await lp.build(other, status="CANCELLED")
    await lp.publish()
    assert (await lp.reason(), await lp.reason(other)) == ("NoBuilds", "BuildFailed")


@pytest.mark.parametrize(
    "key",
    [
        ReleaseKey("libsigc++-2.0", "1:15~++20220628042203+b941857b40ed-1~exp1~20220628042250.263", "noble"),
        ReleaseKey("0ad", "1.10", "jammy"),
        ReleaseKey("p" * 75, "1.0A", "noble"),
    ],
    ids=["pluses and an epoch", "numbers", "a long name"],
)
async def test_names_and_versions_reach_launchpad_unchanged(lp, key):
    await lp.release(key)
    assert await lp.reason(key) == "Installable"
    rows = await lp.reader().sources(source_name=key.package, version=key.version, exact_match=True).all()
    assert [row.key for row in rows] == [key]


async def test_binaries_have_their_own_names_and_versions_and_ddebs_are_not_looked_for(lp):
    await lp.release(binaries=["acme", {"name": "libacme", "version": "2:5"}, {"name": "acme-dbgsym", "debug": True}])
    assert await lp.reason() == "Installable"
    assert [(each.name, each.version) for each in (await lp.see()).binaries] == [("acme", "1.0"), ("libacme", "2:5")]


@pytest.mark.parametrize(
    ("archive", "series"), [(STABLE, "noble"), (STABLE, "jammy"), (NIGHTLY, "jammy")], ids=["ppa", "both", "series"]
)
async def test_a_copy_with_binaries_is_published_only_once_they_are_listed(lp, archive, series):
    await lp.release(binaries=["hello", {"name": "hello-data", "architecture": "all"}])
    await lp.copy(to=archive, to_series=series)
    key = HELLO._replace(series=series)
    assert await lp.reason(key, archive=archive) == "AwaitingPublisher"
    await lp.publish(archive, indexes=False)
    assert await lp.reason(key, archive=archive) == "AwaitingIndex"
    await lp.publish(archive)
    assert await lp.reason(key, archive=archive) == "Installable"
    assert [(each.architecture, each.copied) for each in (await lp.see(key, archive)).builds] == [("amd64", True)]


async def test_a_first_look_at_a_copy_reads_its_binaries_once(lp):
    await lp.release()
    await lp.copy(to_series="jammy")
    await lp.publish()
    await lp.stats()
    assert await lp.reason(JAMMY) == "Installable"
    assert (await lp.stats())["operations"] == {"getPublishedSources": 1, "getBuilds": 1, "getPublishedBinaries": 1}


async def test_a_version_that_is_deleted_and_copied_back_is_published_anew(lp):
    await lp.release()
    await lp.copy(to=STABLE)
    await lp.publish(STABLE)
    assert await lp.reason() == "Installable"
    await lp.control("delete", HELLO)
    assert await lp.reason() == "Deleted"
    await lp.publish()
    await lp.copy(origin=STABLE)
    assert await lp.reason() == "AwaitingPublisher"
    await lp.publish()
    assert await lp.reason() == "Installable"


@pytest.mark.parametrize(
    ("binaries", "without_amd64"),
    [
        pytest.param(["hello"], "Installable", id="does not wait for an excluded build"),
        pytest.param(["hello", {"name": "data", "architecture": "all"}], "Building", id="unless it makes all packages"),
    ],
)
async def test_a_match_that_excludes_amd64(lp, binaries, without_amd64):
    await lp.upload(architectures=["amd64", "arm64"], binaries=binaries)
    await lp.build(architecture="arm64")
    await lp.publish()
    assert await lp.reason(architectures=("arm64",)) == without_amd64
    await lp.build()
    await lp.publish()
    assert await lp.reason(architectures=("arm64",)) == "Installable"


async def test_an_arm64_row_of_an_all_package_does_not_prove_an_arm64_build(lp):
    await lp.release(architectures=["amd64", "arm64"], binaries=["hello", {"name": "data", "architecture": "all"}])
    assert (await lp.reason(), await lp.reason(architectures=("amd64",))) == ("Building", "Installable")


async def test_a_source_of_only_all_packages_serves_any_architecture(lp):
    await lp.release(architectures=["all"])
    assert await lp.reason(architectures=("arm64",)) == "Installable"


@pytest.mark.parametrize(
    ("fault", "words"), [("truncated", "truncated"), ("garbage", "not a Release file"), ("error", "answered 503")]
)
async def test_a_broken_index_is_neither_success_nor_absence(lp, fault, words):
    await lp.release()
    await lp.control("archive", index_fault=fault)
    verdict = await lp.verdict()
    assert (verdict.holds, verdict.reason) == (False, "IndexUnreadable")
    assert words in verdict.message
    await lp.control("archive", index_fault=None)
    assert await lp.reason() == "Installable"


async def test_an_unchanged_index_costs_one_conditional_request_and_a_settled_release_none(lp):
    await lp.release(HELLO._replace(version="0.9"))
    await lp.upload()
    await lp.build()
    await lp.publish(indexes=False)
    await lp.see()
    await lp.stats()
    await lp.see()
    stats = await lp.stats()
    assert (stats["apt_requests"], stats["apt_not_modified"], stats["api_requests"]) == (1, 1, 2)
    await lp.publish()
    await lp.see()
    await lp.stats()
    assert await lp.reason() == "Installable"
    stats = await lp.stats()
    assert (stats["apt_requests"], stats["api_requests"]) == (0, 1)


@pytest.mark.parametrize(("setting", "reason"), [("publish", "PublishingDisabled"), ("signing_key", "NoSigningKey")])
async def test_the_reason_names_what_stops_the_publisher(lp, setting, reason):
    await lp.control("archive", **{setting: False})
    await lp.release()
    assert await lp.reason() == reason
    await lp.control("archive", **{setting: True})
    assert await lp.reason() == "AwaitingPublisher"


ALL = ["hello", {"name": "data", "architecture": "all"}]


@pytest.mark.parametrize(
    ("architectures", "builder", "wanted"),
    [
        (["amd64", "arm64"], "arm64", "amd64"),
        (["amd64", "arm64", "s390x"], "s390x", "arm64"),
        (["arm64", "armhf"], "armhf", "arm64"),
        (["arm64", "armhf"], "arm64", "armhf"),
        (["arm64", "riscv64", "s390x"], "riscv64", "arm64"),
    ],
)
async def test_published_waits_for_the_all_packages_whoever_builds_them(lp, architectures, builder, wanted):
    await lp.upload(architectures=architectures, binaries=ALL, all_built_on=builder)
    for architecture in (wanted, *({*architectures} - {wanted, builder})):
        await lp.build(architecture=architecture)
        await lp.publish()
        assert await lp.reason(architectures=(wanted,)) == "Building"
    lp.known.clear()
    assert await lp.reason(architectures=(wanted,)) == "Building"
    await lp.build(architecture=builder)
    await lp.publish()
    assert await lp.reason(architectures=(wanted,)) == "Installable"


async def test_amd64_alone_waits_for_no_other_build_where_there_are_no_all_packages(lp):
    await lp.release(architectures=["amd64", "arm64"])
    assert await lp.reason(architectures=("amd64",)) == "Installable"
    await lp.stats()
    await lp.verdict(architectures=("amd64",))
    assert "sourceFileUrls" not in (await lp.stats())["operations"]


async def test_all_packages_must_be_in_the_index_of_the_architecture_that_they_serve(lp):
    await lp.release(architectures=["all"])
    listed = lp.client.apt.listed

    async def without_arm64(suite, architecture):
        return frozenset() if architecture == "arm64" else await listed(suite, architecture)

    with mock.patch.object(lp.client.apt, "listed", without_arm64):
        assert await lp.reason(architectures=("arm64",)) == "AwaitingIndex"


async def test_a_release_whose_binaries_were_taken_over_has_ended(lp):
    await lp.upload()
    await lp.build()
    await lp.release(ReleaseKey("hello-ng", "2.0", "noble"), binaries=["hello"])
    verdict, release = await lp.verdict(), await lp.see()
    assert (verdict.reason, verdict.gone, release.source.status) == ("BinariesSuperseded", True, "Published")
    assert progress.phase(release, Selector(trigger="Published")) == "Removed"
    assert progress.poll_interval(release, [release], lp.now) is None


async def test_a_deletion_keeps_the_date_at_which_the_source_was_superseded(lp):
    await lp.release()
    await lp.upload(HELLO._replace(version="2.0"))
    await lp.publish()
    superseded = (await lp.see()).source.removed_at
    await lp.control("delete", HELLO)
    assert (await lp.see()).source.removed_at == superseded


async def test_a_missing_packages_file_is_named_and_not_taken_for_a_late_publisher(lp):
    await lp.release()
    with mock.patch.object(apt.AptIndexes, "listed", side_effect=Unreadable("Gone.", 404)):
        assert await lp.reason() == "IndexUnreadable"


async def test_an_unknown_status_is_named_and_nothing_is_concluded(lp):
    await lp.upload()
    await lp.control("build", HELLO, architecture="amd64", raw_state="Pondering")
    assert (await lp.verdict())[:3] == (None, "UnknownStatus", "amd64: Pondering.")
    await lp.control("source", HELLO, raw_status="Frozen")
    verdict = await lp.verdict()
    assert (verdict.holds, verdict.gone, verdict.reason) == (False, False, "UnknownStatus")
    assert "Frozen" in verdict.message


async def test_each_failed_attempt_is_remembered_after_the_build_succeeds(lp):
    await lp.upload()
    for _ in range(2):
        await lp.build(status="FAILEDTOBUILD", log=None)
        await lp.see()
        assert (await lp.see()).builds[0].log_url is None
    await lp.build()
    (build,) = (await lp.see()).builds
    assert (build.state, len(build.failures)) == ("Successfully built", 2)


async def test_a_dependency_wait_names_the_dependency(lp):
    await lp.upload()
    await lp.build(status="MANUALDEPWAIT", dependencies="libfoo-dev (>= 2)")
    assert (await lp.verdict()).message == "amd64: Dependency wait on libfoo-dev (>= 2)."
