"""Copies that are made once, and failures that Launchpad does not report."""

from datetime import timedelta

import pytest

from launchpad.world import HELLO, NIGHTLY, STABLE, token
from ppaflow.api.copy import Copy
from ppaflow.base.errors import Stall
from ppaflow.launchpad.promotion.checks import Refused
from ppaflow.launchpad.promotion.copier import Copier
from ppaflow.launchpad.promotion.plan import plan_copies
from ppaflow.launchpad.promotion.report import account, slowest
from ppaflow.launchpad.promotion.review import ASK_AGAIN_AFTER
from ppaflow.launchpad.session import Unavailable
from ppaflow.model.archive import Archive

FINE = HELLO._replace(package="fine")


class Promoter:
    """What the operator does with a Copier."""

    def __init__(self, lp, members=(HELLO,), to=STABLE, series=()):
        self.lp, self.to, self.members, self.series, self.copies = lp, to, members, series, None
        self.copier = Copier(lp.reader(token=token()), lp.reader(to, token()))

    async def save(self, copies):
        self.copies = copies

    async def step(self):
        if self.copies is None:
            archives = Archive.parse(NIGHTLY), Archive.parse(self.to)
            self.copies = plan_copies(self.members, *archives, self.series, await self.lp.client.series())
        self.copies = await self.copier.send(await self.copier.review(self.copies), self.save)
        return {copy.to_series: copy.state for copy in self.copies}

    async def finish(self):
        for _ in range(8):
            states = await self.step()
            if all(copy.is_finished for copy in self.copies):
                break
            await self.lp.publish(self.to)
        return states

    async def cause(self):
        review = await self.copier.review(self.copies)
        return await review.likely_cause(slowest(review.copies))


@pytest.fixture(autouse=True)
async def _copies_wait_for_the_publisher(lp):
    await lp.control("archive", archive=STABLE)
    await lp.post("faults", {"copy_delay_ms": 60_000})


async def release_without_arm64(lp):
    """Wherever it is copied, Launchpad builds arm64 anew."""
    await lp.release(architectures=["amd64", "arm64"])
    await lp.build(architecture="arm64", status="FAILEDTOBUILD")


async def requested(lp):
    return (await lp.stats())["operations"].get("copyPackage", 0)


async def test_a_promotion_ends_when_its_version_is_installable_and_a_repeat_copies_nothing(lp):
    await lp.release()
    await lp.release(HELLO._replace(version="2.0"))
    promoter = Promoter(lp)
    assert await promoter.step() == await promoter.step() == {"noble": "Accepted"}
    await lp.publish(STABLE, indexes=False)
    assert await promoter.step() == {"noble": "Arrived"}
    assert await promoter.finish() == {"noble": "Installable"}
    assert [row.key for row in await lp.reader(STABLE).sources().all()] == [HELLO]
    again = Promoter(lp)
    assert await again.step() == {"noble": "Installable"}
    assert (again.copies[0].message, await requested(lp)) == ("It was already there.", 1)


async def test_a_closed_series_is_skipped_and_the_others_go_on(lp):
    await lp.release()
    await lp.post("series", {"series": "focal", "status": "Obsolete"})
    states = await Promoter(lp, to=NIGHTLY, series=["focal", "jammy", "noble"]).finish()
    assert states == {"focal": "Skipped", "jammy": "Installable"}


@pytest.mark.parametrize("to", [NIGHTLY, STABLE])
async def test_one_version_reaches_every_newer_supported_series_with_no_refusal(lp, to):
    await lp.release()
    states = await Promoter(lp, to=to, series=["Supported"]).finish()
    assert states.keys() - {"noble"} == {"questing", "resolute"}
    assert set(states.values()) == {"Installable"}
    stats = await lp.stats()
    assert (stats["refused_copies"], stats["operations"]["copyPackage"]) == ([], len(states))


async def test_two_series_that_each_have_builds_of_one_version_go_one_after_the_other(lp):
    await release_without_arm64(lp)
    assert await Promoter(lp, to=NIGHTLY, series=["resolute"]).finish() == {"resolute": "Installable"}
    resolute = HELLO._replace(series="resolute")
    await lp.build(resolute, "arm64")
    await lp.publish()
    promoter = Promoter(lp, [resolute, HELLO])
    assert await promoter.finish() == {"noble": "Installable", "resolute": "Planned"}
    await lp.build(HELLO, "arm64", "FAILEDTOBUILD", archive=STABLE)
    assert await promoter.finish() == {"noble": "Installable", "resolute": "Installable"}


async def test_a_copy_waits_for_the_builds_that_the_one_before_it_started(lp):
    await release_without_arm64(lp)
    promoter = Promoter(lp, series=["jammy", "focal"])
    states = await promoter.finish()
    assert sorted(states.values()) == ["Installable", "Planned"]
    first = next(series for series, state in states.items() if state == "Installable")
    await lp.build(HELLO._replace(series=first), "arm64", "FAILEDTOBUILD", archive=STABLE)
    assert await promoter.finish() == {"jammy": "Installable", "focal": "Installable"}


async def test_a_copy_waits_while_the_destination_still_builds_that_version(lp):
    await lp.release(architectures=["amd64", "riscv64"])
    promoter = Promoter(lp, to=NIGHTLY, series=["jammy"])
    assert await promoter.step() == {"jammy": "Planned"}
    assert "still building" in await promoter.cause()
    await lp.build(architecture="riscv64")
    assert await promoter.finish() == {"jammy": "Installable"}
    assert await requested(lp) == 1


async def test_a_newer_version_in_any_series_stops_the_promotion_before_its_first_copy(lp):
    await lp.release()
    await lp.release(HELLO._replace(version="2.0"), STABLE)
    with pytest.raises(Stall, match=r"already has the newer hello 2\.0 in noble"):
        await Promoter(lp, series=["jammy", "noble"]).step()
    assert await requested(lp) == 0


@pytest.mark.parametrize("cause", ["newer", "closed"])
async def test_a_copy_that_launchpad_drops_has_a_likely_cause(lp, cause):
    await lp.release()
    promoter = Promoter(lp)
    await promoter.step()
    if cause == "newer":
        await lp.upload(HELLO._replace(version="2.0"), archive=STABLE)
        with pytest.raises(Refused, match="newer"):
            await promoter.finish()
    if cause == "closed":
        await lp.post("series", {"series": "noble", "status": "Obsolete"})
        assert await promoter.finish() == {"noble": "Accepted"}
        assert "closed" in await promoter.cause()
    assert await requested(lp) == 1


@pytest.mark.parametrize(
    ("origins", "named", "expected"),
    [
        (["noble"], ["Supported"], "noble>noble noble>questing noble>resolute"),
        (["noble"], ["Supported", "focal"], "noble>focal noble>noble noble>questing noble>resolute"),
        (["questing", "jammy"], ["Supported"], "jammy>jammy jammy>noble questing>questing questing>resolute"),
        (["noble", "jammy"], ["focal", "resolute"], "jammy>focal noble>resolute"),
        (["plucky"], ["Supported"], "plucky>questing plucky>resolute"),
        (["stonking"], ["Supported"], "stonking>Skipped"),
    ],
)
async def test_a_series_gets_its_own_release_or_the_nearest_older_one(lp, origins, named, expected):
    members = [HELLO._replace(version=f"1.0~{name}", series=name) for name in origins]
    copies = plan_copies(members, Archive.parse(NIGHTLY), Archive.parse(STABLE), named, await lp.client.series())
    assert " ".join(f"{c.series}>{c.to_series if c.state == 'Planned' else c.state}" for c in copies) == expected


def tarball(content, name="hello_1.0.tar.xz"):
    return {name: {"content": content}}


async def refusal(lp, *members, **arguments):
    """Of a group whose first member could go."""
    await lp.release(FINE)
    await lp.stats()
    with pytest.raises(Refused) as caught:
        await Promoter(lp, [FINE, *(members or [HELLO])], **arguments).step()
    assert await requested(lp) == 0
    return caught.value


@pytest.mark.parametrize("where", ["noble", "jammy", "deleted", "building"])
async def test_other_files_under_that_version_stop_the_group(lp, where):
    await lp.release(files=tarball("a"))
    twin = HELLO._replace(series="jammy") if where == "jammy" else HELLO
    await (lp.upload if where == "building" else lp.release)(twin, archive=STABLE, files=tarball("b"))
    if where == "deleted":
        await lp.control("delete", HELLO, archive=STABLE)
    refused = await refusal(lp)
    assert refused.reason == "OtherFilesThere" and "hello_1.0.tar.xz" in refused.message


async def test_other_files_that_get_there_before_the_copy_are_not_taken_for_it(lp):
    await lp.release(files=tarball("a"))
    promoter = Promoter(lp)
    await promoter.step()
    await lp.release(archive=STABLE, files=tarball("b"))
    with pytest.raises(Refused, match="other files"):
        await promoter.step()


async def test_another_orig_tarball_under_an_earlier_revision_stops_the_group(lp):
    first, second = (HELLO._replace(version=f"1.0-{revision}") for revision in (1, 2))
    await lp.release(first, STABLE, files=tarball("b", "hello_1.0.orig.tar.xz"))
    await lp.release(second, files=tarball("a", "hello_1.0.orig.tar.xz"))
    assert "hello_1.0.orig.tar.xz" in (await refusal(lp, second)).message


async def test_the_same_files_signed_again_are_already_there_but_cannot_be_copied_beside(lp):
    for archive in (NIGHTLY, STABLE):
        await lp.release(archive=archive, files=tarball("a") | tarball(archive, "hello_1.0.dsc"))
    assert await Promoter(lp).step() == {"noble": "Installable"}
    assert (await refusal(lp, series=["resolute"])).reason == "OtherBinariesThere"


async def test_private_files_stop_the_group(lp):
    await lp.control("archive", private=True)
    await lp.release()
    assert (await refusal(lp)).reason == "FilesPrivate"


async def superseded(lp, days):
    await lp.release()
    await lp.release(HELLO._replace(version="2.0"))
    for time in (timedelta(days=1), timedelta(days=days - 1)):
        lp.now += time
        await lp.publish()


@pytest.mark.parametrize("days", [9, 30])
async def test_expired_files_stop_the_group(lp, days):
    await superseded(lp, days)
    assert (await refusal(lp)).reason == "FilesExpired"


async def test_files_that_left_the_disk_less_than_a_week_ago_are_copied(lp):
    await superseded(lp, 7.5)
    assert await Promoter(lp).finish() == {"noble": "Installable"}


async def test_files_that_the_destination_holds_have_not_expired(lp):
    await lp.release()
    await lp.copy(to=STABLE)
    await lp.publish(STABLE)
    await lp.release(HELLO._replace(version="2.0"))
    for _ in range(2):
        lp.now += timedelta(days=10)
        await lp.publish()
    assert await Promoter(lp, series=["resolute"]).finish() == {"resolute": "Installable"}


async def copied_without_arm64(lp):
    await lp.release(architectures=["amd64", "arm64"])
    assert await Promoter(lp).finish() == {"noble": "Installable"}
    await lp.build(architecture="arm64")
    await lp.publish()
    await lp.stats()


@pytest.mark.parametrize(("status", "requests"), [("FULLYBUILT", 0), ("FAILEDTOBUILD", 1)])
async def test_it_is_not_already_there_while_an_architecture_is_missing(lp, status, requests):
    await copied_without_arm64(lp)
    promoter = Promoter(lp)
    assert await promoter.finish() == {"noble": "Planned"}
    await lp.build(architecture="arm64", status=status, archive=STABLE)
    assert await promoter.finish() == {"noble": "Installable"}
    assert await requested(lp) == requests
    assert (await lp.verdict(archive=STABLE)).message == "The apt index lists amd64, arm64."


async def test_a_version_that_the_destination_finished_building_is_copied_onward(lp):
    await copied_without_arm64(lp)
    await lp.build(architecture="arm64", archive=STABLE)
    await lp.publish(STABLE)
    promoter = Promoter(lp, series=["jammy"])
    assert await promoter.finish() == {"jammy": "Installable"}
    assert (promoter.copies[0].via, (await lp.stats())["refused_copies"]) == ("noble", [])


async def release_for_any(lp, key=HELLO):
    await lp.upload(key, architectures=["any"])
    for build in (await lp.see(key)).builds:
        await lp.build(key, build.architecture)
    await lp.publish()


QUESTING = HELLO._replace(series="questing")


@pytest.mark.parametrize("to", [NIGHTLY, STABLE])
async def test_series_with_one_more_architecture_share_its_one_build(lp, to):
    await release_for_any(lp)
    promoter = Promoter(lp, to=to, series=["resolute", "questing", "noble"])
    states = await promoter.finish()
    assert (states["questing"], states["resolute"]) == ("Installable", "Planned")
    assert "still building hello 1.0 in questing" in await promoter.cause()
    assert account(promoter.copies).endswith("hello 1.0 in questing. Not sent: hello 1.0 in resolute.")
    await lp.build(QUESTING, "amd64v3", archive=to)
    assert set((await promoter.finish()).values()) == {"Installable"}
    stats = await lp.stats()
    assert (stats["refused_copies"], stats["operations"]["copyPackage"]) == ([], len(states))
    assert "amd64v3" in (await lp.verdict(HELLO._replace(series="resolute"), archive=to)).message


async def test_a_build_that_is_published_during_a_look_is_copied_onward(lp, monkeypatch):
    await release_for_any(lp)
    promoter = Promoter(lp, series=["questing", "resolute"])
    await promoter.finish()
    await lp.build(QUESTING, "amd64v3", archive=STABLE)
    summaries = promoter.copier.destination.build_summaries

    async def after_the_publisher(sources):
        await lp.publish(STABLE)
        return await summaries(sources)

    monkeypatch.setattr(promoter.copier.destination, "build_summaries", after_the_publisher)
    assert set((await promoter.finish()).values()) == {"Installable"}
    assert (promoter.copies[1].via, (await lp.stats())["refused_copies"]) == ("questing", [])


@pytest.mark.parametrize("is_there", [True, False])
async def test_binaries_that_another_source_takes_over_there_are_not_waited_for(lp, is_there):
    await lp.release()
    if is_there:
        await lp.copy(to=STABLE)
    await lp.release(HELLO._replace(package="hello-ng", version="2.0"), STABLE, binaries=["hello"])
    with pytest.raises(Refused, match="taken over") as refusal:
        await Promoter(lp).finish()
    assert refusal.value.reason == "BinariesSuperseded"


async def test_an_architecture_that_the_series_lacks_is_not_waited_for(lp):
    await release_for_any(lp, QUESTING)
    assert await Promoter(lp, [QUESTING], series=["noble"]).finish() == {"noble": "Installable"}


@pytest.mark.parametrize("order", [["questing", "resolute"], ["resolute", "questing"]])
async def test_copies_that_were_stored_as_sent_together_go_on(lp, order):
    await release_for_any(lp)
    await lp.copy(to=STABLE, to_series=order[0])
    await lp.build(HELLO._replace(series=order[0]), "amd64v3", archive=STABLE)
    await lp.publish(STABLE)
    promoter = Promoter(lp)
    stored = {**HELLO._asdict(), "archive": STABLE}
    sent = [stored | {"toSeries": name, "state": "Accepted", "requestedAt": "2026-06-01T12:00:00Z"} for name in order]
    promoter.copies = [Copy.model_validate(each) for each in (*sent, stored | {"toSeries": "noble"})]
    assert await promoter.finish() == dict.fromkeys([*order, "noble"], "Installable")
    assert (await lp.stats())["refused_copies"] == []


async def test_a_series_that_closes_before_its_turn_is_skipped(lp):
    await lp.release()
    promoter = Promoter(lp, series=["noble", "questing"])
    assert await promoter.step() == {"noble": "Accepted", "questing": "Planned"}
    await lp.post("series", {"series": "questing", "status": "Obsolete"})
    assert await promoter.finish() == {"noble": "Installable", "questing": "Skipped"}


async def test_a_group_waits_whole_for_a_member_that_the_destination_still_builds(lp):
    await copied_without_arm64(lp)
    await lp.release(FINE)
    promoter = Promoter(lp, [FINE, HELLO])
    await promoter.finish()
    assert await requested(lp) == 0
    await lp.build(architecture="arm64", status="FAILEDTOBUILD", archive=STABLE)
    await promoter.step()
    assert [copy.state for copy in promoter.copies] == ["Accepted", "Accepted"]


@pytest.mark.parametrize("how", ["error", "disconnect"])
async def test_a_lost_answer_is_settled_by_reading_the_destination(lp, how):
    await lp.release()
    await lp.post("faults", {"lost_answer_rate": 1, "lost_answer": how})
    promoter = Promoter(lp)
    with pytest.raises(Unavailable):
        await promoter.step()
    assert await promoter.step() == {"noble": "Requested"}
    assert await promoter.finish() == {"noble": "Installable"}
    assert await requested(lp) == 1


async def test_an_intent_that_was_never_sent_is_sent_once_a_copy_would_have_shown(lp):
    await lp.release()
    promoter = Promoter(lp)

    async def crash(copies):
        promoter.copies = copies
        raise InterruptedError

    promoter.save = crash
    with pytest.raises(InterruptedError):
        await promoter.step()
    del promoter.save
    assert await promoter.step() == {"noble": "Requested"}
    lp.now += ASK_AGAIN_AFTER
    assert await promoter.step() == {"noble": "Accepted"}
    assert await requested(lp) == 1


@pytest.mark.parametrize("history", [0, 2000], ids=["a small destination", "one too large to list"])
async def test_each_of_many_packages_is_checked_against_its_own_history_there(lp, history):
    keys = [HELLO._replace(package=f"package{number}") for number in range(4)]
    await lp.each("upload", keys, architectures=["amd64"])
    await lp.each("build", keys, architecture="amd64", status="FULLYBUILT")
    await lp.publish()
    await lp.upload(keys[1]._replace(version="2.0", series="jammy"), archive=STABLE)
    filler = [HELLO._replace(package=f"other{number}") for number in range(history)]
    await lp.post(
        "upload", [{"archive": STABLE, **key._asdict(), "architectures": ["amd64"]} for key in [HELLO, *filler]]
    )
    promoter = Promoter(lp, keys)
    await promoter.step()
    assert [copy.state for copy in promoter.copies] == ["Accepted"] * 4
    await lp.upload(keys[3]._replace(version="2.0"), archive=STABLE)
    with pytest.raises(Stall, match=r"already has the newer package3 2\.0"):
        await Promoter(lp, keys).step()


async def test_many_packages_are_checked_in_a_few_requests_and_a_review_copies_nothing(lp):
    keys = [HELLO._replace(package=f"package{number}") for number in range(40)]
    await lp.each("upload", keys, architectures=["amd64"])
    await lp.each("build", keys, architecture="amd64", status="FULLYBUILT")
    await lp.publish()
    archive = Archive.parse(NIGHTLY)
    copies = plan_copies(keys, archive, archive, ["jammy"], await lp.client.series())
    await lp.stats()
    assert len((await Promoter(lp, to=NIGHTLY).copier.review(copies)).due) == 40
    stats = await lp.stats()
    assert stats["api_requests"] <= 8 and "copyPackage" not in stats["operations"]


async def test_many_packages_of_many_ages_are_found_already_there_in_a_few_requests(lp):
    keys = [HELLO._replace(package=f"package{number}") for number in range(200)]
    for some in (keys[:190], keys[190:]):
        await lp.each("upload", some, architectures=["amd64"])
        await lp.each("build", some, architecture="amd64", status="FULLYBUILT")
        await lp.publish()
        await lp.post("copy", [{"from": NIGHTLY, "to": STABLE, **key._asdict()} for key in some])
        await lp.publish(STABLE)
        lp.now += timedelta(days=30)
    await lp.stats()
    promoter = Promoter(lp, keys)
    await promoter.step()
    assert {copy.message for copy in promoter.copies} == {"It was already there."}
    assert (await lp.stats())["api_requests"] <= 8


async def test_an_unknown_destination_is_named(lp):
    with pytest.raises(Stall, match="Launchpad has no ppa:acme/typo"):
        await Promoter(lp, to="ppa:acme/typo").step()
