"""The check, on archives that are small enough to read."""

import pytest

from ppaflow.apt.check import Change, Target, judge, judge_all
from ppaflow.apt.listing import Listing
from ppaflow.apt.packages import Package

PLACE = "noble", "amd64"


def stanza(line):
    """From "name version; Field: value; ..."."""
    head, *fields = line.split("; ")
    name, version = head.split()
    return "\n".join([f"Package: {name}", f"Version: {version}", "Architecture: amd64", *fields]) + "\n"


def listing(name, lines):
    return Listing.of(name, "\n".join(map(stanza, lines)))


def change(*lines, group=None, places=(PLACE,)):
    packages = [Package.parse(stanza(line)) for line in lines]
    return Change(packages[0].source, packages[0].source_version, dict.fromkeys(places, packages), group)


def target(stable=(), ubuntu=(), nightly=(), place=PLACE):
    beside, elsewhere = listing(place[0], ubuntu), listing("ppa:acme/nightly", nightly)
    return Target(*place, listing("ppa:acme/stable", stable), [beside], [elsewhere])


def sources(changes):
    return [each.source for each in changes]


OLD = ["host 1.0; Provides: host-abi-1", "plugin 1.0; Depends: host-abi-1"]
HOST, PLUGIN = NEW = ["host 2.0; Provides: host-abi-2", "plugin 2.0; Depends: host-abi-2"]


async def test_a_hold_names_what_is_missing_and_who_has_it():
    verdict = await judge([target(OLD, nightly=NEW)], [change(PLUGIN)])
    assert verdict.message == (
        "plugin 2.0 needs host-abi-2, which ppa:acme/stable and noble lack. host 2.0 in ppa:acme/nightly has it."
    )
    assert [(f.package, f.needs, f.copied) for f in verdict.findings] == [("plugin", "host-abi-2", True)]
    assert verdict.together is None


async def test_a_hold_names_what_would_break():
    verdict = await judge([target(OLD, nightly=NEW)], [change(HOST)])
    assert verdict.message == (
        "plugin 1.0 in ppa:acme/stable needs host-abi-1, which ppa:acme/stable and noble would lack"
        " once host 2.0 replaces host 1.0. ppa:acme/nightly has plugin 2.0."
    )


@pytest.mark.parametrize(
    ("fields", "ubuntu", "words"),
    [
        ("Depends: a | b", ["b 1"], ""),
        ("Depends: a | b", [], "needs a | b, which"),
        ("Pre-Depends: a (>= 1:0)", ["a 9"], "needs a (>= 1:0)"),
        ("Depends: a (<< 1)", ["a 1~rc1"], ""),
        ("depends: a,\n b,", ["a 1"], "needs b,"),
        ("Depends: v (>= 1)", ["a 2; Provides: v"], "needs v (>= 1)"),
        ("Depends: v (>= 1)", ["a 0; Provides: w, v (= 1)"], ""),
        ("Depends: a:any", ["a 1; Multi-Arch: allowed"], ""),
        ("Depends: a:any", ["a 1"], "needs a:any"),
        ("Depends: a:i386", ["a 1"], "needs a:i386"),
        ("Depends: a; Breaks: a (<< 2)", ["a 1"], "because app 1 conflicts with a 1."),
        ("Depends: a; Breaks: a (<< 2)", ["a 1", "a 2"], ""),
        ("Provides: v; Conflicts: v", ["a 1; Provides: v"], ""),
        ("Conflicts: a", ["a 1; Essential: yes"], "because app 1 conflicts with a 1."),
        ("Depends: a (= 1), b", ["a 1", "a 2", "b 1; Depends: a (= 2)"], "it needs both a"),
        ("Depends: a", ["a 1; Depends: b", "b 1; Depends: a, c"], "needs b 1 (through a), and that needs c, which"),
        ("Depends: a", ["a 1; Depends: b (~ 1)"], "needs a 1, whose entry in noble cannot be parsed."),
        ("Depends: a (>= 1)", ["a _"], "needs a _, whose entry"),
        ("Depends: a | b", ["a 1; Depends: ((", "b 1", "c _; Essential: yes"], ""),
        pytest.param(f"Depends: a{' ' * 10**6}(>= 1)", ["a 1"], "", id="long gap"),
        pytest.param(f"Depends: a (>= {'1' * 5000})", ["a 1"], "cannot be parsed", id="long version"),
        ("Depends: a [!]", ["a 1"], ""),
        ("Depends: a [ ]", ["a 1"], "cannot be parsed"),
        ("Depends: ${shlibs:Depends}", [], "app 1 has a control field that cannot be parsed."),
    ],
)
async def test_policy(fields, ubuntu, words):
    verdict = await judge([target(ubuntu=ubuntu)], [change(f"app 1; {fields}")])
    assert words in verdict.message
    assert bool(verdict.findings) == bool(words)


@pytest.mark.parametrize(
    ("stable", "new", "broken"),
    [
        (["app 1; Depends: gone"], ["app 2; Depends: gone"], []),
        (["app 1; Depends: gone"], ["app 2", "extra 2; Source: app; Depends: gone"], ["extra"]),
        (["lib1 1; Source: lib", "user 1; Depends: lib1"], ["lib2 2; Source: lib"], ["user"]),
        (["lib1 1; Source: lib", "user 1; Depends: lib1, gone"], ["lib2 2; Source: lib"], []),
        (["tool 1; Source: old", "user 1; Depends: tool (<< 2)"], ["tool 2; Source: new"], ["user"]),
        (["lib 2", "user 1; Depends: lib (>= 2)"], ["lib 1"], ["user"]),
        (["user 1"], ["base 1; Essential: yes; Conflicts: user"], ["user"]),
    ],
    ids=["was broken", "new binary", "dropped", "user was broken", "taken over", "rollback", "essential"],
)
async def test_what_the_destination_holds(stable, new, broken):
    verdict = await judge([target(stable)], [change(*new)])
    assert [finding.package for finding in verdict.findings] == broken


async def test_assumed_packages_count_as_there():
    app = change("app 1; Depends: cuda-12 (>= 12), other")
    assert (await judge([target()], [app], assume=["cuda-*"])).findings[0].needs == "other"


async def test_copies_under_way_count_as_made():
    assert not (await judge([target(OLD)], [change(PLUGIN)], pending=[change(HOST)])).findings
    assert (await judge([target(OLD)], [change("extra 1; Depends: host-abi-1")], pending=[change(HOST)])).findings


async def test_a_finding_says_on_which_architectures_unless_on_all():
    places = [PLACE, ("noble", "arm64"), ("noble", "s390x")]
    targets = [target(ubuntu=["a 1"] * (place == PLACE), place=place) for place in places]
    assert (await judge(targets, [change("app 1; Depends: a", places=places)])).message.startswith(
        "On arm64 and s390x, app 1 needs a,"
    )
    assert (await judge(targets, [change("app 1; Depends: b", places=places)])).message == (
        "app 1 needs b, which ppa:acme/stable and noble lack."
    )


async def test_the_smallest_set_goes_together():
    long_way = [change("a 1; Provides: v; Depends: b"), change("b 1")]
    candidates = [*long_way, change("idle 1"), change("c 1; Provides: v"), change(HOST), change(PLUGIN)]
    verdict = await judge([target(OLD)], [change("app 1; Depends: v, host-abi-2")], candidates)
    assert sources(verdict.together) == ["c", "host", "plugin"]
    assert sources(verdict.order) == ["c", "plugin", "host", "app"]


async def test_a_group_goes_whole_or_not_at_all():
    app, lib = change("app 1; Depends: lib"), change("lib 1", group="run")
    assert sources((await judge([target()], [app], [lib, change("doc 1", group="run")])).together) == ["lib", "doc"]
    assert (await judge([target()], [app], [lib, change("doc 1; Depends: gone", group="run")])).together is None


async def test_what_is_needed_is_copied_first():
    changes = [change("app 1; Depends: mid"), change("mid 1; Depends: lib"), change("lib 1")]
    assert sources((await judge([target()], changes)).order) == ["lib", "mid", "app"]


async def test_as_many_as_can_go_do():
    changes = [change("bad 1; Depends: gone"), change("worse 1; Depends: bad"), change(HOST), change(PLUGIN)]
    going, held = await judge_all([target(OLD)], changes)
    assert sources(going) == ["plugin", "host"]
    assert {each.source: verdict.findings[0].needs for each, verdict in held.items()} == {"bad": "gone", "worse": "bad"}


async def test_a_change_may_be_among_its_own_candidates():
    app, lib = change("app 1; Depends: lib"), change("lib 1")
    verdict = await judge([target()], [app], [app, lib, change("other 1; Depends: gone")])
    assert sources(verdict.together) == ["lib"]


async def test_what_is_forced_is_still_ordered():
    changes = [change("bad 1; Depends: gone"), change("app 1; Depends: lib"), change("worse 1; Depends: bad")]
    assert sources((await judge([target()], [*changes, change("lib 1")])).order) == ["lib", "app", "bad", "worse"]


async def test_targets_that_do_not_fit_in_memory_are_judged_all_the_same(monkeypatch):
    monkeypatch.setattr("ppaflow.apt.check.KEPT_PACKAGES", 1)
    places = [PLACE, ("noble", "arm64")]
    targets = [target(ubuntu=["lib 1"] * (place == PLACE), place=place) for place in places]
    verdict = await judge(targets, [change("app 1; Depends: lib", places=places)], [change("lib 2", places=places)])
    assert ([each.architecture for each in verdict.findings], sources(verdict.together)) == (["arm64"], ["lib"])
