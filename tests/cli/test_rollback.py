import asyncio
import shlex
from datetime import UTC, datetime, timedelta

import pytest

from cli.command import CREDENTIALS, OWNER, finished, ppaflow, read_until, started
from ppaflow.api.release import ReleaseKey
from ppaflow.base.settings import LaunchpadSettings, load_settings
from ppaflow.launchpad.client import Client
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rollback.plan import history, plan_step
from ppaflow.launchpad.rollback.restore import Rollback
from ppaflow.launchpad.session import Token
from ppaflow.model.archive import Archive


@pytest.fixture(autouse=True)
def _copies_run_at_once(simulator):
    simulator.faults(copy_delay_ms=0)


def rollback(ppa, *arguments, stdin=""):
    return ppaflow("rollback", ppa.name, *arguments, "--timeout=0", stdin=stdin, PPAFLOW_CREDENTIALS=OWNER)


def complete(ppa, *arguments):
    """Runs it to its end, with the publisher's help."""
    for _ in range(5):
        if (result := rollback(ppa, *arguments, "--yes", "-o", "json")).code != 4:
            break
        ppa.publish()
    assert result.code == 0, result
    return result


def newest(ppa, *packages):
    releases = ppaflow("wait", ppa.name, *packages, "--timeout=0", "-o", "json").json["releases"]
    return {"{package} {version} {series}".format(**each) for each in releases if each["exitCode"] == 0}


def writes(ppa):
    operations = ppa.stats()["operations"]
    return operations.get("requestDeletion", 0), operations.get("copyPackage", 0)


def release(ppa, *versions, package="hello", series="noble", **control):
    for version in versions:
        ppa.release(package, version, series, binaries=[{"name": package, "control": control}])


def test_it_shows_its_plan_asks_and_waits_for_the_earlier_version(ppa):
    release(ppa, "1.0", "2.0", "3.0")
    dry = ppaflow("rollback", ppa.name, "hello=3.0", "--dry-run")
    assert (dry.code, dry.out.splitlines()[1].split()) == (0, ["noble", "hello", "3.0", "2.0"])
    declined, unattended = rollback(ppa, "hello=3.0", stdin="n\n"), rollback(ppa, "hello=3.0")
    assert (declined.code, unattended.code, writes(ppa)) == (1, 1, (0, 0))
    assert "apt will not downgrade" in declined.out and "Give --yes" in unattended.err

    with started("rollback", ppa.name, "hello=3.0", "--interval=1s", PPAFLOW_CREDENTIALS=OWNER) as running:
        print("y", file=running.stdin, flush=True)
        read_until(running.stdout, "waiting for the apt index")
        ppa.publish()
        result = finished(running)
    assert result.code == 0 and "apt will not downgrade" in result.out
    assert (newest(ppa, "hello"), writes(ppa)) == ({"hello 2.0 noble"}, (1, 1))


def test_a_repeat_never_goes_back_further(ppa):
    release(ppa, "1.0", "2.0", "3.0")
    assert "has hello=3.0" in rollback(ppa, "hello", "--yes").refusal()
    complete(ppa, "hello=3.0")
    assert [each["state"] for each in complete(ppa, "hello=3.0").json["steps"]] == ["Published"]
    assert writes(ppa) == (1, 1)

    ppa.delete("hello", "2.0")
    assert "rolled back to 2.0 already" in rollback(ppa, "hello=3.0", "--yes").refusal(1)
    assert writes(ppa) == (1, 1)


def test_a_repeat_leaves_a_later_fix_alone_and_that_rolls_back_to_what_users_had(ppa):
    release(ppa, "1.0", "2.0")
    complete(ppa, "hello=2.0")
    release(ppa, "3.0")
    assert [each["state"] for each in complete(ppa, "hello=2.0").json["steps"]] == ["Skipped"]
    assert complete(ppa, "hello=3.0").json["steps"][0]["restore"] == "1.0"


class Crash(Exception):
    pass


async def crash(ppa, keys, after):
    """A rollback that ends after so many requests."""

    class Dying(Reader):
        left = after

        async def post(self, *arguments, **keywords):
            await super().post(*arguments, **keywords)
            self.left -= 1
            if not self.left:
                raise Crash

    async with Client.connect(load_settings(LaunchpadSettings)) as client:
        reader = Dying(client, Archive.parse(ppa.name), Token.parse(OWNER))
        steps = [await plan_step(reader, [key], await history(reader, key.package)) for key in keys]
        await (begun := Rollback(reader, steps)).look()
        with pytest.raises(Crash):
            await begun.send()


@pytest.mark.parametrize("publisher_runs", [0, 1])
@pytest.mark.parametrize("after", [1, 2, 3])
def test_it_goes_on_after_a_crash(simulator, after, publisher_runs):
    ppa = simulator.archive(f"ppa:acme/crash-{after}-{publisher_runs}")
    for version in ("1.0", "2.0", "3.0"):
        # It was never installable, which is no reason to leave the PPA with neither version.
        release(ppa, version, package="client", Depends="from-a-vendor")
        release(ppa, version, package="host")
        release(ppa, version, package="plugin", Depends=f"host (= {version})")
    names = ("client", "host", "plugin")
    asyncio.run(crash(ppa, [ReleaseKey(name, "3.0", "noble") for name in names], after))
    if publisher_runs:
        ppa.publish()
    complete(ppa, *(f"{name}=3.0" for name in names))
    assert (newest(ppa, *names), writes(ppa)) == ({f"{name} 2.0 noble" for name in names}, (3, 3))


async def test_a_copy_that_never_shows_is_requested_again(ppa):
    release(ppa, "1.0", "2.0")
    ppa.faults(copy_delay_ms=3_600_000)
    now, seen = datetime.now(UTC), []
    async with Client.connect(load_settings(LaunchpadSettings), lambda: now) as client:
        reader = Reader(client, Archive.parse(ppa.name), Token.parse(OWNER))
        step = await plan_step(reader, [ReleaseKey("hello", "2.0", "noble")], await history(reader, "hello"))
        waiting = Rollback(reader, [step])
        for minutes in (0, 4, 2):
            now += timedelta(minutes=minutes)
            await waiting.look()
            await waiting.send()
            seen.append(writes(ppa))
    assert seen == [(1, 1), (1, 1), (1, 2)]


def test_a_binary_that_another_source_took_over_stays_with_it(ppa):
    ppa.release("hello", "1.0", binaries=["hello", "hello-data"])
    release(ppa, "2.0")
    release(ppa, "2.0", package="hello-data")
    complete(ppa, "hello=2.0")
    assert (newest(ppa, "hello", "hello-data"), writes(ppa)) == ({"hello 1.0 noble", "hello-data 2.0 noble"}, (1, 1))


def test_lost_answers_do_no_harm(ppa):
    release(ppa, "1.0", "2.0", "3.0")
    ppa.faults(lost_answer_rate=1)
    complete(ppa, "hello=3.0")
    assert (newest(ppa, "hello"), writes(ppa)) == ({"hello 2.0 noble"}, (1, 1))


def test_each_series_gets_its_own_earlier_version(ppa):
    release(ppa, "0.9", series="jammy")
    release(ppa, "1.0", "2.0")
    for series in ("jammy", "questing"):
        ppa.copy(ppa.name, "hello", "2.0", to_series=series)
        ppa.publish()
    assert "no version before hello 2.0 in questing" in rollback(ppa, "hello=2.0", "--yes").refusal(1)
    assert writes(ppa) == (0, 0)
    result = complete(ppa, "hello=2.0", "--series=noble,22.04")
    assert {each["series"]: each["restore"] for each in result.json["steps"]} == {"jammy": "0.9", "noble": "1.0"}
    assert "left as it is: hello 2.0 in questing" in result.err


def test_one_version_comes_back_in_several_series(ppa):
    for version in ("1.0", "2.0"):
        release(ppa, version)
        ppa.copy(ppa.name, "hello", version, to_series="questing")
        ppa.publish()
    complete(ppa, "hello=2.0")
    assert (newest(ppa, "hello"), writes(ppa)) == ({"hello 1.0 noble", "hello 1.0 questing"}, (2, 2))


def test_it_passes_over_what_users_never_had_or_a_person_deleted(ppa):
    release(ppa, "1.0", "2.0")
    ppa.upload("hello", "2.5")
    ppa.build("hello", "2.5", status="FAILEDTOBUILD")
    release(ppa, "3.0")
    ppa.delete("hello", "2.0")
    (step,) = rollback(ppa, "hello=3.0", "--dry-run", "-o", "json").json["steps"]
    assert step["restore"] == "1.0"
    assert step["notes"] == ["2.5 never had binaries published, 2.0 was deleted."]


def test_a_version_that_is_no_longer_the_newest_goes_only_with_the_newest(ppa):
    release(ppa, "1.0", "2.0", "3.0")
    assert "add hello=3.0" in rollback(ppa, "hello=2.0", "--yes").refusal(1)
    assert "The newest is 3.0" in rollback(ppa, "hello=4.0", "--yes").refusal(3)
    complete(ppa, "hello=2.0", "hello=3.0")
    assert newest(ppa, "hello") == {"hello 1.0 noble"}


def test_binaries_that_are_published_after_the_deletion_are_deleted_too(ppa):
    release(ppa, "1.0")
    ppa.upload("hello", "2.0")
    ppa.publish()
    ppa.build("hello", "2.0")
    complete(ppa, "hello=2.0")
    assert newest(ppa, "hello") == {"hello 1.0 noble"}


@pytest.mark.parametrize("origin_has_it", [False, True])
def test_old_files_last_only_while_their_origin_has_them(ppa, simulator, origin_has_it):
    origin, then = simulator.archive(f"{ppa.name}-{origin_has_it:d}"), datetime.now(UTC) - timedelta(days=30)
    ppa, date = simulator.archive(f"{origin.name}-stable"), {"date": then.isoformat()}
    origin.upload("hello", "1.0", **date)
    origin.build("hello", "1.0", **date)
    origin.publish(**date)
    origin.copy(ppa.name, "hello", "1.0", **date)
    for each in [ppa] if origin_has_it else [ppa, origin]:
        each.publish(**date)
        each.upload("hello", "2.0", **date)
        each.build("hello", "2.0", **date)
        each.publish(**date)
    if origin_has_it:
        complete(ppa, "hello=2.0")
        assert newest(ppa, "hello") == {"hello 1.0 noble"}
    else:
        assert "the files have expired" in rollback(ppa, "hello=2.0", "--yes").refusal(1)
        assert writes(ppa) == (0, 0)


def test_it_deletes_nothing_that_others_need_and_prints_what_would_work(ppa):
    for version in ("1.0", "2.0"):
        release(ppa, version, package="host")
        release(ppa, version, package="plugin", Depends=f"host (>= {version})")
    assert rollback(ppa, "host=2.0", "--dry-run").code == 6
    held = rollback(ppa, "host=2.0", "--yes", "-o", "json")
    assert (held.code, writes(ppa)) == (6, (0, 0))
    assert "plugin 2.0" in held.json["problems"][0]
    command = shlex.split(held.json["command"])[1:]
    assert command[-1] == "plugin=2.0"
    codes = [
        ppaflow(*command, PPAFLOW_CREDENTIALS=OWNER).code,
        ppa.publish() or ppaflow(*command, PPAFLOW_CREDENTIALS=OWNER).code,
    ]
    assert (codes, newest(ppa, "host", "plugin")) == ([4, 0], {"host 1.0 noble", "plugin 1.0 noble"})


def test_the_earlier_version_is_judged_by_its_own_dependencies(ppa):
    release(ppa, "1.0", Depends="libgone")
    release(ppa, "2.0")
    held = rollback(ppa, "hello=2.0", "--yes")
    assert (held.code, writes(ppa)) == (6, (0, 0)) and "libgone" in held.out
    complete(ppa, "hello=2.0", "--assume=libg*")


def test_it_deletes_nothing_while_the_check_is_unknown(ppa):
    release(ppa, "1.0", "2.0")
    ppa.control("archive", index_fault="error")
    assert (rollback(ppa, "hello=2.0", "--yes").code, writes(ppa)) == (1, (0, 0))


def test_it_deletes_nothing_in_a_closed_series_or_without_rights(ppa, simulator):
    release(ppa, "1.0", "2.0")
    simulator.control("token", {"token": "stranger", "role": "outsider"})
    denied = ppaflow("rollback", ppa.name, "hello=2.0", "--yes", PPAFLOW_CREDENTIALS=CREDENTIALS.format("stranger"))
    assert denied.code == 1 and "may not change" in denied.out
    assert "needs --credentials" in ppaflow("rollback", ppa.name, "hello=2.0", "--yes").refusal()

    release(ppa, "1.0", "2.0", package="old", series="focal")
    simulator.control("series", {"series": "focal", "status": "Obsolete"})
    assert "focal is closed" in rollback(ppa, "hello=2.0", "old=2.0", "--yes").refusal(1)
    assert newest(ppa, "hello") == {"hello 2.0 noble"}


def test_a_private_ppa(ppa):
    ppa.control("archive", private=True)
    release(ppa, "1.0", "2.0")
    assert complete(ppa, "hello=2.0").json["steps"][0]["state"] == "Published"
