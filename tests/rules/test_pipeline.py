"""Defaults, inheritance, event types, and each mistake that is refused."""

import pytest

from ppaflow.rules.compiler import BadSpec
from rules.bench import NOTIFY, PROMOTE, after, pipeline, stage

REFUSALS = {
    "two stages have this name": ([stage(), stage()], "name"),
    "there is no stage smok": ([stage(), after("smok")], "needs"),
    "ship -> ship is a cycle": ([after("ship")], "needs"),
    "is a cycle": ([stage(needs=["ship"]), after("smoke")], "needs"),
    "exactly one of": ([stage(**NOTIFY, **PROMOTE)], "promote"),
    "give the stage a trigger": ([stage(when=None)], "when"),
    "different triggers": ([stage(), stage("page", "BuildFailed"), after("smoke", "page")], "needs"),
    "cannot need one on Built": ([stage(), stage("page", "StageFailed", needs=["smoke"])], "needs"),
    "retryBuild runs on BuildFailed": ([stage(retryBuild={})], "when"),
    "retryBuild cannot run per Version": ([stage(when=None, per="Version", retryBuild={})], "per"),
    "SourceAccepted cannot run per Architecture": ([stage(when="SourceAccepted", per="Architecture")], "per"),
    "UploadRejected cannot run per Version": ([stage(when="UploadRejected", per="Version")], "per"),
    "Set needs match.packages": ([stage(per="Set")], "per"),
    "without globs": ([stage(per="Set", match={"packages": ["acme", "acme-*"]})], "per"),
    "only a stage on Stalled": ([stage(after="1h")], "after"),
    "how long a release may take": ([stage(when="Stalled")], "after"),
    "Did you mean noble": ([stage(match={"series": ["nobel"]})], "match.series"),
    "promote cannot run on BuildFailed": ([stage(when="BuildFailed", **PROMOTE)], "when"),
    "a copy takes every architecture": ([stage(per="Architecture", **PROMOTE)], "per"),
    "name another archive": ([stage(promote={"archive": "ACME/nightly"})], "promote"),
    "write a list of series": ([stage(promote={"series": {"noble": True}})], "promote.series"),
    "no series jamy": ([stage(promote={"series": ["jamy"]})], "promote.series"),
}


@pytest.mark.parametrize("words", REFUSALS)
def test_a_refusal_names_the_stage_and_the_field(words):
    stages, field = REFUSALS[words]
    with pytest.raises(BadSpec, match=words) as raised:
        pipeline(*stages)
    _, index, *path = raised.value.path
    assert ".".join(path) == field
    assert raised.value.message.startswith(f"Stage {stages[index]['name']}, {field}: ")


@pytest.mark.parametrize(
    ("stages", "spec", "reason"),
    [
        ([stage(**PROMOTE)], {}, "CredentialsRequired"),
        ([stage(when=None, retryBuild={})], {}, "CredentialsRequired"),
        ([], {"webhook": {"managed": True}}, "CredentialsRequired"),
        ([], {"match": {"series": ["!nobel"]}}, "UnknownSeries"),
    ],
)
def test_what_the_subscription_lacks(stages, spec, reason):
    with pytest.raises(BadSpec) as raised:
        pipeline(*stages, credentialsSecretRef=None, **spec)
    assert raised.value.reason == reason


@pytest.mark.parametrize(
    ("stages", "expected"),
    [
        pytest.param([stage("ship")], "Built Release Versions", id="a Job on success is ordered"),
        pytest.param([stage("ship", **NOTIFY)], "Built Release Any", id="a message is not"),
        pytest.param([stage("ship", "BuildFailed")], "BuildFailed Release Any", id="nor a Job on failure"),
        pytest.param([stage("ship", None, retryBuild={})], "BuildFailed Architecture Any", id="a retry is per build"),
        pytest.param(
            [after("a", "b"), stage("a", "Published"), stage("b")], "Published Release Versions", id="the later"
        ),
        pytest.param([stage(when="BinaryAccepted"), after("smoke")], "Built Release Versions", id="all binaries"),
    ],
)
def test_defaults(stages, expected):
    *_, step = pipeline(*stages).steps.values()
    assert f"{step.name} {step.selector.trigger} {step.selector.per} {step.order}" == f"ship {expected}"


def test_a_start_rests_on_the_runs_that_could_forbid_it():
    made = pipeline(
        stage("job"),
        stage("tell", **NOTIFY),
        stage("retry", None, retryBuild={}),
        stage("fixed", "Recovered", **NOTIFY),
    )
    found = {name: made.rests_on(step) for name, step in made.steps.items()}
    assert found == {"job": {"job"}, "tell": set(), "retry": {"retry"}, "fixed": {"retry"}}


def test_a_set_is_the_named_packages_that_the_subscription_allows():
    narrowed = pipeline(stage(per="Set", match={"packages": ["acme-a", "other"]}), match={"packages": ["acme-*"]})
    assert narrowed.set_packages == {"acme-a"}


@pytest.mark.parametrize(
    ("given", "series"),
    [("supported", ("Supported",)), ("Jammy", ("jammy",)), ([24.1, "24.04"], ("oracular", "noble"))],
)
def test_promotion_series_as_yaml_reads_them(given, series):
    assert pipeline(stage(promote={"series": given})).steps["smoke"].to_series == series


@pytest.mark.parametrize(
    ("triggers", "types"),
    [
        ("Built Published", "binary-build:0.1::fullybuilt"),
        ("SourceAccepted BinaryAccepted", "binary-package-upload:0.1 source-package-upload:0.1::accepted"),
        ("SourceAccepted UploadRejected", "source-package-upload:0.1"),
        ("UploadRejected UploadUnapproved", "binary-package-upload:0.1 source-package-upload:0.1"),
        (
            "BuildFailed",
            " ".join(
                f"binary-build:0.1::{end}" for end in ("cancelled", "chrootwait", "failedtobuild", "failedtoupload")
            ),
        ),
        ("StageFailed", ""),
    ],
)
def test_the_fewest_event_types_never_pair_a_type_with_its_sub_scope(triggers, types):
    stages = (stage(when.lower(), when) for when in triggers.split())
    assert pipeline(*stages).event_types == tuple(f"archive:{each}" for each in types.split())


@pytest.mark.parametrize("field", ["packages", "versions", "series", "architectures"])
def test_a_blank_pattern_is_refused_by_its_field(field):
    match = {"match": {field: [" "]}}
    for stages, spec, path in (([], match, ("match", field)), ([stage(**match)], {}, ("stages", 0, "match", field))):
        with pytest.raises(BadSpec, match=f"match.{field}: a pattern is blank") as raised:
            pipeline(*stages, **spec)
        assert raised.value.path == path
