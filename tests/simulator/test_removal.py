from datetime import timedelta

import pytest
from lazr.restfulclient.errors import BadRequest

from simulator.harness import NIGHTLY, STABLE


def old(archive):
    return archive.getPublishedSources(source_name="hello", version="1.0")[0]


def copy_old(sim, archive, to="stable"):
    arguments = {"source_name": "hello", "version": "1.0", "to_pocket": "Release", "include_binaries": True}
    sim.archive(to).syncSource(from_archive=archive, **arguments)


def test_deleting_a_superseded_source_renews_only_date_superseded(sim, archive):
    sim.release()
    sim.release("2.0")
    superseded = sim.now
    sim.on_source("delete")
    deleted = sim.now
    sim.publish()
    source = old(archive)
    assert (source.status, source.date_superseded, source.date_made_pending) == ("Deleted", deleted, superseded)
    assert source.scheduled_deletion_date == superseded + timedelta(days=1)


def test_a_source_is_not_scheduled_for_deletion_while_its_binaries_are_served(sim, archive):
    sim.release()
    sim.upload("2.0")
    sim.publish()
    assert (old(archive).status, old(archive).date_made_pending) == ("Superseded", None)
    sim.on_source("delete")
    assert old(archive).date_made_pending is None
    sim.publish()
    assert old(archive).date_made_pending == old(archive).scheduled_deletion_date == sim.now


def test_a_superseded_versions_files_go_in_three_steps(sim, archive):
    sim.release()
    sim.release("2.0")
    assert old(archive).date_removed is None
    removed = sim.now + timedelta(days=1, hours=1)
    sim.now += timedelta(days=9)
    source = old(archive)
    [binary] = source.getPublishedBinaries(active_binaries_only=False)
    assert source.date_removed == binary.date_removed == removed
    with pytest.raises(BadRequest, match="expired files"):
        copy_old(sim, archive)
    urls = [*source.sourceFileUrls(), *binary.binaryFileUrls()]
    assert [sim.download(url).status for url in urls] == [200] * 3
    sim.now += timedelta(days=7)
    assert source.sourceFileUrls() == source.binaryFileUrls() == binary.binaryFileUrls() == []
    assert [sim.download(url).status for url in urls] == [404] * 3


@pytest.mark.parametrize(("days", "kept_by"), [(7, None), (100, "a copy"), (100, "privacy")])
def test_files_that_are_kept_can_be_copied(sim, archive, days, kept_by):
    sim.release()
    if kept_by == "a copy":
        copy_old(sim, archive, "other")
    sim.control("archive", archive=NIGHTLY, private=kept_by == "privacy")
    sim.release("2.0")
    sim.now += timedelta(days=days)
    assert old(archive).date_removed
    copy_old(sim, archive)
    assert sim.stats(f"?archive={STABLE}")["refused_copies"] == []
    assert old(sim.archive("stable")).status == "Pending"


def test_another_source_can_take_over_a_binary(sim, archive):
    sim.release()
    sim.upload("2.0", package="successor", binaries=["hello"])
    sim.build("FULLYBUILT", "2.0", package="successor")
    sim.publish()
    rows = old(archive).getPublishedBinaries(active_binaries_only=False)
    assert (old(archive).status, [row.status for row in rows]) == ("Published", ["Superseded"])
