"""The text that a person on call reads, and the data that a Job gets."""

import json
import re

import pytest

from ppaflow.api.stage import Trigger
from ppaflow_operator.actions.job.manifest import environment
from ppaflow_operator.actions.notify.messages import slack


def build(architecture="amd64", state="Failed to build", **more):
    links = {"url": "https://lp.test/+build/1", "logUrl": "https://lp.test/log_1.0~rc1+git.txt.gz"}
    return {"architecture": architecture, "state": state, "dependencies": None, **links, **more}


def context(*builds, trigger=Trigger.BUILD_FAILED, **more):
    release = {"package": "hello", "version": "1.0~rc1~ppa1", "series": "noble"}
    run = {"namespace": "release", "run": "page-1", "cause": None, "upload": None, "needs": [], "message": "Why."}
    members = [{**release, "builds": builds, "binaries": []}]
    run["architecture"] = None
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
    given = json.loads({each["name"]: each["value"] for each in environment(huge)}["PPAFLOW_CONTEXT"])
    assert given["truncated"] and set(given["members"][0]) == {"package", "version", "series", "builds"}
