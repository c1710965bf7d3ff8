"""A row that cannot be parsed fails the reads about its own package, and no others."""

from datetime import timedelta

import pytest

from launchpad.world import HELLO
from ppaflow.api.marks import Marks
from ppaflow.launchpad.publication import observe
from ppaflow.launchpad.rows import BadRow, BuildRow, SourceRow, link_id
from ppaflow.launchpad.survey import Survey
from ppaflow.launchpad.sweep import copied_binaries, removals, sweep

BAD = HELLO._replace(package="hello-bad")
GOOD = [HELLO._replace(package=name) for name in ("hello", "b", "c", "d", "e", "f")]
OWN = {"source_package_name": BAD.package}
BUILD, SOURCE, BINARY = OWN | {"arch_tag": "arm64"}, OWN | {"component_name": "main"}, {"binary_package_name": "lone"}
NAMELESS = {"set": {"source_package_name": None}, "drop": ["title", "display_name"]}


@pytest.fixture
async def lp(lp):
    lp.began = lp.now
    lp.uploads = await lp.each("upload", GOOD, architectures=["amd64"])
    lp.uploads += await lp.upload(BAD, ["amd64", "arm64"], binaries=[{"name": "first"}, {"name": "lone"}])
    await lp.each("build", [*GOOD, BAD], architecture="amd64", status="FULLYBUILT")
    await lp.build(BAD, "arm64")
    await lp.publish()
    return lp


async def corrupt(lp, kind, where, **how):
    await lp.control("faults", corrupt={"where": where | {"resource_type_link": f"{lp.client.root}/#{kind}"}, **how})


ROWS = {
    "a build's date": ("build", BUILD, {"set": {"datecreated": "soon"}}),
    "a build's date without a zone": ("build", BUILD, {"set": {"datecreated": "2026-06-01T12:00:00"}}),
    "a build's state": ("build", BUILD, {"drop": ["buildstate"]}),
    "a build's version": ("build", BUILD, {"set": {"source_package_version": None}}),
    "a build of nobody": ("build", BUILD, NAMELESS),
    "a source's date": ("source_package_publishing_history", SOURCE, {"set": {"date_created": "soon"}}),
    "a source of nobody": ("source_package_publishing_history", SOURCE, NAMELESS),
    "a binary's build": ("binary_package_publishing_history", BINARY, {"set": {"build_link": None}}),
    "a binary of nobody": ("binary_package_publishing_history", BINARY, NAMELESS),
}


@pytest.mark.parametrize("others", [GOOD[:1], GOOD], ids=["by name", "archive-wide"])
@pytest.mark.parametrize(("kind", "where", "how"), ROWS.values(), ids=ROWS)
async def test_only_its_own_package_fails_and_the_error_names_it(lp, others, kind, where, how):
    await corrupt(lp, kind, where, **how)
    seen = await observe(lp.reader(), others, {})
    assert [build.installable for key in others for build in seen[key].builds] == [True] * len(others)
    with pytest.raises(BadRow, match=r"row \+\w+/\d+ of hello-bad") as raised:
        await observe(lp.reader(), [*others, BAD], {})
    assert raised.value.package == BAD.package
    await lp.control("faults", corrupt=None)
    assert len((await lp.see(BAD)).builds) == 2


async def test_a_bad_build_of_an_old_version_does_not_fail_the_next(lp):
    await corrupt(lp, "build", BUILD, drop=["buildstate"])
    await lp.release(BAD._replace(version="2.0"))
    assert await lp.reason(BAD._replace(version="2.0")) == "Installable"


async def test_a_bad_upload_fails_only_those_who_ask_for_it(lp):
    await corrupt(lp, "package_upload", {"package_name": BAD.package}, drop=["status"])
    *good, bad = (event["payload"]["package_upload"] for event in lp.uploads)
    assert set(await Survey(lp.reader(), ()).uploads(good)) >= set(map(link_id, good))
    with pytest.raises(BadRow, match=r"of hello-bad 1\.0 is unreadable \(it lacks 'status'\)"):
        await Survey(lp.reader(), ()).uploads([*good, bad])


@pytest.mark.parametrize("row", ["a source's date", "a source of nobody"])
async def test_a_package_with_a_bad_source_is_never_taken_for_listed_whole(lp, row):
    kind, where, how = ROWS[row]
    await corrupt(lp, kind, where, **how)
    names = [key.package for key in GOOD]
    survey = Survey(lp.reader(), names)
    await survey.read_active(names)
    await survey.read_down_to(GOOD)
    assert all(map(survey.knows_active, names))
    assert not survey.knows_active(BAD.package)
    for read in (survey.read_active([*names, BAD.package]), survey.read_active(None), survey.read_down_to([BAD])):
        with pytest.raises(BadRow):
            await read


async def test_a_listing_of_the_whole_archive_passes_a_bad_source_that_does_not_matter(lp):
    await corrupt(lp, "source_package_publishing_history", SOURCE, drop=["date_created"])
    survey = Survey(lp.reader(), ())
    await survey.read_active(None, lambda package: package != BAD.package)
    assert all(map(survey.source, GOOD))


@pytest.mark.parametrize("row", ROWS)
async def test_a_sweep_gets_through_and_says_which_release_to_read(lp, row):
    kind, where, how = ROWS[row]
    await corrupt(lp, kind, where, **how)
    swept = await sweep(lp.reader(), Marks(), lp.began)
    copied = await copied_binaries(lp.reader(), Marks(binary_anchor=lp.began), lp.began)
    for kind in (SourceRow, BuildRow):
        assert {row.key for row in swept.rows if isinstance(row, kind)} >= set(GOOD)
    assert swept.bad_rows or copied.bad_rows
    assert {*swept.unreadable, *copied.unreadable} == (set() if how is NAMELESS else {BAD})


async def test_a_source_of_nobody_is_found_once_it_is_mended(lp):
    await corrupt(lp, "source_package_publishing_history", SOURCE, **NAMELESS)
    first = await sweep(lp.reader(), Marks(), lp.began)
    await lp.control("faults", corrupt=None)
    assert BAD in {
        row.key for row in (await sweep(lp.reader(), first.marks, first.date)).rows if isinstance(row, SourceRow)
    }


@pytest.mark.parametrize(("later", "unreadable"), [(timedelta(0), [BAD]), (timedelta(days=1), [])])
async def test_a_sweep_for_removals_gets_through_and_leaves_old_bad_rows_alone(lp, later, unreadable):
    await lp.control("delete", BAD)
    lp.now += later
    cursor = lp.now
    await lp.control("delete", HELLO)
    await corrupt(lp, "source_package_publishing_history", SOURCE, drop=["date_created"])
    swept = await removals(lp.reader(), Marks(), cursor, ["Deleted"])
    assert ([row.key for row in swept.rows], swept.unreadable) == ([HELLO], unreadable)


async def test_rows_that_all_have_a_new_form_are_not_read_to_the_end(lp):
    await lp.each("upload", [HELLO._replace(package=f"p{n}") for n in range(60)], architectures=["amd64"])
    await corrupt(lp, "build", {}, drop=["buildstate"])
    await lp.stats()
    with pytest.raises(BadRow):
        await lp.reader().builds(50).lenient().all()
    assert (await lp.stats())["api_requests"] == 1
