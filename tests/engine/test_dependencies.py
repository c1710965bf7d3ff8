"""Promise 9: a promotion never leaves a package in its destination uninstallable."""

import asyncio
import base64
from datetime import timedelta

import pytest

from engine.rig import NAMESPACE, key
from launchpad.world import NIGHTLY, STABLE
from ppaflow.api.run import RunKey, StageRun
from ppaflow.api.stage import Stage, Trigger
from ppaflow.base.names import digest
from ppaflow.kube import SECRETS
from ppaflow.launchpad.promotion.copier import Copier
from ppaflow.launchpad.session import BadRequest
from ppaflow.model.archive import Archive
from ppaflow.rules.plan import new_run
from ppaflow.store.cache import Cache
from ppaflow_operator.destinations import Destinations

CANDIDATE = "ppa:acme/candidate"
CREDENTIALS = b"[1]\nconsumer_key = tests\nconsumer_secret =\naccess_token = owner-token\naccess_secret = hush\n"
LACKING = "plugin 2.0 needs host-abi-2, which ppa:acme/stable and noble lack."
HELD, GOING, DONE = "Uninstallable", "Copying", "Promoted"


def ship(name="ship", **stage):
    return {"name": name, "when": "Published", "promote": {"archive": STABLE} | stage.pop("promote", {})} | stage


async def subscribe(rig, *stages, copy_delay_ms=0):
    await rig.post("faults", {"copy_delay_ms": copy_delay_ms})
    await rig.control("archive", archive=STABLE)
    secret = {"metadata": {"name": "lp"}, "data": {"credentials": base64.b64encode(CREDENTIALS).decode()}}
    await rig.kube.create(SECRETS, NAMESPACE, secret)
    await rig.subscribe(*stages or [ship()], credentialsSecretRef={"name": "lp", "key": "credentials"})


async def put(rig, package, version, archive=NIGHTLY, **control):
    """Publishes it, and tells the operator if that is in the PPA that it follows."""
    binaries = [{"name": package, "control": control}]
    events = await rig.upload(key(package, version), archive=archive, binaries=binaries)
    events += await rig.build(key(package, version), archive=archive)
    await rig.publish(archive)
    if archive == NIGHTLY:
        await rig.deliver(events)


async def host(rig, version, archive=NIGHTLY):
    await put(rig, "host", version, archive, Provides=f"host-abi-{version[0]}")


async def plugin(rig, version, archive=NIGHTLY):
    await put(rig, "plugin", version, archive, Depends=f"host-abi-{version[0]}")


async def tangle(rig, *stages):
    """Each new version is held by the other's old one."""
    await host(rig, "1.0", STABLE)
    await plugin(rig, "1.0", STABLE)
    await subscribe(rig, *stages)
    await host(rig, "2.0")
    await plugin(rig, "2.0")


async def land(rig, archive=STABLE):
    await rig.publish(archive)
    await rig.work(90)


def run(rig, package, version="2.0", stage="ship"):
    found = map(StageRun.model_validate, rig.all(StageRun.resource))
    return next(each for each in found if each.key[:3] == (stage, package, version))


def reasons(rig):
    return {name.removeprefix("ship "): reason for name, reason in rig.runs().items()}


async def decide(rig, package, version="2.0", approved=True):
    approval = {"by": "ann", "approved": approved}
    await rig.kube.patch(
        StageRun.resource, NAMESPACE, run(rig, package, version).name, {"spec": {"approval": approval}}
    )


def writes(rig):
    return [change.body for change in rig.kube.changes if change.resource == StageRun.resource]


@pytest.fixture
def sent(monkeypatch):
    """The copies that Launchpad was asked for, in order."""
    requests, request = [], Copier._request

    async def noting(self, copy):
        await request(self, copy)
        requests.append(f"{copy.package} {copy.version}")

    monkeypatch.setattr(Copier, "_request", noting)
    return requests


async def test_a_held_run_names_what_is_missing_and_goes_once_the_destination_has_it(rig, sent):
    await host(rig, "2.0")
    await subscribe(rig, ship(match={"packages": ["plugin", "other"]}))
    await plugin(rig, "2.0")
    await put(rig, "other", "1.0")
    await rig.work(30)
    status = run(rig, "plugin").status
    assert (status.phase, status.reason, status.started_at) == ("Waiting", HELD, None)
    assert (status.message, sent) == (f"{LACKING} host 2.0 in {NIGHTLY} has it.", ["other 1.0"])
    await rig.copy(key("host", "2.0"), to=STABLE)
    await land(rig)
    await land(rig)
    assert (reasons(rig), sent) == ({"plugin 2.0": DONE, "other 1.0": DONE}, ["other 1.0", "plugin 2.0"])
    assert run(rig, "plugin").status.message == f"Published in {STABLE} for noble."


async def test_while_nothing_changes_a_held_run_costs_no_write_no_download_and_no_api_request(rig):
    await subscribe(rig)
    await plugin(rig, "2.0")
    await rig.work(600)
    rig.kube.changes.clear()
    await rig.stats()
    await rig.work(1200)
    stats = await rig.stats()
    assert (stats["api_requests"], stats["index_downloads"]) == (0, 0)
    assert 20 <= stats["apt_requests"] <= 42
    await put(rig, "unrelated", "1.0", STABLE)
    await rig.work(90)
    await rig.restart()
    await rig.work(90)
    assert (writes(rig), reasons(rig)) == ([], {"plugin 2.0": HELD})


async def test_a_change_in_the_origin_changes_the_words_and_one_in_ubuntu_frees_it(rig):
    await subscribe(rig, ship(match={"packages": ["plugin"]}))
    await plugin(rig, "2.0")
    await rig.work(30)
    assert run(rig, "plugin").status.message == LACKING
    await host(rig, "2.0")
    await rig.work(90)
    assert run(rig, "plugin").status.message.endswith("has it.")
    stanza = "Package: host-abi-2\nVersion: 1\nArchitecture: amd64\n"
    await rig.post("ubuntu", {"series": "noble", "architecture": "amd64", "packages": stanza})
    await rig.work(3700)
    assert reasons(rig) == {"plugin 2.0": GOING}


async def test_a_held_run_gives_way_to_a_newer_version(rig, sent):
    await subscribe(rig, ship(approval="Manual"))
    await plugin(rig, "2.0")
    await rig.work(30)
    await decide(rig, "plugin")
    await put(rig, "plugin", "2.1")
    await rig.work(30)
    assert reasons(rig) == {"plugin 2.0": HELD, "plugin 2.1": "AwaitingApproval"}
    await decide(rig, "plugin", "2.1")
    await rig.work(30)
    await land(rig)
    assert (reasons(rig), sent) == ({"plugin 2.0": "NewerVersionStarted", "plugin 2.1": DONE}, ["plugin 2.1"])


async def test_a_superseded_version_is_judged_by_its_own_dependencies(rig, sent):
    await subscribe(rig, ship(approval="Manual"))
    await plugin(rig, "2.0")
    await rig.work(30)
    await put(rig, "plugin", "2.1")
    await rig.work(30)
    await decide(rig, "plugin")
    await rig.work(30)
    assert (run(rig, "plugin").status.message, sent) == (LACKING, [])


async def test_a_held_run_obeys_brakes_and_expires(rig, sent):
    await subscribe(rig)
    await plugin(rig, "2.0")
    await put(rig, "orphan", "1.0", Depends="nothing")
    await rig.work(30)
    await rig.edit(suspend=True)
    await host(rig, "2.0", STABLE)
    await rig.work(90)
    assert (set(reasons(rig).values()), sent) == ({"Suspended"}, [])
    await rig.edit(suspend=False, retention="1d")
    await rig.work(30)
    await land(rig)
    assert reasons(rig) == {"plugin 2.0": DONE, "orphan 1.0": HELD}
    rig.now += timedelta(days=1)
    await rig.work(30)
    assert reasons(rig)["orphan 1.0"] == "Expired"


async def test_an_unreadable_index_is_waited_for(rig, sent):
    await subscribe(rig)
    await rig.post("ubuntu", {"index_fault": "error"})
    await put(rig, "other", "2.0")
    await rig.work(30)
    status = run(rig, "other").status
    assert (status.phase, status.reason, sent) == ("Waiting", "IndexUnreadable", [])
    assert "Ubuntu's noble" in status.message and status.message in rig.condition("LaunchpadReachable")["message"]
    await rig.post("ubuntu", {"index_fault": None})
    await rig.work(90)
    assert (sent, rig.condition("LaunchpadReachable")["status"]) == (["other 2.0"], "True")


async def test_assumed_packages_and_declared_ppas_count(rig, sent):
    await host(rig, "2.0", CANDIDATE)
    await rig.control("archive", archive=STABLE, dependencies=[CANDIDATE, "ubuntu"])
    await subscribe(rig)
    await put(rig, "plugin", "2.0", Depends="host-abi-2, cuda-12")
    await rig.work(30)
    assert "needs cuda-12" in run(rig, "plugin").status.message
    await rig.edit(stages=[ship(promote={"assume": ["cuda-*"]})])
    await rig.work(5)
    assert sent == ["plugin 2.0"]


async def test_runs_that_hold_each_other_go_together_and_no_others(rig, sent):
    await tangle(rig)
    await put(rig, "orphan", "1.0", Depends="nothing")
    await rig.work(30)
    assert reasons(rig) == {"host 2.0": GOING, "plugin 2.0": GOING, "orphan 1.0": HELD}
    await land(rig)
    assert reasons(rig) == {"host 2.0": DONE, "plugin 2.0": DONE, "orphan 1.0": HELD}
    assert sorted(sent) == ["host 2.0", "plugin 2.0"]


@pytest.mark.parametrize("is_approved", [True, False])
async def test_they_go_together_only_once_both_are_approved(rig, sent, is_approved):
    await tangle(rig, ship(approval="Manual"))
    await rig.work(30)
    await decide(rig, "host")
    await rig.work(600)
    assert (reasons(rig), sent) == ({"host 2.0": HELD, "plugin 2.0": "AwaitingApproval"}, [])
    await decide(rig, "plugin", approved=is_approved)
    await rig.work(5)
    await land(rig)
    expected = (DONE, DONE) if is_approved else (HELD, "Rejected")
    assert ((reasons(rig)["host 2.0"], reasons(rig)["plugin 2.0"]), len(sent)) == (expected, 2 * is_approved)


async def test_a_partner_that_was_deleted_while_it_was_held_does_not_go(rig, sent):
    await tangle(rig, ship(approval="Manual"))
    await rig.work(30)
    await decide(rig, "host")
    await rig.work(600)
    await rig.control("delete", key("host", "2.0"))
    await decide(rig, "plugin")
    await rig.work(90)
    assert (reasons(rig), sent) == ({"host 2.0": "TriggerLapsed", "plugin 2.0": HELD}, [])


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("write", range(1, 6))
async def test_a_crash_at_any_write_of_a_joint_start_copies_each_once(rig, write, is_stored, monkeypatch):
    await tangle(rig)
    save, running = Cache.save_run, []

    async def dying(self, run, status, done):
        running.extend([run] if status.phase == "Running" and len(running) < write else [])
        if len(running) < write:
            return await save(self, run, status, done)
        if is_stored and len(running) == write:
            running.append(await save(self, run, status, done))
        return await asyncio.Future()

    with monkeypatch.context() as patch:
        patch.setattr(Cache, "save_run", dying)
        await rig.work(30, until=lambda: len(running) >= write + is_stored)
        assert len(running) >= write
        await rig.restart()
    await rig.work(90)
    await land(rig)
    # By Launchpad's count, since the crash may come between a request and its answer.
    requests = (await rig.stats())["operations"]["copyPackage"]
    assert (reasons(rig), requests) == ({"host 2.0": DONE, "plugin 2.0": DONE}, 2)


async def test_a_group_is_copied_library_first(rig, sent):
    await subscribe(rig, ship(per="Set", match={"packages": ["app", "zlib"]}))
    await put(rig, "app", "1.0", Depends="zlib")
    await put(rig, "zlib", "1.0")
    await rig.work(30)
    assert sent == ["zlib 1.0", "app 1.0"]


async def test_a_refused_member_fails_them_all_and_says_how_to_undo_it(rig, sent, monkeypatch):
    request = Copier._request

    async def refusing(self, copy):
        if sent:
            raise BadRequest("LaunchpadRefused", "No.")
        await request(self, copy)

    monkeypatch.setattr(Copier, "_request", refusing)
    await tangle(rig)
    await rig.work(90)
    (first,) = (each.split()[0] for each in sent)
    other = "plugin" if first == "host" else "host"
    for status in (run(rig, first).status, run(rig, other).status):
        assert (status.phase, status.reason) == ("Failed", "LaunchpadRefused")
        assert status.message.endswith(
            f"No. Requested, but not there: {key(first, '2.0')}. Not sent: {key(other, '2.0')}. "
            f"To undo it, run: ppaflow rollback {STABLE} {first}=2.0/noble"
        )


@pytest.mark.parametrize("copy_delay", [0, 10**9])
async def test_of_two_that_are_safe_only_apart_one_goes(rig, sent, copy_delay):
    await host(rig, "1.0", STABLE)
    await subscribe(
        rig, ship(match={"packages": ["host"]}), ship("also", match={"packages": ["plugin"]}), copy_delay_ms=copy_delay
    )
    await host(rig, "2.0")
    await plugin(rig, "1.0")
    await rig.work(30)
    assert (sorted(reasons(rig).values()), len(sent)) == ([GOING, HELD], 1)


async def test_a_new_operator_knows_the_copies_in_flight(rig):
    await subscribe(rig)
    await host(rig, "2.0")
    await rig.work(30)
    (copy,) = await Destinations(rig.kube, [None], rig.clock).in_flight(Archive.parse(STABLE))
    assert (copy.key, copy.origin) == (key("host", "2.0"), NIGHTLY)


async def test_a_copy_that_somebody_else_has_made_counts_before_it_is_published(rig, sent):
    await host(rig, "1.0", STABLE)
    await host(rig, "2.0", CANDIDATE)
    await subscribe(rig)
    await rig.copy(key("host", "2.0"), CANDIDATE, STABLE)
    await plugin(rig, "1.0")
    await rig.work(30)
    assert (reasons(rig), sent) == ({"plugin 1.0": HELD}, [])


@pytest.mark.parametrize(("fate", "reason"), [(None, DONE), ("superseded", DONE), ("deleted", "SourceDeleted")])
async def test_from_copies_what_the_other_ppa_has_published(rig, sent, fate, reason):
    await rig.control("archive", archive=CANDIDATE)
    await subscribe(rig, ship(promote={"from": CANDIDATE}))
    await host(rig, "2.0")
    await rig.work(30)
    assert reasons(rig) == {"host 2.0": "WaitingForPublication"}
    await rig.copy(key("host", "2.0"), to=CANDIDATE)
    await rig.publish(CANDIDATE)
    if fate == "superseded":
        await host(rig, "3.0", CANDIDATE)
    elif fate:
        await rig.control("delete", key("host", "2.0"), archive=CANDIDATE)
    await rig.work(90)
    await land(rig)
    assert (reasons(rig), len(sent)) == ({"host 2.0": reason}, reason == DONE)
    assert run(rig, "host").status.copies[0].origin == CANDIDATE


async def test_what_a_person_deleted_from_the_destination_is_copied_again_only_on_request(rig, sent):
    await subscribe(rig, ship(approval="Manual"))
    await host(rig, "2.0")
    await rig.work(30)
    await rig.copy(key("host", "2.0"), to=STABLE)
    await rig.publish(STABLE)
    await rig.control("delete", key("host", "2.0"), archive=STABLE)
    await rig.publish(STABLE)
    await decide(rig, "host")
    await rig.work(30)
    first = run(rig, "host")
    assert (first.phase, first.status.reason, sent) == ("Skipped", "DeletedThere", [])
    again = {"metadata": {"name": "again"}, "spec": first.spec.but(requested_by="ann").dump()}
    await rig.kube.create(StageRun.resource, NAMESPACE, again)
    await rig.work(30)
    assert sent == ["host 2.0"]


async def test_the_next_snapshot_leaves_out_what_was_rolled_back(rig, sent):
    await subscribe(rig, ship(per="Snapshot"))
    await host(rig, "2.0")
    await rig.work(30)
    await land(rig)
    await rig.control("delete", key("host", "2.0"), archive=STABLE)
    await rig.publish(STABLE)
    await put(rig, "other", "1.0")
    await rig.work(30)
    assert sent == ["host 2.0", "other 1.0"]


async def test_a_copy_that_is_deleted_before_it_was_seen_is_not_sent_again(rig, sent):
    await subscribe(rig)
    await host(rig, "2.0")
    await rig.work(30, until=lambda: sent)
    await rig.control("delete", key("host", "2.0"), archive=STABLE)
    await rig.restart()
    await rig.work(300)
    assert (run(rig, "host").phase.final, sent) == (True, ["host 2.0"])


async def test_a_member_that_launchpad_drops_in_silence_fails_it_long_before_the_timeout(rig):
    await tangle(rig)
    await rig.post("faults", {"copy_delay_ms": 10**9})
    await rig.work(10)
    await rig.upload(key("plugin", "3.0"), archive=STABLE)
    await land(rig)
    status = run(rig, "host").status
    assert (status.phase, status.reason) == ("Failed", "NewerVersionThere")
    assert status.message.endswith(f"ppaflow rollback {STABLE} host=2.0/noble")


@pytest.mark.parametrize("state", ["Planned", "Requested"])
async def test_a_promotion_that_an_earlier_release_began_finishes(rig, sent, state):
    await subscribe(rig)
    await plugin(rig, "2.0")
    await rig.work(30)
    now = rig.now.isoformat()
    copy = {**key("plugin", "2.0")._asdict(), "archive": STABLE, "toSeries": "noble", "state": state}
    copy |= {"requestedAt": now} if state == "Requested" else {}
    status = {"phase": "Running", "reason": GOING, "startedAt": now, "copies": [copy]}
    await rig.kube.patch(StageRun.resource, NAMESPACE, run(rig, "plugin").name, {"status": status})
    await rig.restart()
    await rig.work(90)
    await land(rig)
    assert (reasons(rig), sent) == ({"plugin 2.0": DONE}, ["plugin 2.0"])


def test_an_approval_covers_from_and_assume_and_is_unchanged_without_them():
    def covered(**promote):
        return Stage.model_validate(ship(promote=promote)).action_digest

    assert covered() == covered(assume=[]) == digest("promote", '{"archive": "ppa:acme/stable"}')
    assert covered(**{"from": CANDIDATE}) == covered(**{"from": "acme/candidate"})
    assert len({covered(), covered(**{"from": CANDIDATE}), covered(assume=["cuda-*"])}) == 3


async def test_many_runs_that_were_approved_at_different_times_go_as_one(rig, sent):
    names = [f"plugin{number}" for number in range(4)]
    await host(rig, "1.0", STABLE)
    for name in names:
        await put(rig, name, "1.0", STABLE, Depends="host-abi-1")
    await subscribe(rig, ship(approval="Manual", per="Version"))
    await host(rig, "2.0")
    for name in names:
        await put(rig, name, "2.0", Depends="host-abi-2")
    for name in ("host", *names):
        await rig.work(120)
        assert sent == []
        await decide(rig, name)
    await rig.work(5)
    assert sorted(sent) == [f"{name} 2.0" for name in ("host", *names)]
    await land(rig)
    assert set(reasons(rig).values()) == {DONE}


async def test_an_older_pair_goes_although_a_newer_version_is_held(rig, sent):
    await host(rig, "1.0", STABLE)
    await plugin(rig, "1.0", STABLE)
    await subscribe(rig, ship(approval="Manual"))
    for make, version in ((host, "2.0"), (plugin, "2.0"), (plugin, "3.0")):
        await make(rig, version)
        await rig.work(20)
    for name, version in (("host", "2.0"), ("plugin", "3.0"), ("plugin", "2.0")):
        await decide(rig, name, version)
        await rig.work(120)
    await land(rig)
    assert sorted(sent) == ["host 2.0", "plugin 2.0"]


async def test_a_backfill_does_not_undo_a_rollback(rig, sent):
    await host(rig, "2.0")
    await rig.copy(key("host", "2.0"), to=STABLE)
    await rig.publish(STABLE)
    await rig.control("delete", key("host", "2.0"), archive=STABLE)
    await rig.publish(STABLE)
    await rig.work(60)
    await subscribe(rig)
    new = new_run("sub", NAMESPACE, "ppa:acme/nightly", Trigger.PUBLISHED, RunKey("ship", *key("host", "2.0")))
    spec = new.spec.but(requested_by="somebody").dump()
    await rig.kube.create(StageRun.resource, NAMESPACE, {"metadata": {"name": new.name}, "spec": spec})
    await rig.work(30)
    assert (sent, list(reasons(rig).values())) == ([], ["DeletedThere"])
