"""Versions, series, match and Launchpad's states."""

import pytest

from ppaflow.api.fields import Match
from ppaflow.base.errors import Stall
from ppaflow.model.states import BUILD_STATES, UPLOAD_STATES, Outcome, build_outcome, can_follow, name_of
from ppaflow.model.versions import by_version
from ppaflow.rules.match import mismatch, normalise
from rules.bench import SERIES


def test_versions_sort_as_dpkg_sorts_them():
    ordered = ["1.0~rc1", "1.0", "1.0A", "1.0a", "1.0+git1", "1.0+rc1", "1.1", "1.9", "1.10", "2.0", "1:0.9"]
    assert sorted(set(ordered), key=by_version) == ordered


def test_series_by_name_or_number():
    assert {SERIES.resolve(each) for each in ("noble", "Noble", " 24.04 ")} == {"noble"}
    with pytest.raises(Stall, match=r"no series nobel\. Did you mean noble\?"):
        SERIES.resolve("nobel")


@pytest.mark.parametrize(
    ("match", "passes"),
    [
        pytest.param({}, True, id="nothing matches all"),
        pytest.param({"packages": ["other", "libsigc++-2.0"]}, True, id="any one in a field"),
        pytest.param({"packages": ["lib*"], "series": ["jammy"]}, False, id="and every field"),
        pytest.param({"packages": ["libsigc"]}, False, id="the whole name"),
        pytest.param({"packages": ["lib*", "! *-2.0"]}, False, id="an exclusion wins"),
        pytest.param({"packages": ["!other"]}, True, id="exclusions alone allow the rest"),
        pytest.param({"packages": [" LibSigC* "]}, True, id="names as people type them"),
        pytest.param({"versions": ["1.0a"]}, False, id="versions keep their case"),
        pytest.param({"series": ["24.*"]}, True, id="a glob of numbers"),
        pytest.param({"series": ["!24.04"]}, False, id="an excluded number"),
        pytest.param({"architectures": ["amd64"]}, False, id="amd64v3 is not amd64"),
    ],
)
def test_match(match, passes):
    assert (
        mismatch([normalise(Match(**match), SERIES)], "libsigc++-2.0", "1.0A", "noble", "amd64v3") is None
    ) is passes


def test_a_refusal_names_the_filter_and_the_value():
    matches = [Match(packages=("h*",)), Match(series=("jammy",))]
    assert mismatch(matches, "hello", "1.0", "noble") == "match.series [jammy] does not allow noble"


@pytest.mark.parametrize("spelling", ["FULLYBUILT", "Successfully built", "Fully built"])
def test_a_state_has_three_spellings(spelling):
    assert name_of(BUILD_STATES, spelling) == "FULLYBUILT"


def test_an_unknown_state_is_neither_success_nor_failure():
    assert (name_of(BUILD_STATES, "Pondering"), build_outcome("Pondering")) == (None, Outcome.UNKNOWN)


def test_only_a_successful_build_is_final():
    assert all(can_follow(BUILD_STATES, "NEEDSBUILD", name) for name in BUILD_STATES)
    assert [name for name in BUILD_STATES if not can_follow(BUILD_STATES, name, "NEEDSBUILD")] == ["FULLYBUILT"]


def test_an_accepted_upload_becomes_done_and_never_rejected():
    assert [name for name in UPLOAD_STATES if can_follow(UPLOAD_STATES, "ACCEPTED", name)] == ["ACCEPTED", "DONE"]
