"""A history played through the rules, without Launchpad."""

from datetime import UTC, datetime, timedelta

import pytest

from ppaflow.api.release import Build, Release, ReleaseKey, Source
from ppaflow.api.subscription import SubscriptionSpec
from ppaflow.gather.removals import with_first_removals
from ppaflow.launchpad.rows import SourceRow
from ppaflow.model.series import SeriesTable
from ppaflow_cli.commands.preview.replay import replay
from ppaflow_sandbox.subscription import job_stage
from rules.bench import SERIES

START = datetime(2026, 6, 1, tzinfo=UTC)


def at(hour):
    return START + timedelta(hours=hour)


def released(package, hour):
    """Accepted at that hour, built in the next two, and published in the third."""
    done = {"state": "Successfully built", "published_at": at(hour + 3), "installable": True}
    builds = [Build(id=n, architecture=name, built_at=at(hour + n), **done) for n, name in ((1, "amd64"), (2, "arm64"))]
    source = Source(id=hour, status="Published", created_at=at(hour), published_at=at(hour + 3))
    return Release(key=ReleaseKey(package, "1.0", "noble"), source=source, builds=builds)


def played(stages, *releases, **spec):
    spec = SubscriptionSpec.model_validate({"archive": "ppa:acme/nightly", "stages": stages, **spec})
    runs = replay(spec, SeriesTable(), {each.key: each for each in releases}, START, at(100))
    return sorted((run.spec.stage, run.spec.package or "", run.phase, run.status.finished_at) for run in runs)


@pytest.mark.parametrize(
    ("trigger", "hours"),
    [("SourceAccepted", [1]), ("BinaryAccepted", [2, 3]), ("Built", [3]), ("SourcePublished", [4]), ("Published", [4])],
)
def test_a_stage_runs_when_its_trigger_came_to_hold(trigger, hours):
    assert played([job_stage("s", trigger)], released("a", 1)) == [("s", "a", "Shadowed", at(hour)) for hour in hours]


def test_a_run_that_needs_a_set_goes_when_another_package_completes_it():
    stages = [job_stage("together", "Published", per="Set"), job_stage("each", needs=["together"], per="Release")]
    assert played(stages, released("a", 1), released("b", 10), match={"packages": ["a", "b"]}) == [
        ("each", "a", "Shadowed", at(13)),
        ("each", "b", "Shadowed", at(13)),
        ("together", "", "Shadowed", at(13)),
    ]


def test_a_version_is_gone_from_when_its_successor_was_published_not_from_the_later_domination():
    old = released("a", 1)
    old = old.but(source=old.source.but(status="Superseded", removed_at=at(4) + timedelta(seconds=1)))
    successor = SourceRow(old.key._replace(version="1.1"), released("a", 1).source)
    assert played([job_stage("s", "Published")], *with_first_removals([old], lambda _: [successor])) == []


def test_a_group_goes_when_the_series_that_it_waits_for_is_deleted():
    def version(number, series, hour, **source):
        each = released("a", hour)
        return each.but(key=ReleaseKey("a", f"{number}~{series}1", series), source=each.source.but(**source))

    noble = version(1, "noble", 1, status="Superseded", removed_at=at(13))
    jammy = version(1, "jammy", 1, status="Deleted", removed_at=at(50))
    spec = SubscriptionSpec(archive="ppa:acme/nightly", stages=[job_stage("s", "Published", per="Version")])
    runs = replay(spec, SERIES, {each.key: each for each in (noble, jammy, version(2, "noble", 10))}, START, at(100))
    assert [(run.spec.version, run.status.finished_at) for run in runs] == [("1", at(4)), ("2", at(50))]
