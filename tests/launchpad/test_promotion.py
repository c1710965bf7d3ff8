"""Copies that are made once, and failures that Launchpad does not report."""

import pytest

from launchpad.world import HELLO, NIGHTLY, STABLE, token
from ppaflow.errors import Stall
from ppaflow.launchpad.archive import Archive
from ppaflow.launchpad.promotion import ASK_AGAIN_AFTER, Promotion, is_finished, plan_copies
from ppaflow.launchpad.session import Unavailable


class Promoter:
    """What the operator does with a Promotion."""

    def __init__(self, lp, members=(HELLO,), to=STABLE, series=()):
        self.lp, self.to, self.members, self.series, self.copies = lp, to, members, series, None
        self.promotion = Promotion(lp.reader(token=token()), lp.reader(to, token()))

    async def save(self, copies):
        self.copies = copies

    async def step(self):
        if self.copies is None:
            archives = Archive.parse(NIGHTLY), Archive.parse(self.to)
            self.copies = plan_copies(self.members, *archives, self.series, await self.lp.client.series())
        self.copies = await self.promotion.advance(self.copies, self.save)
        return {copy.to_series: copy.state for copy in self.copies}

    async def finish(self):
        for _ in range(6):
            states = await self.step()
            if all(map(is_finished, self.copies)):
                break
            await self.lp.publish(self.to)
        return states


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
async def test_one_version_reaches_every_supported_series_with_no_refusal(lp, to):
    await lp.release()
    states = await Promoter(lp, to=to, series=["Supported"]).finish()
    assert states.keys() >= {"focal", "jammy", "questing", "resolute"}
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


async def test_copies_that_launchpad_dropped_while_the_first_one_built_are_requested_again(lp):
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
    assert "still building" in await promoter.promotion.likely_cause(promoter.copies[0])
    await lp.build(architecture="riscv64")
    assert await promoter.finish() == {"jammy": "Installable"}
    assert await requested(lp) == 1


async def test_a_newer_version_in_any_series_stops_the_promotion_before_its_first_copy(lp):
    await lp.release()
    await lp.release(HELLO._replace(version="2.0"), STABLE)
    with pytest.raises(Stall, match=r"already has the newer hello 2\.0 in noble"):
        await Promoter(lp, series=["jammy", "noble"]).step()
    assert await requested(lp) == 0


@pytest.mark.parametrize("cause", ["newer", "had this version before", "private", "closed"])
async def test_a_copy_that_launchpad_drops_has_a_likely_cause(lp, cause):
    await lp.control("archive", private=cause == "private")
    await lp.release()
    if cause == "had this version before":
        await lp.release(archive=STABLE)
        await lp.control("delete", HELLO, archive=STABLE)
    promoter = Promoter(lp)
    await promoter.step()
    if cause == "newer":
        await lp.upload(HELLO._replace(version="2.0"), archive=STABLE)
    if cause == "closed":
        await lp.post("series", {"series": "noble", "status": "Obsolete"})
    assert await promoter.finish() == {"noble": "Accepted"}
    assert cause in await promoter.promotion.likely_cause(promoter.copies[0])
    assert await requested(lp) == 1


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
    await lp.upload(keys[0]._replace(series="jammy"), archive=STABLE)
    await lp.upload(keys[1]._replace(version="2.0", series="jammy"), archive=STABLE)
    filler = [HELLO._replace(package=f"other{number}") for number in range(history)]
    await lp.post("upload", [{"archive": STABLE, **key._asdict(), "architectures": []} for key in [HELLO, *filler]])
    promoter = Promoter(lp, keys)
    await promoter.step()
    assert [copy.state for copy in promoter.copies] == ["Planned", "Accepted", "Accepted", "Accepted"]
    await lp.upload(keys[3]._replace(version="2.0"), archive=STABLE)
    with pytest.raises(Stall, match=r"already has the newer package3 2\.0"):
        await Promoter(lp, keys).step()


async def test_many_packages_are_checked_in_two_requests_and_a_rehearsal_copies_nothing(lp):
    keys = [HELLO._replace(package=f"package{number}") for number in range(40)]
    await lp.each("upload", keys, architectures=["amd64"])
    await lp.each("build", keys, architecture="amd64", status="FULLYBUILT")
    await lp.publish()
    archive = Archive.parse(NIGHTLY)
    copies = plan_copies(keys, archive, archive, ["jammy"], await lp.client.series())
    await lp.stats()
    assert await Promoter(lp, to=NIGHTLY).promotion.rehearse(copies) == copies
    assert (await lp.stats())["operations"] == {"getPublishedSources": 1, "getBuildSummariesForSourceIds": 1}


async def test_an_unknown_destination_is_named(lp):
    with pytest.raises(Stall, match="Launchpad has no ppa:acme/typo"):
        await Promoter(lp, to="ppa:acme/typo").step()
