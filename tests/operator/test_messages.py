"""The text that a person on call reads, and the data that a Job gets."""

import json
import re

import pytest

from ppaflow.api.notify import NotifyAction
from ppaflow.api.run import Waivable
from ppaflow.api.stage import Stage, Trigger
from ppaflow.rules.fitting import fitted
from ppaflow.rules.placeholders import variables
from ppaflow_operator.actions.notify.bodies import body_of
from ppaflow_operator.actions.notify.messages import slack


def build(architecture="amd64", state="Failed to build", **more):
    links = {"url": "https://lp.test/+build/1", "logUrl": "https://lp.test/log_1.0~rc1+git.txt.gz"}
    return {"architecture": architecture, "state": state, "dependencies": None, **links, **more}


def context(*builds, trigger=Trigger.BUILD_FAILED, **more):
    release = {"package": "hello", "version": "1.0~rc1~ppa1", "series": "noble"}
    run = {"namespace": "release", "run": "page-1", "cause": None, "upload": None, "needs": [], "message": "Why."}
    members = [{**release, "builds": builds, "binaries": []}]
    run |= {"architecture": None, "request": None, "approvals": [], "waivers": [], "results": [], "copies": []}
    return {**run, **release, "archive": "ppa:acme/nightly", "trigger": trigger, "members": members, **more}


def test_a_failure_lists_only_the_failed_builds_with_their_logs():
    assert slack(context(build(), build("arm64", "Successfully built")))["text"].splitlines() == [
        "`hello 1.0~rc1~ppa1` failed to build in `ppa:acme/nightly`",
        "• `hello 1.0~rc1~ppa1` in `noble` on `amd64`: `Failed to build` <https://lp.test/log_1.0~rc1+git.txt.gz|log>",
        "`kubectl -n release describe stagerun page-1`",
    ]


def test_a_snapshot_names_its_newest_members_first():
    old = {"version": "1", "series": "noble", "builds": [], "acceptedAt": "2026-05-01T12:00:00Z"}
    members = [old | {"package": f"package{number:03}"} for number in range(200)]
    members[150]["acceptedAt"] = "2026-06-01T12:00:00Z"
    lines = slack(context(trigger=Trigger.PUBLISHED, package=None, version=None, members=members))["text"].splitlines()
    assert lines[0].startswith("`package150, package000,") and lines[1] == "• `package150 1` in `noble`"
    assert len(lines) == 11 and lines[-2] == "• and 192 older releases"


def test_text_from_launchpad_is_never_markup():
    odd = build(state="Dependency wait", dependencies="<!channel> `*a*` & b\n@here", logUrl="https://lp.test/a|b> <!x")
    assert slack(context(odd, trigger=Trigger.BUILD_BLOCKED))["text"].splitlines()[1] == (
        "• `hello 1.0~rc1~ppa1` in `noble` on `amd64`: `Dependency wait on &lt;!channel&gt; '*a*' &amp; b @\u200bhere`"
        " <https://lp.test/a%7Cb%3E%20%3C%21x|log>"
    )


def test_a_run_for_one_architecture_names_that_and_not_the_builder():
    built = context(build("amd64", "Successfully built"), trigger=Trigger.BUILT, architecture="arm64")
    assert "in `noble`: `arm64`" in slack(built)["text"]


def test_only_a_web_address_becomes_a_link():
    assert "<" not in slack(context(build(url=None, logUrl="!channel")))["text"]


def failures(releases):
    log = f"https://lp.test/{'x' * 150}"
    one = context(*(build(name, logUrl=log) for name in ("amd64", "arm64", "armhf", "s390x")))
    members = [one["members"][0] | {"series": f"series{number}"} for number in range(releases)]
    return slack(one | {"members": members})["text"]


@pytest.mark.parametrize(("releases", "lines", "links"), [(1, 4, 4), (5, 5, 5), (15, 15, 0)])
def test_links_give_way_before_failures_do(releases, lines, links):
    text = failures(releases)
    assert (text.count("•"), text.count("|log>"), text.count("s390x")) == (lines, links, releases)


def test_a_huge_failure_fits_a_chat_message_and_counts_what_it_leaves_out():
    text = failures(500)
    assert len(text) < 1900 and f"and {500 - text.count('•')} more" in text and "series9`" in text


@pytest.mark.parametrize("trigger", Trigger)
@pytest.mark.parametrize("character", "x&<@😀")
def test_no_field_takes_a_message_past_discords_limit(trigger, character):
    long = character * 3000
    odd = build(state="Dependency wait", dependencies=long, logUrl=f"https://lp.test/{long}")
    fields = dict.fromkeys(("package", "version", "archive", "message", "run"), long)
    text = slack(context(odd, odd, trigger=trigger, needs=[long], **fields))["text"]
    assert len(text.encode("utf-16-le")) // 2 < 1900 and "describe stagerun" in text
    assert all(line.count("`") % 2 == 0 for line in text.splitlines())


def test_a_message_rings_nobody():
    ring = "@everyone @channel <@123> <@&456> <!here>"
    odd = build(dependencies=ring, logUrl="https://lp.test/@everyone")
    body = slack(context(odd, version=ring))
    assert set(body) == {"text", "unfurl_links"} and not re.search(r"@[\w&]|<[!@#]", body["text"])


@pytest.mark.parametrize("trigger", Trigger)
def test_every_trigger_names_its_subject(trigger):
    assert slack(context(build(), trigger=trigger))["text"].startswith("`hello 1.0~rc1~ppa1` ")


def test_a_rejection_without_a_name_says_where_to_find_the_reason():
    nameless = context(trigger=Trigger.UPLOAD_REJECTED, package=None, version=None, upload="17", members=[])
    headline, hint, _ = slack(nameless)["text"].splitlines()
    assert headline == "`Upload 17` was rejected in `ppa:acme/nightly`" and "e-mail" in hint


def test_a_context_too_big_for_the_environment_drops_binaries_first():
    huge = context(build())
    huge["members"][0]["binaries"] = [{"name": f"language-pack-{number}"} for number in range(9000)]
    given = json.loads(variables(huge)["PPAFLOW_CONTEXT"])
    assert given["truncated"] and set(given["members"][0]) == {"package", "version", "series", "builds"}


SERIES = ("jammy", "noble", "resolute")
PAGE = "<https://launchpad.net/~acme/+archive/ubuntu/stable/+packages|Open the PPA>"
HOSTILE = '```\n<!channel> @everyone x@here <https://evil.test|log> "}], $(PPAFLOW_STAGE) \\ &amp; 😀\n```'


def copies(package="hello", base="1.0-1", change="Update", replaces=None, **more):
    copy = {"stage": "ship", "archive": "ppa:acme/stable", "package": package, "baseVersion": base, "message": None}
    return [
        copy
        | {"version": f"{base}+{name}1", "series": name, "change": change}
        | {"replaces": replaces and f"{replaces}+{name}1", **more}
        for name in SERIES
    ]


def result(package="hello", series="noble", architecture="amd64", words="E: Broken.", **more):
    key = {"package": package, "version": f"1.0+{series}1", "series": series, "architecture": architecture}
    ending = {"phase": "Failed", "message": "Exit code 100.", "exitCode": 100, "terminationMessage": words}
    return {"stage": "install", "run": f"install-{package}-{series}-{architecture}", **key, **ending, **more}


def lines_of(trigger=Trigger.PUBLISHED, **more):
    snapshot = context(trigger=trigger, package=None, version=None, **more)
    snapshot["members"][0]["acceptedAt"] = None
    return slack(snapshot)["text"].splitlines()


def test_an_announcement_names_the_destination_and_whoever_decided():
    approvals = [{"stage": "ship", "by": "ada@example.org"}, {"stage": "review", "by": "bob"}]
    waivers = [{"stage": "ship", "by": "eve", "reason": "A security fix", "passes": ("Soaking", "Frozen")}]
    assert lines_of(copies=copies("app") + copies("lib"), needs=["ship"], approvals=approvals, waivers=waivers) == [
        "`1.0-1` is now in `ppa:acme/stable`, approved by `ada@example.org`",
        "`eve` waived the soak and the freeze for `ship`: `A security fix`",
        "`bob` approved `review`",
        "• `app, lib`: `1.0-1` in `jammy, noble, resolute`",
        PAGE,
    ]


def test_a_snapshot_of_hundreds_is_announced_in_a_few_lines():
    changed = [copy for number in range(300) for copy in copies(f"p{number:03}", f"1.{number}")]
    same = [copy for number in range(200) for copy in copies(f"q{number}", change="AlreadyThere")]
    lines = lines_of(copies=changed + same)
    assert lines[:2] == [
        "An update of 300 packages is now in `ppa:acme/stable`",
        "• `p000`: `1.0` in `jammy, noble, resolute`",
    ]
    assert lines[7:] == ["• and 294 more packages", f"200 other packages unchanged. {PAGE}"]


def test_an_announcement_claims_nothing_that_did_not_happen():
    closed = copies(change="Skipped", message="jammy is closed.")[:1]
    assert lines_of(copies=closed + copies()[1:2])[:3] == [
        "`hello 1.0-1+noble1` is now in `ppa:acme/stable`",
        "• `hello`: `1.0-1+noble1` in `noble`",
        "Left out: `jammy is closed.`",
    ]
    assert lines_of(copies=copies(change="AlreadyThere"))[0] == "`hello 1.0-1` was already in `ppa:acme/stable`"
    waived = lines_of(needs=["install", "lint"], results=[result()])
    assert waived[1:3] == [
        "Stages that failed: `install`, for `hello 1.0+noble1` in `noble` on `amd64`",
        "Stages that succeeded: `lint`",
    ]


@pytest.mark.parametrize("passed", Waivable)
def test_every_waiver_has_words_and_none_goes_unmentioned(passed):
    waivers = [{"stage": "ship", "by": f"user{n}", "reason": "Why", "passes": (passed,)} for n in range(5)]
    lines = lines_of(copies=copies(), waivers=waivers)
    assert lines[1].startswith("`user0` waived ") and lines[4] == "and 2 more waivers, by `user3, user4`"


def test_a_request_for_a_job_names_its_stage_and_a_lapse():
    request = {"stage": "deploy", "command": "ppaflow approve x -n y", "lapsed": {"by": "ada", "cause": "an edit"}}
    assert slack(context(trigger=Trigger.APPROVAL_PENDING, request=request))["text"].splitlines() == [
        "`hello 1.0~rc1~ppa1` awaits approval in `ppa:acme/nightly`, for stage `deploy`",
        "The approval by `ada` has lapsed, since `an edit`",
        "• `hello 1.0~rc1~ppa1` in `noble`",
        "To approve: `ppaflow approve x -n y`",
    ]


def test_equal_last_words_are_said_once_with_a_count():
    runs = [
        result(f"p{n}", series, arch) for n in range(6) for series in SERIES for arch in ("amd64", "arm64", "s390x")
    ]
    assert lines_of(Trigger.STAGE_FAILED, results=[result("odd", words="No disk."), *runs]) == [
        "`odd, p0, p1, p2, p3, p4 and 1 more` failed stage `install` in `ppa:acme/nightly`: 55 runs",
        "• 54 runs, `p0, p1, p2, p3, p4, p5` in `jammy, noble, resolute` on `amd64, arm64, s390x`: exit code 100",
        *("```", "E: Broken.", "```"),
        "• `odd 1.0+noble1` in `noble` on `amd64`: exit code 100",
        *("```", "No disk.", "```"),
        "`kubectl -n release logs job/install-odd-noble-amd64`",
    ]


def test_words_that_differ_only_by_the_runs_own_names_are_said_once():
    runs = [result(series=series, words=None, exitCode=None) for series in SERIES]
    runs = [run | {"message": f"Pod {run['run']}-x{n}z cannot pull os:{run['series']}"} for n, run in enumerate(runs)]
    assert lines_of(Trigger.STAGE_FAILED, results=runs)[1:-1] == [
        "• 3 runs, `hello` in `jammy, noble, resolute` on `amd64`: "
        "such as `Pod install-hello-jammy-amd64-x0z cannot pull os:jammy`"
    ]


def test_many_different_failures_fit_and_keep_the_end_of_their_words():
    runs = [result(f"p{n}", words=f"{'noise ' * 150}\nE: cause {n}.") for n in range(54)]
    text = "\n".join(lines_of(Trigger.STAGE_FAILED, results=runs))
    assert len(text) < 1900 and "E: cause 3.\n```" in text and f"and {54 - text.count('•')} more" in text


def test_last_words_stay_text_in_chat():
    text = "\n".join(lines_of(Trigger.STAGE_FAILED, results=[result(words=HOSTILE)]))
    _, inside, _ = text.split("```")
    assert "evil.test" in inside and "`" not in inside and not re.search(r"[<>]|@\w", text)


@pytest.mark.parametrize("character", "x&@😀")
@pytest.mark.parametrize("kind", ["announcement", "request", "failure"])
def test_nothing_that_people_or_jobs_write_takes_a_message_past_discords_limit(kind, character):
    long = character * 1000
    people = [{"stage": "ship", "by": f"{n}{long}", "reason": long, "passes": tuple(Waivable)} for n in range(5)]
    many = [copy for n in range(8) for copy in copies(f"{n}{long}", f"{n}{long}", replaces=long)]
    request = {"stage": "ship", "command": "ppaflow approve x", "lapsed": {"by": long, "cause": long}}
    more = {
        "announcement": {"copies": many},
        "request": {"copies": many, "request": request},
        "failure": {"trigger": Trigger.STAGE_FAILED, "results": [result(long, words=f"{n}{long}") for n in range(3)]},
    }
    text = "\n".join(lines_of(approvals=people, waivers=people, **more[kind]))
    assert len(text.encode("utf-16-le")) // 2 < 1900 and text.count("`") % 2 == 0
    assert ("ppaflow approve x" in text) == (kind == "request")


def notify(**fields):
    return NotifyAction.model_validate({"urlSecretRef": {"name": "chat", "key": "url"}, **fields})


def test_last_words_stay_text_in_a_json_body():
    body = {"n": 1, "none": None, "list": ["$(PPAFLOW_PACKAGE)"], "context": "$(PPAFLOW_CONTEXT)"}
    content_type, sent = body_of(notify(format="JSON", body=body), context(results=[result(words=HOSTILE)]))
    sent = json.loads(sent)
    assert json.loads(sent.pop("context"))["results"][0]["terminationMessage"] == HOSTILE
    assert (content_type, sent) == ("application/json", {"n": 1, "none": None, "list": ["hello"]})


@pytest.fixture(scope="module")
def snapshot():
    """500 packages, three series and three architectures, whose every Job said as much as it may."""
    packages, one = [f"package{number}" for number in range(500)], context(build())["members"][0]
    members = [one | {"package": name, "series": each, "acceptedAt": None} for name in packages for each in SERIES]
    return context(
        trigger=Trigger.PUBLISHED,
        members=members,
        results=[result(member["package"], words='"\\é' * 333) for member in members * 3],
        copies=[copy for package in packages for copy in copies(package)],
        approvals=[{"stage": "ship", "by": "ada"}],
        **dict.fromkeys(("idempotencyKey", "subscription", "time"), "x"),
    )


def test_a_snapshot_of_500_packages_fits_a_github_dispatch(snapshot):
    _, sent = body_of(notify(format="JSON", body={"context": "$(PPAFLOW_CONTEXT)"}), snapshot)
    told = json.loads(json.loads(sent)["context"])
    assert 50_000 < len(sent) < 62_000 and told["truncated"] and told["approvals"] == snapshot["approvals"]
    assert told["results"][0] == snapshot["results"][0] and told["copies"][0] == snapshot["copies"][0]


def test_a_snapshot_of_500_packages_fits_a_cloud_event_with_all_its_members(snapshot):
    _, sent = body_of(notify(format="CloudEvents"), snapshot)
    data = json.loads(sent)["data"]
    assert len(sent) < 1_000_000 and data["truncated"] and data["results"]
    assert [sorted(member) for member in data["members"]] == [sorted(member) for member in snapshot["members"]]


def test_results_give_way_before_what_the_members_say():
    many = context(build(), results=[result(words="x" * 1000)] * 200)
    told = json.loads(text := fitted(many, 96_000))
    assert 94_000 < len(text) <= 96_000 and told["truncated"] and "binaries" in told["members"][0]


def test_results_never_cost_a_job_its_list_of_members():
    members = [{"package": f"package{number}", "version": "1.0+noble1", "series": "noble"} for number in range(1400)]
    told = json.loads(text := fitted(context(members=members, results=[result()] * 200), 96_000))
    assert len(text) <= 96_000 and told["members"] == members and told["results"]


def test_an_approval_covers_the_body_and_a_stage_without_one_keeps_its_digest():
    def digest(**fields):
        return Stage(name="tell", notify=notify(urlSecretRef={"name": "c", "key": "u"}, **fields)).action_digest

    assert digest() == "bbe6e929e550"
    assert digest(format="JSON", body={"a": 1}) != digest(format="JSON", body={"a": 2})
