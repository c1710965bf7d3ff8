"""What each release stored must open whole, and must lead to no second run. Add a file for every new format."""

import json
from pathlib import Path

import pytest
import yaml

from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import PackageRelease
from ppaflow.api.run import StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.names import PACKAGE_LABEL, package_label, state_name
from ppaflow.kube import merge_patch
from ppaflow.model.series import Series, SeriesTable
from ppaflow.rules.compiler import compile_pipeline
from ppaflow.rules.facts import Facts, listing_of
from ppaflow.rules.plan import decide
from ppaflow.rules.state import State, with_horizons
from ppaflow.store.records import STATE_KEY, histories
from ppaflow.store.state import BOOKMARKS_KEY, Bookmarks

SERIES = SeriesTable([Series("noble", "24.04", True, True)])


class Stored:
    def __init__(self, path):
        self.bodies = list(yaml.safe_load_all(path.read_text()))
        (self.subscription,) = self.parsed(PPASubscription)
        (self.config_map,) = self.of("ConfigMap")
        self.state = State.model_validate_json(self.config_map["data"][STATE_KEY])

    def of(self, kind):
        bodies = [body for body in self.bodies if body["kind"] == kind]
        assert bodies
        return bodies

    def parsed(self, kind):
        return [kind.model_validate(body) for body in self.of(kind.resource.kind)]


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: path.stem)
def stored(request):
    return Stored(request.param)


def lost_or_changed(before, after):
    """What a merge patch back to `before` would have to set. Fields that are new in `after` are no loss."""

    def without_deletions(patch):
        kept = {key: without_deletions(value) if isinstance(value, dict) else value for key, value in patch.items()}
        return {key: value for key, value in kept.items() if value not in (None, {})}

    return without_deletions(merge_patch(after, before))


@pytest.mark.parametrize("kind", [PackageUploadEvent, PackageRelease, StageRun])
def test_records_open_whole(stored, kind):
    for body, record in zip(stored.of(kind.resource.kind), stored.parsed(kind), strict=True):
        assert lost_or_changed({part: body[part] for part in ("spec", "status")}, record.dump()) == {}


def test_the_state_opens_whole(stored):
    state, bookmarks = (stored.config_map["data"][key] for key in (STATE_KEY, BOOKMARKS_KEY))
    assert stored.state.model_dump_json(exclude_defaults=True) == state
    assert lost_or_changed(json.loads(bookmarks), Bookmarks.model_validate_json(bookmarks).dump()) == {}


def test_each_object_is_found_where_it_was_stored(stored):
    where = stored.state.subscription, stored.state.archive
    assert state_name(*where) == stored.config_map["metadata"]["name"]
    for record in (*stored.parsed(PackageRelease), *stored.parsed(StageRun)):
        assert record.key.object_name(*where) == record.name
        assert package_label(record.spec.package) == record.metadata.labels[PACKAGE_LABEL]


def test_no_horizon_moves_and_no_run_is_made_again(stored):
    pipeline, now = compile_pipeline(stored.subscription.spec, SERIES), stored.state.cursor
    assert with_horizons(stored.state, pipeline, now).horizons == stored.state.horizons
    releases, runs = stored.parsed(PackageRelease), stored.parsed(StageRun)
    keys = [release.key for release in releases]
    fresh = {*keys, *(listing_of(key.package) for key in keys)}

    def changed_runs(runs):
        facts = Facts(pipeline, stored.state, SERIES, histories(releases, runs), now, fresh=fresh)
        changes = decide(facts, "default", facts.histories.keys(), keys).changes
        return {(*run.key[:8], status.phase, status.reason) for run, status, _ in changes}

    assert changed_runs(runs) <= {(*run.key[:8], run.phase, run.status.reason) for run in runs}
    assert {each[:8] for each in changed_runs([])} == {run.key[:8] for run in runs if not run.spec.upload}
