"""What `status` and `explain` tell a person to do, which the board shares."""

from datetime import timedelta

import pytest

from board.records import CANDIDATE, PIPELINE, STABLE, Records, busy_week, hours_ago
from ppaflow.api.release import PackageRelease, ReleaseSpec, ReleaseStatus
from ppaflow.api.run import RunKey
from ppaflow.base.clock import stamp
from ppaflow.launchpad.session import ANONYMOUS
from ppaflow.rules.explain import Decision
from ppaflow_cli import launchpad
from ppaflow_cli.cluster.choice import Choice, check_unambiguous, choose
from ppaflow_cli.commands.explain import report
from ppaflow_cli.commands.explain.version import Version
from ppaflow_cli.commands.status import overview
from ppaflow_cli.output import Screen
from ppaflow_cli.overview import timeline
from ppaflow_cli.running import Stop
from ppaflow_sandbox.subscription import job_stage

pytestmark = pytest.mark.usefixtures("simulator")
FAILED = ("Failed", "JobFailed", "The Job failed.")


@pytest.fixture
def status(holding, capsys):
    async def printed(records, limit=10, **where):
        (found,) = await overview.read(await holding(records, **where), limit)
        overview.show(Screen(), found)
        return capsys.readouterr().out

    return printed


def advised(text, verb):
    return [line.split()[2] for line in text.splitlines() if line.lstrip().startswith(f"ppaflow {verb} ")]


@pytest.mark.parametrize("limit", [0, 1, 10])
async def test_nothing_that_needs_a_person_hides_beyond_the_rows(status, limit):
    records = Records()
    failures = records.install(records.upload("broken", "1", hours=90), *FAILED, hours=90)
    approval = records.group("to-stable", records.upload("gated", "1", hours=80), "Waiting", "AwaitingApproval")
    records.upload("unbuilt", "1", hours=70, arm64={"state": "Failed to build"})
    for number in range(6):
        records.upload(f"fresh{number}", "1")
    text = await status(records, limit)
    assert (advised(text, "rerun"), advised(text, "approve")) == (failures, [approval])
    assert "build of unbuilt 1: BuildFailed. arm64: Failed to build (jammy, noble)." in text
    assert text.count("The Job failed.") == 1


@pytest.mark.parametrize("limit", [0, 10])
async def test_no_rerun_is_advised_once_it_would_be_pointless(status, limit):
    records = Records()
    records.install(records.upload("replaced", "1", hours=90, superseded=50), *FAILED, hours=90)
    records.upload("replaced", "2", hours=50)
    records.install(records.upload("overtaken", "1", hours=9), *FAILED, hours=9)
    records.upload("overtaken", "2", amd64={"state": "Currently building"})
    records.install(mended := records.upload("mended", "1", hours=9), *FAILED, hours=9)
    records.install(mended, spec={"requested_by": "ada"})
    records.group("renamed", records.upload("orphan", "1"), *FAILED)
    assert "Needs a person" not in await status(records, limit)


async def test_many_subscriptions_take_two_lists_and_show_the_same(holding):
    cluster = await holding(busy_week(), *(Records(f"other{number}") for number in range(5)))
    among_many, *others = await overview.read(cluster, 10)
    assert len(cluster.kube.requests) == 3 and not any(each.releases for each in others)
    (alone,) = await overview.read(await holding(busy_week()), 10)
    assert among_many.dump() == alone.dump()


async def test_a_failure_stands_if_its_rerun_was_cancelled(status):
    records = Records()
    failures = records.install(keys := records.upload("hello", "1", hours=9), *FAILED, hours=9)
    records.install(keys, "Skipped", "Cancelled", spec={"requested_by": "ada"})
    assert advised(await status(records), "rerun") == failures


async def test_a_promotion_that_was_meant_for_a_replaced_version_stands_until_the_next_starts(status):
    records = Records()
    soaked = records.in_candidate("hello", "1", hours=60, superseded=40)
    newer = records.in_candidate("hello", "2", hours=40)
    failure = records.group("to-stable", soaked, "Failed", "CopyTimedOut", hours=10)
    assert advised(await status(records, limit=0), "rerun") == [failure]
    records.promoted("to-stable", newer, STABLE, hours=1)
    assert advised(await status(records, limit=0), "rerun") == []


@pytest.mark.parametrize("version", ["1", "1.0+git20270104.0123456789abcdef-0ubuntu1~ppa1+really1.0+dfsg~rc1"])
async def test_only_a_command_is_wider_than_a_log(status, version):
    stages = [job_stage(f"a-stage-with-a-long-name-{number}", "Published") for number in range(9)]
    records = Records(stages=stages)
    keys = records.upload("a-package-with-quite-a-long-name-of-its-own", version)
    for stage in stages:
        records.group(stage["name"], keys, "Failed", "JobFailed", "Too long. " * 30, termination_message="x" * 900)
    lines = [line for line in (await status(records)).splitlines() if "ppaflow rerun" not in line]
    assert max(map(len, lines)) <= 120
    assert sum(f"{stages[-1]['name']}:Failed" in line for line in lines) == len(keys)


async def test_holds_say_until_when_and_commands_lead_to_the_same_cluster(status):
    text = await status(busy_week(), context="my prod")
    assert f"Soaking until {stamp(hours_ago(-40))}" in text
    assert "      | E: Unable to correct problems.\n" in text and text.count("Unable to") == 1
    assert [line.partition(" -n ")[2] for line in text.splitlines() if "ppaflow waive" in line] == [
        "release --context 'my prod' --reason ''"
    ] * 2


MISSING = {"missing": ["hello in jammy"]}
WAIVER = {"by": "ada", "reason": "a security fix", "passes": ["Soaking"]}


@pytest.mark.parametrize(
    ("phase", "reason", "more", "state", "verb", "words"),
    [
        ("Waiting", "AwaitingApproval", {}, "Approve?", "approve", "It awaits approval."),
        (
            "Waiting",
            "AwaitingApproval",
            {"spec": {"approval": {"by": "ada", "approved": True}}},
            "Waiting",
            None,
            "ada",
        ),
        ("Waiting", "Soaking", {}, "Soaking", "waive", ""),
        (
            "Waiting",
            "Frozen",
            {"spec": {"waivers": [WAIVER]}},
            "Frozen",
            "waive",
            "ada waived Soaking: a security fix.",
        ),
        ("Waiting", "Uninstallable", {}, "Held", "waive", ""),
        ("Waiting", "NeedFailed", {}, "Blocked", "waive", ""),
        ("Waiting", "WaitingForMembers", MISSING, "Waiting", "waive", ""),
        ("Waiting", "WaitingForMembers", {}, "Waiting", None, ""),
        ("Waiting", "Suspended", {}, "Suspended", None, ""),
        ("Waiting", "WaitingForSlot", {}, "Queued", "cancel", ""),
        ("Waiting", "Soaking", {"spec": {"cancellation": {"by": "bo"}}}, "Waiting", None, "bo asked to cancel it."),
        ("Running", "JobStarted", {"job": {"name": "a", "uid": "1"}}, "Running", "cancel", ""),
        ("Running", "Copying", {}, "Running", None, ""),
        ("Skipped", "Cancelled", {"spec": {"cancellation": {"by": "bo"}}}, "Cancelled", "rerun", ""),
        ("Skipped", "Cancelled", {}, "Cancelled", None, ""),
        ("Lost", "JobVanished", {}, "Lost", "rerun", ""),
    ],
)
def test_each_reason_has_its_word_and_its_command(phase, reason, more, state, verb, words):
    records = Records()
    name = records.group("to-stable", records.upload("hello", "1"), phase, reason, "So it is.", **more)
    decision = Decision.of(records.objects[-1])
    command, caution = decision.remedy or ("", "")
    assert (decision.state, command.split()[:2]) == (state, [verb, name] if verb else [])
    assert bool(caution) == (verb in ("waive", "cancel"))
    assert words in decision.message


async def explained(followed, package):
    async with launchpad.connect() as client:
        return report._of_version(await Version(followed, package, None).read(client, ANONYMOUS), ())


async def test_explain_tells_who_waived_and_cancelled_and_what_a_job_said_last(holding, capsys):
    records = Records()
    keys = records.upload("hello", "1", series=["noble"])
    (failure,) = records.install(keys, *FAILED, architectures=["arm64"], exit_code=3, termination_message="a\n\x1b[2Jb")
    people = {"waivers": [WAIVER], "cancellation": {"by": "bo", "reason": "too late"}}
    records.group("to-stable", keys, "Skipped", "Cancelled", spec=people, waived_at=[hours_ago(1)])
    (followed,) = await (await holding(records)).subscriptions()
    report._show(Screen(), await explained(followed, "hello"))
    text = capsys.readouterr().out
    assert f"      | a\n      | \ufffd[2Jb\n      ppaflow rerun {failure} -n release\n" in text
    for entry in ("Soaking waived by ada: a security fix", "cancelled by bo: too late", "Failed, with exit code 3"):
        assert entry in text


async def test_explain_notices_that_a_finished_releases_binaries_were_taken_over(holding, simulator):
    ppa = simulator.archive("ppa:acme/taken")
    ppa.release("hello", "1.0")
    cluster = await holding(Records("taken", stages=[]))
    (followed,) = await cluster.subscriptions()
    async with launchpad.connect() as client:
        (release,) = (await Version(followed, "hello", None).read(client, ANONYMOUS)).releases
    record = PackageRelease(
        metadata=Records("taken")._meta("hello", "hello"),
        spec=ReleaseSpec(subscription="taken", archive=ppa.name, **release.key._asdict()),
        status=ReleaseStatus(phase="Published", **{name: value for name, value in release if name != "key"}),
    )
    await cluster.kube.create(record.resource, "release", record.dump())
    assert [each.reason for each in (await explained(followed, "hello")).sections] == ["Published"]
    ppa.release("successor", "2.0", binaries=[{"name": "hello"}])
    ppa.publish()
    (section,) = (await explained(followed, "hello")).sections
    assert (section.reason, "taken over" in section.message) == ("Removed", True)


async def test_a_release_has_passed_with_its_first_snapshot_whatever_holds_the_next(status):
    records = Records()
    same = records.upload("same", "1", hours=9, series=["noble"])
    first, second = ((*same, *records.upload(name, "1", series=["noble"])) for name in ("aa", "bb"))
    records.run(RunKey("to-candidate", members=first), first, hours=3)
    records.run(RunKey("to-stable", members=first), first, "Waiting", "Soaking", hours=3)
    records.run(RunKey("to-candidate", members=second), second, "Waiting", "NeedFailed")
    records.run(RunKey("to-stable", members=second), second, "Waiting", "WaitingForNeed")
    rows = {words[0]: words[5:7] for words in map(str.split, (await status(records)).splitlines()) if words}
    assert (rows["same"], rows["bb"]) == (["Succeeded", "Soaking"], ["Blocked", "Waiting"])


@pytest.mark.parametrize("subject", ["hello=1", "hello=1*", "hello=1~noble1", "hello=1/noble"])
async def test_a_run_is_chosen_by_any_form_of_its_version(holding, subject):
    records = Records()
    records.install(records.upload("hello", "2"))
    (name,) = records.install(records.upload("hello", "1", series=["noble"]), architectures=["amd64"])
    found, _ = await choose(await holding(records), Choice(subject, None, None))
    assert [each.run.name for each in found] == [name]


async def test_a_package_means_one_release_in_all_its_spellings(holding):
    records, choice = Records(), Choice("hello", None, None)
    first = records.install(keys := records.upload("hello", "1"), architectures=["amd64"])
    check_unambiguous((await choose(await holding(records), choice))[0], choice, "")
    again = records.install([keys[1]._replace(version="1~noble2")], architectures=["amd64"])
    with pytest.raises(Stop, match="could mean 1~jammy1, 1~noble1, 1~noble2"):
        check_unambiguous((await choose(await holding(records), choice))[0], choice, "")
    found, _ = await choose(await holding(records), Choice("hello=1", None, None))
    assert {each.run.name for each in found} == {first[0], *again}


@pytest.mark.parametrize("limit", [0, 10])
async def test_a_snapshot_that_a_cancelled_run_blocks_needs_a_person(status, limit):
    records = Records()
    keys = tuple(records.upload("hello", "1"))
    stopped = records.install(keys, "Skipped", "Cancelled", spec={"cancellation": {"by": "bo"}})
    records.run(RunKey("to-candidate", members=keys), keys, "Waiting", "NeedFailed", failed_needs=stopped)
    text = (await status(records, limit)).partition("Needs a person")[2]
    assert advised(text, "rerun") == sorted(stopped) and "It has hello 1." in text


@pytest.mark.parametrize("limit", [0, 10])
async def test_an_approval_tells_what_was_waived_on_the_way(status, limit):
    records = Records()
    waiver = {"by": "ada", "reason": "a flake", "passes": ["NeedFailed"]}
    broken = records.upload("hello", "1", hours=60, superseded=40)
    records.install(broken, *FAILED, hours=60)
    records.promoted("to-candidate", broken, CANDIDATE, hours=59, spec={"waivers": [waiver]})
    mended = records.in_candidate("hello", "2", hours=40)
    for keys in (broken, mended):
        records.group("to-stable", keys, "Waiting", "AwaitingApproval")
    text = await status(records, limit)
    assert "hello 1: It awaits approval. At to-candidate, ada waived NeedFailed: a flake.\n" in text
    assert "hello 2: It awaits approval.\n" in text


@pytest.mark.parametrize(("first", "last"), [(-1, 1), (9, 12)])
async def test_a_soak_tells_of_the_freeze_at_either_end(status, first, last):
    today = hours_ago(0).replace(hour=0, minute=0, second=0)
    begin, end, thaw = (today + timedelta(days) for days in (first, last, last + 1))
    records = Records(stages=[*PIPELINE[:2], PIPELINE[2] | {"freeze": {"dates": [f"{begin:%F}..{end:%F}"]}}])
    records.group("to-stable", records.upload("hello", "1"), "Waiting", "Soaking", held_until=hours_ago(-240))
    text = " ".join((await status(records)).split())
    assert ("go ahead during the freeze" in text, f"frozen until {stamp(thaw)}" in text) == (first < 0, first > 0)


def test_the_timeline_says_which_snapshot_was_skipped_and_why():
    records = Records()
    key = RunKey("to-stable", members=tuple(records.upload("hello", "1")))
    records.run(key, key.members, "Skipped", "Replaced")
    (entry,) = timeline.of_run(records.objects[-1])
    assert entry.text == f"to-stable of {key.subject}: Skipped (Replaced)"
