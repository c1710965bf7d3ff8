"""What the check of dependencies is given: which series, architectures and PPAs, and versions that no index lists."""

import pytest

from launchpad.world import NIGHTLY, STABLE, token
from ppaflow.api.release import ReleaseKey
from ppaflow.base.errors import Problem
from ppaflow.launchpad.promotion.copier import Copier
from ppaflow.launchpad.promotion.guard import Guard
from ppaflow.launchpad.promotion.plan import plan_copies
from ppaflow.model.archive import Archive

BOTH = ("amd64", "arm64")


@pytest.fixture(autouse=True)
async def _stable(lp):
    await lp.control("archive", archive=STABLE)


async def put(lp, name, version, archive=NIGHTLY, architectures=("amd64",), for_all=False, **control):
    key = ReleaseKey(name, version, "noble")
    binary = {"name": name, "control": control} | ({"architecture": "all"} if for_all else {})
    await lp.upload(key, architectures, archive=archive, binaries=[binary])
    for architecture in architectures:
        await lp.build(key, architecture, archive=archive)
    await lp.publish(archive)
    return key


async def in_ubuntu(lp, name, series="noble", architecture="amd64"):
    stanza = f"Package: {name}\nVersion: 1\nArchitecture: {architecture}\n"
    await lp.post("ubuntu", {"series": series, "architecture": architecture, "packages": stanza})


async def prepared(lp, keys, to=STABLE, series=(), **options):
    readers = lp.reader(token=token()), lp.reader(to, token())
    copies = plan_copies(keys, Archive.parse(NIGHTLY), Archive.parse(to), series, await lp.client.series())
    return Guard(*readers, **options), (await Copier(*readers).review(copies)).copies


async def check(lp, *keys, **options):
    guard, copies = await prepared(lp, keys, **options)
    return await guard.check(copies)


@pytest.mark.parametrize("to", [NIGHTLY, STABLE])
async def test_a_copy_to_another_series_meets_that_series_libraries(lp, to):
    await in_ubuntu(lp, "libssl3")
    app = await put(lp, "app", "1", Depends="libssl3")
    assert (await check(lp, app)).is_safe
    message = (await check(lp, app, to=to, series=["resolute"])).message
    assert message == f"app 1 needs libssl3, which {to} and resolute lack."


async def test_each_architecture_counts_unless_the_check_is_narrowed(lp):
    await in_ubuntu(lp, "libfast")
    app = await put(lp, "app", "1", architectures=BOTH, Depends="libfast")
    assert (await check(lp, app)).message.startswith("On arm64, app 1 needs libfast")
    assert (await check(lp, app, architectures=["!arm*"])).is_safe
    with pytest.raises(Problem, match="matches none"):
        await check(lp, app, architectures=["sparc"])


async def test_a_package_for_all_is_checked_where_the_destination_has_binaries(lp):
    await in_ubuntu(lp, "libfast")
    script = await put(lp, "script", "1", for_all=True, Depends="libfast")
    assert (await check(lp, script)).is_safe
    await put(lp, "other", "1", STABLE, BOTH)
    assert (await check(lp, script)).message.startswith("On arm64, script 1 needs libfast")


async def test_it_names_the_fewest_releases_that_would_help(lp):
    await put(lp, "unrelated", "1")
    base = await put(lp, "base", "1")
    lib = await put(lp, "lib", "1", Depends="base")
    app = await put(lp, "app", "1", Depends="lib")
    assert set((await check(lp, app)).missing) == {base, lib}
    assert [copy.key for copy in (await check(lp, app, lib, base)).copies] == [base, lib, app]


async def test_of_everything_as_much_goes_as_can(lp):
    keys = [await put(lp, "app", "1", Depends="lib"), await put(lp, "lib", "1"), await put(lp, "odd", "1", Depends="x")]
    guard, copies = await prepared(lp, keys)
    going, held = await guard.check_all(copies)
    assert ([copy.package for copy in going], list(held)) == (["lib", "app"], ["odd"])


@pytest.mark.parametrize("private", [False, True])
async def test_a_superseded_version_is_read_from_its_files(lp, private):
    for archive in (NIGHTLY, STABLE):
        await lp.control("archive", archive=archive, private=private)
    old = await put(lp, "app", "1:1+a", Depends="gone")
    await put(lp, "app", "1:2")
    assert (await check(lp, old)).message.startswith("app 1:1+a needs gone")


async def test_a_declared_ppa_that_cannot_be_read_is_unknown(lp):
    await lp.control("archive", archive="ppa:others/secret", private=True, subscribed=False)
    await lp.control("archive", archive=STABLE, dependencies=["ppa:others/secret"])
    app = await put(lp, "app", "1")
    guard, copies = await prepared(lp, [app])
    with pytest.raises(Problem, match="ppa:others/secret") as caught:
        await guard.check(copies)
    assert caught.value.reason == "IndexUnreadable"


async def test_a_rollback_names_what_it_would_break(lp):
    old, new = [await put(lp, "lib", version, STABLE) for version in "12"]
    reader = lp.reader(STABLE, token())
    assert (await Guard(reader, reader).check_rollback([new], [old])).is_safe
    app = await put(lp, "app", "1", STABLE, Depends="lib (>= 2)")
    assert (await Guard(reader, reader).check_rollback([new], [old])).broken == (app,)


async def test_a_check_asks_the_api_twice_when_it_has_asked_before(lp):
    app = await put(lp, "app", "1", architectures=BOTH)
    await check(lp, app)
    guard, copies = await prepared(lp, [app])
    await lp.stats()
    await guard.check(copies)
    stats = await lp.stats()
    assert (stats["api_requests"], stats["index_downloads"]) == (2, 0)


async def test_what_is_deleted_and_still_listed_is_gone_until_it_is_copied_back(lp):
    lib = await put(lp, "lib", "1")
    await lp.copy(lib, to=STABLE)
    await lp.publish(STABLE)
    app = await put(lp, "app", "1", Depends="lib")
    await lp.control("delete", lib, archive=STABLE)
    assert not (await check(lp, app)).is_safe
    await lp.copy(lib, to=STABLE)
    assert (await check(lp, app)).is_safe


async def test_what_is_published_there_and_not_listed_yet_counts(lp):
    new = (await put(lp, "lib", "1", STABLE))._replace(version="2")
    app = await put(lp, "app", "1", Depends="lib (<< 2)")
    await lp.upload(new, archive=STABLE)
    assert (await check(lp, app)).is_safe
    await lp.build(new, archive=STABLE)
    await lp.publish(STABLE, indexes=False)
    assert not (await check(lp, app)).is_safe


async def test_a_declared_ppa_that_was_deleted_offers_nothing(lp):
    await put(lp, "lib", "1", "ppa:others/libs")
    await lp.control("archive", archive=STABLE, dependencies=["ppa:others/libs"])
    await lp.control("archive", archive="ppa:others/libs", status="Deleted")
    assert (await check(lp, await put(lp, "app", "1"))).is_safe
    assert not (await check(lp, await put(lp, "app", "2", Depends="lib"))).is_safe


async def test_within_one_ppa_it_names_the_series_that_has_what_is_missing(lp):
    await put(lp, "lib", "1")
    app = await put(lp, "app", "1", Depends="lib")
    assert (await check(lp, app, to=NIGHTLY, series=["resolute"])).message.endswith(f"{NIGHTLY} (noble) has it.")


async def test_each_series_is_told_of_its_own_version(lp):
    await put(lp, "lib", "1", STABLE)
    await put(lp, "app", "1", STABLE, Depends="lib (<< 2)")
    jammy = ReleaseKey("lib", "2~jammy", "jammy")
    await lp.release(jammy)
    message = (await check(lp, jammy, await put(lp, "lib", "2+noble"))).message
    assert "lib 2+noble" in message and "jammy" not in message
