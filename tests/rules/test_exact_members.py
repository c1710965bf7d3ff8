"""What ships is exactly what was tested and approved, whole or not at all."""

import pytest

from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import RunKey
from ppaflow.api.stage import Trigger
from rules.bench import NOTIFY, NUMBERS, PROMOTE, Bench, after, at, build, building, failed, listed, release, stage

SET = {"match": {"packages": ["aa", "bb"]}}
TEST = stage("test", "Published")
STAGING = {"promote": {"archive": "ppa:acme/staging"}}


def upload(package="aa", base="1.0", number=1, series="noble", builds=None, **more):
    version = f"{base}~ubuntu{NUMBERS[series]}.{number}"
    return release(*(builds or [listed()]), package=package, version=version, series=series, **more)


def old(package="aa", base="0.9", series="noble", **more):
    return upload(
        package, base, series=series, builds=[listed(published=-50).but(built_at=at(-55))], accepted=-60, **more
    )


def keys(*releases):
    return {each.key for each in releases}


def shipped(bench, name="ship"):
    return [set(run.members) for run in bench.runs(name) if run.status.started_at]


def test_a_rebuilt_set_goes_whole_once_every_rebuild_has_passed():
    first, second = [upload(), upload("bb")], [upload(number=2), upload("bb", number=2)]
    bench = Bench(TEST, after("test", per="Set", **PROMOTE), **SET).see(*first).finish("test").finish("ship")
    bench.see(*second).finish("test", package="aa").finish("test", "Failed")
    assert (shipped(bench), bench.reasons("ship")[-1]) == ([keys(*first)], "NeedFailed")
    bench.request("test", *second[1].key).finish("test")
    assert shipped(bench) == [keys(*first), keys(*second)]


def test_a_first_release_waits_for_the_series_that_are_named():
    bench = Bench(stage("ship", per="Set"), match={"packages": ["aa", "bb"], "series": ["jammy", "noble"]})
    bench.see(upload(series="jammy"), upload("bb", series="jammy")).see(upload())
    assert not bench.started
    assert [each.message for each in bench.plan.waiting] == ["Waiting for 1.0 of bb in noble."]
    assert [len(members) for members in shipped(bench.see(upload("bb")))] == [4]


@pytest.mark.parametrize("series", [["*"], ["2*"], ["!focal"]])
def test_a_glob_names_no_series(series):
    assert Bench(stage(per="Version"), match={"series": series}).see(upload()).started


@pytest.mark.parametrize("seen", [True, False], ids=["announced", "its webhook lost"])
@pytest.mark.parametrize("per", ["Version", "Snapshot"])
def test_an_approval_does_not_pass_to_a_rebuild(per, seen):
    ship = stage("ship", "Published", per=per, approval="Manual", **PROMOTE)
    bench = Bench(ship, suspend=True).see(upload()).approve()
    (bench.see if seen else bench.unseen)(upload(number=2))
    assert bench.edit(ship).see().reasons() == ["Replaced", "AwaitingApproval"]
    assert shipped(bench.approve()) == [keys(upload(number=2))]


@pytest.mark.parametrize("per", ["Release", "Version"])
def test_an_approval_lapses_when_the_action_is_edited(per):
    ask = stage("ask", "ApprovalPending", **NOTIFY)
    ship = stage("ship", "Published", per=per, approval="Manual")
    del ship["job"]
    bench = Bench(ship | STAGING, ask).see(upload()).edit(ship | STAGING, ask, suspend=True).approve("ship")
    run = bench.edit(ship | PROMOTE, ask).see().run("ship")
    assert (run.status.reason, run.spec.approval, len(bench.runs("ask"))) == ("AwaitingApproval", None, 2)
    assert run.status.message.startswith("The approval by ada has lapsed, since the stage's promote was edited.")
    assert shipped(bench.approve("ship")) == [keys(upload())]


def test_an_approval_outlasts_a_new_timeout_or_spelling():
    ship = {"name": "ship", "when": "Published", "approval": "Manual"}
    bench = Bench(ship | PROMOTE, suspend=True).see(upload()).approve()
    assert bench.edit(ship | {"promote": {"archive": "Acme/stable", "timeout": "9h"}}).see().started


def test_a_rejection_belongs_to_the_members_that_were_rejected():
    bench = Bench(stage(per="Version", approval="Manual")).see(upload(), upload(series="jammy")).approve(approved=False)
    assert bench.see(upload(series="jammy", status="Deleted")).reasons() == ["Rejected"]
    assert bench.see(upload(number=2)).reasons() == ["Rejected", "AwaitingApproval"]


def test_each_failed_replacement_alerts_once():
    bench = Bench(stage("page", "BuildFailed", per="Version", **NOTIFY))
    for number in (1, 2, 3):
        builds = [failed(each) for each in ("amd64", "arm64", "armhf")]
        for series in ("focal", "jammy", "noble"):
            bench.see(release(*builds, version=f"0.9-1~{series}~ppa{number}", series=series)).wait(seconds=1)
        assert len(bench.wait(seconds=10).finish().wait(seconds=10).started) == number


def test_a_failed_upload_that_came_after_the_alert_alerts():
    bench = Bench(stage("page", "BuildFailed", per="Version")).see(upload(builds=[failed()])).wait(seconds=10).finish()
    bench.wait(minutes=10).see(upload(series="jammy", builds=[failed(ended=69)], accepted=65)).wait(seconds=10)
    assert len(bench.started) == 2


def test_a_scheme_that_is_not_understood_waits_until_its_suffix_is_given():
    uploads = [
        release(build(), version=f"1.0~mine{mark}", series=name) for mark, name in zip("AB", NUMBERS, strict=False)
    ]
    match = {"series": ["focal", "jammy"]}
    bench = Bench(stage(per="Version"), match=match).see(*uploads)
    assert not bench.started
    assert shipped(bench.edit(stage(per="Version"), match=match, seriesSuffix="~mine*").see(), "smoke") == [
        keys(*uploads)
    ]


@pytest.mark.parametrize("how", ["deleted", "excluded"])
def test_a_group_that_waits_for_a_series_can_be_freed(how):
    bench = Bench(stage(per="Version")).see(old(), old(series="jammy"), upload()).wait(minutes=5)
    assert not bench.started
    if how == "deleted":
        bench.see(old(series="jammy", status="Deleted"))
    else:
        bench.edit(stage(per="Version", match={"series": ["!jammy"]})).see()
    assert shipped(bench, "smoke") == [keys(upload())]


@pytest.mark.parametrize("per", ["Release", "Version", "Set"])
def test_a_group_that_waits_stalls(per):
    bench = Bench(stage(per="Set"), stage("late", "Stalled", after="2h", per=per), **SET)
    bench.see(upload(), upload("bb", base="1.0-2"))
    assert not bench.wait(minutes=55).runs()
    assert bench.wait(minutes=10).wait(seconds=10).reasons("late") == ["Running"] * 2


def test_a_member_that_stalls_by_itself_is_the_only_alert():
    bench = Bench(stage(per="Version"), stage("late", "Stalled", after="2h"))
    bench.see(upload(), upload(series="jammy", builds=[building()])).wait(hours=2)
    assert bench.started == ["late aa 1.0~ubuntu22.04.1 jammy"]


def test_a_group_that_loses_a_member_is_tested_again_only_if_it_has_yet_to_ship():
    stages = stage("test", per="Version"), after("test", per="Version", approval="Manual")
    both, gone = (upload(), upload(series="jammy")), upload(series="jammy", status="Deleted")
    bench = Bench(*stages).see(*both).finish("test").see(gone)
    assert (bench.reasons("ship"), shipped(bench, "test")[-1]) == (["Replaced", "WaitingForNeed"], keys(upload()))
    bench = Bench(*stages).see(*both).finish("test").approve("ship").finish("ship").see(gone)
    assert len(bench.runs()) == 2


class TestSnapshot:
    def bench(self, *more):
        ship = after("test", per="Snapshot", approval="Manual", **PROMOTE)
        return Bench(
            TEST, ship, after("ship", name="tell", per="Snapshot", **NOTIFY), *more, match={"packages": ["?*"]}
        )

    def test_it_takes_the_newest_of_everything_and_tests_only_what_is_new(self):
        bench = self.bench().unseen(old("bb"), old("cc", series="jammy"), old(status="Superseded"))
        bench.see(upload()).finish("test").approve("ship").finish("ship")
        assert shipped(bench) == shipped(bench, "tell") == [keys(upload(), old("bb"), old("cc", series="jammy"))]
        assert (len(bench.runs("test")), bench.run("ship").spec.version) == (1, None)

    def test_the_past_alone_makes_none(self):
        assert not self.bench().see(old(), old("bb")).runs()

    @pytest.mark.parametrize("other", [building(), failed(), build()], ids=["building", "failed", "publishing"])
    def test_it_waits_for_an_unfinished_release_that_nothing_announced(self, other):
        bench = self.bench().unseen(upload("bb", builds=[other])).see(upload()).finish("test")
        assert not bench.runs("ship")
        assert "bb 1.0~ubuntu24.04.1 in noble" in bench.plan.waiting[0].message

    def test_a_fix_to_one_package_ships_them_all(self):
        bench = self.bench().see(upload(), upload("bb")).finish("test", package="aa").finish("test", "Failed")
        assert bench.reasons("ship") == ["NeedFailed"]
        bench.see(upload("bb", "1.0-2")).finish("test").approve("ship").finish("ship")
        assert shipped(bench) == [keys(upload(), upload("bb", "1.0-2"))]
        assert (bench.reasons("ship")[0], bench.reasons("tell")) == ("Replaced", ["Replaced", "Running"])
        assert len(bench.runs("test", package="aa")) == 1

    def test_one_that_awaits_approval_outlasts_later_nightlies_and_is_announced(self):
        bench = self.bench().see(upload(), upload("bb")).finish("test")
        bench.see(upload(status="Superseded"), upload(base="2.0", accepted=50))
        assert bench.reasons("ship") == ["AwaitingApproval", "WaitingForNeed"]
        first = bench.runs("ship")[0].spec.members
        bench.approve("ship", members=first).finish("ship")
        assert shipped(bench) == shipped(bench, "tell") == [keys(upload(), upload("bb"))]

    def test_an_older_one_stops_asking_for_approval_when_a_newer_starts(self):
        bench = self.bench().see(upload()).finish("test").see(upload(base="2.0")).finish("test")
        bench.approve("ship", members=bench.runs("ship")[1].spec.members)
        assert bench.reasons("ship") == ["NewerVersionStarted", "Running"]
        assert bench.reasons("tell") == ["Replaced", "WaitingForNeed"]

    def test_a_deletion_after_it_has_shipped_makes_no_other(self):
        bench = self.bench().see(upload(), upload("bb")).finish("test").approve("ship").finish("ship").finish("tell")
        assert len(bench.see(upload("bb", status="Deleted")).runs("ship")) == 1

    def test_renaming_its_need_excuses_no_member(self):
        bench = self.bench().see(upload()).finish("test", "Failed").wait(minutes=1)
        bench.edit(stage("check", "Published"), after("check", per="Snapshot", **PROMOTE), match={"packages": ["?*"]})
        assert bench.see().reasons("ship") == ["NeedMissing"]


@pytest.mark.parametrize(
    ("key", "trigger", "fault"),
    [
        (("ship", *upload().key, "amd64"), None, "it runs per Release"),
        (("ship", "aa", "1.0"), None, "it runs per Release"),
        (("ship", "aa", "9.9", "noble"), Trigger.UPLOAD_REJECTED, "it runs on Published, not on UploadRejected"),
        (("ship", *upload("zz").key), None, "does not allow zz"),
        (("test", *upload().key, "s390x"), None, "it does not run for s390x"),
        (("all", *upload().key), None, "it runs per Version"),
        (("all", "aa", "1.0", None, None, None, None, None, (upload().key,)), None, "not the members of its group"),
        (("rejected", "aa", "9.9", "noble", None, None, "7"), None, "only a run that a delivery has led to"),
    ],
)
def test_a_request_that_the_stage_could_not_have_made_is_refused(key, trigger, fault):
    test = stage("test", "Published", per="Architecture")
    stages = test, after("test"), after("test", name="all", per="Version"), stage("rejected", "UploadRejected")
    bench = Bench(*stages, match={"packages": ["aa"]}).unseen(upload("zz"))
    bench.see(upload(builds=[listed(), listed("arm64")]), upload(series="jammy"))
    bench.finish(architecture="amd64").finish(phase="Lost").started.clear()
    run = bench.request(*key, trigger=trigger).run(requested_by="ada")
    assert (run.status.reason, bench.started) == ("InvalidRequest", [])
    assert fault in run.status.message


def test_a_group_is_run_again_for_its_exact_members():
    bench = Bench(stage(per="Version")).see(upload()).finish().see(upload(number=2)).finish()
    bench.request(*bench.runs()[0].key).finish().request("smoke", "aa", "1.0")
    assert shipped(bench, "smoke")[2:] == [keys(upload()), keys(upload(number=2))]


@pytest.mark.parametrize("new", ["Architecture", "Release", "Version", "Set", "Snapshot"])
@pytest.mark.parametrize("was", ["Architecture", "Release", "Version", "Set", "Snapshot"])
def test_an_older_version_does_not_follow_a_newer_whatever_per_was(was, new):
    spec = {"match": {"packages": ["aa"]}}
    bench = (
        Bench(stage(per=was, approval="Manual"), **spec).see(upload()).edit(stage(per=new, approval="Manual"), **spec)
    )
    first = bench.run()
    bench.wait(minutes=5).see(upload(base="2.0", builds=[build(ended=62)], accepted=61))
    second = bench.runs()[-1] if bench.runs()[0].name == first.name else bench.runs()[0]
    for run in (second,) if was == "Snapshot" else (second, first):
        bench.approve(version=run.spec.version, members=run.spec.members)
    assert sorted(bench.reasons()) == ["NewerVersionStarted", "Running"]


def test_a_run_for_one_build_waits_for_them_all_once_its_stage_runs_per_release():
    test = stage("test", per="Architecture")
    bench = Bench(test, after("test", per="Architecture")).see(release(build(), build("arm64")))
    bench.edit(test, after("test")).finish(architecture="amd64")
    assert bench.reasons("ship") == ["WaitingForNeed"] * 2


def test_a_moment_in_shadow_mode_loses_no_approval():
    ship = stage(approval="Manual")
    bench = Bench(ship).see(upload()).edit(ship, mode="Shadow").see()
    assert bench.approve().reasons() == ["NotLive"]
    assert bench.edit(ship).see().reasons() == ["Running"]


@pytest.mark.parametrize("brake", [{"suspend": True}, {"mode": "Shadow"}])
def test_a_long_brake_expires_nothing(brake):
    stages = stage(approval="Manual"), after("smoke"), after("ship", name="tell")
    bench = Bench(*stages, retention="1h").see(upload()).edit(*stages, retention="1h", **brake).wait(days=3)
    bench.edit(*stages, retention="1h").wait(minutes=30).approve("smoke").wait(hours=2).finish("smoke").finish("ship")
    assert bench.reasons() == ["Succeeded", "Succeeded", "Running"]


def test_a_run_says_when_an_added_need_will_never_run_and_a_backfill_frees_it():
    bench = Bench(stage("ship", approval="Manual")).see(upload())
    run = bench.edit(stage(), after("smoke")).see().run("ship")
    assert run.status.reason == "NeedMissing"
    assert "ppaflow backfill --stage smoke" in run.status.message
    assert bench.request("smoke", *upload().key).finish("smoke").reasons("ship") == ["Running"]


def test_a_version_that_was_superseded_unseen_was_still_accepted():
    bench = Bench(stage("note", "SourceAccepted"), stage())
    bench.see(upload(status="Superseded"), upload(base="0.5", status="Deleted"), upload(base="2.0")).finish("note")
    assert [each.split()[2][:3] for each in bench.started if each.startswith("note")] == ["1.0", "2.0"]
    assert len(bench.runs("smoke")) == 1


def test_a_groups_name_hashes_its_members():
    one, other = (RunKey("ship", "aa", "1.0", members=(ReleaseKey("aa", each, "noble"),)) for each in ("1.0", "1.0+n"))
    assert len({key.object_name("sub", "ppa:a/b") for key in (one, other, one._replace(members=()))}) == 3
