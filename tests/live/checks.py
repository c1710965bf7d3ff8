"""`make test-live PPA=ppa:owner/name`: does Launchpad behave as the client assumes? Anonymous and read-only.

pytest does not collect this file, because no test of the suite may reach the real Launchpad.
"""

import asyncio
import sys
from itertools import pairwise

from ppaflow.base.errors import Problem
from ppaflow.base.settings import LaunchpadSettings, load_settings
from ppaflow.launchpad.client import Client
from ppaflow.launchpad.publication import observe
from ppaflow.launchpad.reader import Reader
from ppaflow.model.archive import Archive
from ppaflow.model.states import ACTIVE, BUILD_NAMES, PUBLISHED, REMOVED
from ppaflow.model.versions import compare
from ppaflow.rules import progress

SAMPLE = 5


async def first_page(listing):
    rows = await listing.first_page()
    assert rows, "nothing is listed; choose a PPA with recent, published uploads"
    return rows


async def published(reader):
    return await first_page(reader.sources(SAMPLE, status=PUBLISHED, order_by_date=True))


async def uploaded(reader):
    rows = await first_page(reader.sources(50, order_by_date=True))
    row = next((row for row in rows if row.source.upload), None)
    assert row, "its newest sources are all copies; choose a PPA that people upload to"
    return row


async def the_archive_is_readable(reader):
    info = await reader.info()
    assert info.has_signing_key, info


async def series_have_numbers_and_end(reader):
    series = await reader.client.series()
    assert series.resolve("24.04") == "noble", series.by_name
    assert series.supported() and not series.is_open("mantic"), series.by_name


async def sources_page_by_date(reader):
    whole = await first_page(reader.sources(SAMPLE, order_by_date_ascending=True))
    paged = reader.sources(1, order_by_date_ascending=True)
    assert (await paged.until(lambda _: paged.pages == 2))[:SAMPLE] == whole, "pages skip or repeat rows"
    assert all(a.source.created_at <= b.source.created_at for a, b in pairwise(paged.rows)), "dates do not rise"
    assert not (unknown := {row.source.status for row in paged.rows} - ACTIVE - REMOVED), unknown


async def sources_are_filtered_and_counted(reader):
    key, source = (await published(reader))[0]
    exact = await reader.sources(source_name=key.package, version=key.version, exact_match=True).all()
    assert {row.key[:2] for row in exact} == {key[:2]}, exact
    since = await reader.sources(created_since_date=source.created_at).all()
    assert source.id in {row.source.id for row in since}, "created_since_date leaves out its own date"
    assert (await reader.count_sources(created_since_date=source.created_at))[0] == len(since), "the count differs"


async def a_package_is_listed_by_falling_version(reader):
    package = (await published(reader))[0].key.package
    rows = await first_page(reader.versions(package))
    assert all(compare(a.key.version, b.key.version) >= 0 for a, b in pairwise(rows)), [row.key for row in rows]


async def builds_are_listed_newest_first_and_counted(reader):
    rows = await first_page(reader.builds(50))
    assert all(a.created_at >= b.created_at for a, b in pairwise(rows)), "dates do not fall"
    assert not (unknown := {row.build.state for row in rows} - BUILD_NAMES.keys()), unknown
    assert (await reader.build(rows[-1].build.id)).key == rows[-1].key, "a build loads as another"
    assert (await reader.counters()).succeeded, "no build is counted as successful"


async def an_upload_leads_to_its_source_and_builds(reader):
    key, source = await uploaded(reader)
    upload = await reader.upload(f"/ubuntu/{key.series}/+upload/{source.upload}")
    assert upload and upload.key == key and upload.archive_link.endswith(reader.archive.path), upload
    builds = await reader.builds_of(source.id)
    assert all(row.key == key and row.created_at >= source.created_at for row in builds), builds
    assert len(await reader.build_summaries([source.id])) == 1, "the source has no build summary"


async def a_dsc_gives_its_architectures(reader):
    assert await reader.makes_arch_all((await published(reader))[0].source.id) is not None, "it could not be read"


async def published_releases_are_in_the_apt_index(reader):
    """Read together and singly, which takes different requests."""
    keys = [row.key for row in await published(reader)]
    together = await observe(reader, keys, {})
    verdicts = {key: progress.published(together[key], together[key].builds) for key in keys}
    key = next((key for key in keys if verdicts[key].holds), None)
    assert key, {str(key): verdict.message for key, verdict in verdicts.items()}
    assert (await observe(reader, [key], {}))[key] == together[key], f"{key} differs when read singly"


CHECKS = (
    the_archive_is_readable,
    series_have_numbers_and_end,
    sources_page_by_date,
    sources_are_filtered_and_counted,
    a_package_is_listed_by_falling_version,
    builds_are_listed_newest_first_and_counted,
    an_upload_leads_to_its_source_and_builds,
    a_dsc_gives_its_architectures,
    published_releases_are_in_the_apt_index,
)


async def count_failures(reader):
    failures = 0
    for check in CHECKS:
        name = check.__name__.replace("_", " ")
        try:
            await check(reader)
            print(f"ok      {name}")
        except (AssertionError, Problem) as error:
            failures += 1
            print(f"FAILED  {name}: {error}")
            if check is the_archive_is_readable:
                break
    return failures


async def main(archive):
    async with Client.connect(load_settings(LaunchpadSettings)) as client:
        print(f"Reading {archive} at {client.root}")
        return await count_failures(Reader(client, archive))


if __name__ == "__main__":
    try:
        chosen = Archive.parse(" ".join(sys.argv[1:]))
    except ValueError as error:
        sys.exit(f"Give a public PPA as PPA=ppa:owner/name. {error}")
    sys.exit(bool(asyncio.run(main(chosen))))
