"""Listings, the reasons that an archive cannot be read, and what a survey costs."""

from datetime import timedelta, timezone

import pytest

from launchpad.world import HELLO, NIGHTLY, STABLE, token
from ppaflow.api.release import ReleaseKey
from ppaflow.base.errors import Stall
from ppaflow.launchpad.publication import observe
from ppaflow.launchpad.rows import BuildRow, link_id
from ppaflow.launchpad.session import ANONYMOUS, Token
from ppaflow.launchpad.survey import Survey
from ppaflow.rules.schemes import Scheme


def many(count, version="1.0"):
    return [ReleaseKey(f"package{number}", version, "noble") for number in range(count)]


async def test_a_listing_reads_every_page_or_only_as_far_as_asked(lp):
    await lp.each("upload", many(320), architectures=["amd64"])
    listing = lp.reader().sources(10, order_by_date_ascending=True)
    assert len(await listing.until(lambda row: True)) == 10
    assert [row.key for row in await listing.all()] == many(320)
    assert listing.pages == 3
    assert await lp.reader().count_sources(status="Pending") == (320, lp.now)


async def test_a_date_in_another_zone_is_sent_in_utc(lp):
    await lp.upload()
    since = lp.now.astimezone(timezone(timedelta(hours=2)))
    assert len(await lp.reader().sources(created_since_date=since).all()) == 1


async def test_counters_and_series(lp):
    await lp.upload(architectures=["amd64", "arm64", "s390x"])
    await lp.build()
    await lp.build(architecture="arm64", status="MANUALDEPWAIT")
    assert await lp.reader().counters() == (3, 1, 1, 1, 0)
    series = await lp.client.series()
    assert (series.resolve("24.04"), series.is_open("noble"), series.is_open("mantic")) == ("noble", True, False)
    assert "stonking" not in series.supported()
    assert await lp.client.series() is series


async def test_a_build_without_a_series_link_gives_it_in_its_title(lp):
    await lp.upload()
    entry = await lp.reader().load(lp.reader().build_path((await lp.see()).builds[0].id))
    del entry["distro_series_link"]
    assert BuildRow.parse(entry).key == HELLO


@pytest.mark.parametrize(
    ("settings", "role", "reason"),
    [
        (None, None, "ArchiveNotFound"),
        ({"status": "Deleting"}, "owner", "ArchiveDeleted"),
        ({"status": "Deleted"}, "owner", "ArchiveDeleted"),
        ({"status": "Deleted"}, None, "ArchiveDeleted"),
        ({"private": True, "private_owner": True}, None, "ArchiveNotFound"),
        ({"enabled": False}, None, "ArchiveDisabled"),
        ({"private": True}, None, "ArchiveRedacted"),
        ({"private": True}, "outsider", "ArchiveRedacted"),
        ({}, "expired", "CredentialsRejected"),
        ({}, "unknown", "CredentialsRejected"),
    ],
)
async def test_an_unreadable_archive_names_the_cause_and_never_the_token(lp, settings, role, reason):
    if settings is not None:
        await lp.control("archive", archive=STABLE, **settings)
    await lp.post("token", {"token": "t0ps3cret", "role": role or "owner"})
    asker = token("t0ps3cret") if role else ANONYMOUS
    with pytest.raises(Stall) as raised:
        await lp.reader(STABLE, asker).info()
    assert raised.value.reason == reason
    assert "t0ps3cret" not in f"{raised.value!r} {raised.value.__cause__!r} {asker!r}"


@pytest.mark.parametrize("text", ["", "t0ps3cret", "[1]\naccess_token = t0ps3cret", "[2]\nt0ps3cret"])
def test_other_text_is_not_taken_for_credentials(text):
    with pytest.raises(Stall) as raised:
        Token.parse(text)
    assert raised.value.reason == "CredentialsInvalid"
    assert "t0ps3cret" not in str(raised.value)


def test_credentials_may_be_indented_or_saved_on_windows():
    text = (
        "\ufeff[1]\r\n  consumer_key = tests\r\n  consumer_secret =\r\n  access_token = a\r\n  access_secret = hush\r\n"
    )
    assert Token.parse(text) == token("a")


async def test_one_release_costs_the_same_in_a_large_ppa(lp):
    await lp.upload()
    await lp.each("upload", many(400), architectures=["amd64"])
    await lp.stats()
    assert len((await lp.see()).builds) == 1
    assert (await lp.stats())["operations"] == {"getPublishedSources": 1, "getBuildRecords": 1}


async def test_two_hundred_builds_cost_three_requests(lp):
    keys, architectures = many(50), ["amd64", "arm64", "armhf", "s390x"]
    await lp.each("upload", keys, architectures=architectures)
    for architecture in architectures:
        await lp.each("build", keys, architecture=architecture, status="FULLYBUILT")
    await lp.publish()
    await lp.stats()
    found = await observe(lp.reader(), keys, {})
    assert [sum(bool(build.installable) for build in found[key].builds) for key in keys] == [4] * 50
    stats = await lp.stats()
    assert (stats["api_requests"], stats["apt_requests"]) == (3, 5)


async def test_old_releases_among_many_new_ones_are_found_and_missing_ones_are_not(lp):
    old = [HELLO._replace(package=name) for name in ("aa", "bb")]
    await lp.each("upload", old, architectures=["amd64"])
    await lp.each("upload", many(1000), architectures=["amd64"])
    found = await observe(lp.reader(), [*old, HELLO], {})
    assert {key: len(release.builds) for key, release in found.items()} == dict.fromkeys(old, 1)


async def test_a_name_that_contains_another_is_another_package(lp):
    await lp.upload()
    await lp.release(HELLO._replace(package="hello-world"))
    assert [build.state for build in (await lp.see()).builds] == ["Needs building"]


@pytest.mark.parametrize("count", [1, 5])
async def test_deliveries_resolve_only_to_this_archives_uploads_and_builds(lp, count):
    keys = many(count)
    ours = await lp.each("upload", keys, architectures=["amd64"])
    ours += await lp.each("build", keys, architecture="amd64", status="FULLYBUILT")
    await lp.control("archive", archive="ppa:acme/secret", private=True)
    others = await lp.upload(archive=STABLE) + await lp.build(archive=STABLE) + await lp.control("reject")
    payloads = [event["payload"] for event in ours + others + await lp.upload(archive="ppa:acme/secret")]
    survey = Survey(lp.reader(NIGHTLY), [key.package for key in keys])
    uploads = await survey.uploads([each["package_upload"] for each in payloads if "package_upload" in each])
    builds = await survey.builds_by_id({link_id(each["build"]): None for each in payloads if "build" in each})
    assert {(row.key, row.architecture) for row in uploads.values()} == {(k, a) for k in keys for a in (None, "amd64")}
    assert sorted(row.key for row in builds.values()) == keys


async def test_history_reaches_the_previous_base_version_in_every_series(lp):
    keys = [ReleaseKey("hello", f"1.{minor}~{series}1", series) for minor in range(60) for series in ("noble", "jammy")]
    await lp.each("upload", keys, architectures=["amd64"])
    survey = Survey(lp.reader(), ["hello"])
    await lp.stats()
    await survey.read_history([keys[-1]], Scheme(await lp.client.series()))
    assert set(keys[-4:]) <= survey.publications["hello"].keys()
    assert (await lp.stats())["operations"]["getPublishedSources"] == 1
