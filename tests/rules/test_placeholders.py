import json
import random

import pytest

from ppaflow.api.stage import JobAction, Per
from ppaflow.rules.compiler import BadSpec
from ppaflow.rules.placeholders import MAX_DEPTH, MAX_FILLED, VARIABLES, BadPlaceholder, check, fill, variables
from ppaflow_operator.actions.job.manifest import manifest
from rules.bench import pipeline, stage

CONTEXT = {"version": "1:2.0~rc1", "series": "noble", "seriesVersion": "24.04", "architecture": "ppc64el"}


def job(image="busybox", container=(), **pod):
    return {"spec": {"template": {"spec": {"containers": [{"name": "c", "image": image, **dict(container)}], **pod}}}}


def test_a_job_gets_them_in_its_images_and_node_selector_alone():
    theirs = {
        "args": ["$(PPAFLOW_VERSION)", "$(PPAFLOW_MINE)", "$$(PPAFLOW_SERIES)"],
        "workingDir": "/$(PPAFLOW_SERIES)",
    }
    written = job(
        "ubuntu:$(PPAFLOW_SERIES_VERSION)",
        theirs,
        initContainers=[{"name": "i", "image": "acme/$(PPAFLOW_ARCHITECTURE):$(PPAFLOW_VERSION_TAG)"}],
        nodeSelector={"kubernetes.io/arch": "$(PPAFLOW_NODE_ARCH)", "pool": "$(PPAFLOW_SERIES)"},
    )
    template = pipeline(stage(per="Architecture", job=written)).steps["smoke"].stage.job
    pod = manifest(template, "a", "nightly", "smoke", CONTEXT)["spec"]["template"]["spec"]
    assert pod["containers"][0].items() >= ({"image": "ubuntu:24.04"} | theirs).items()
    assert pod["initContainers"][0]["image"] == f"acme/ppc64el:{variables(CONTEXT)['PPAFLOW_VERSION_TAG']}"
    assert pod["nodeSelector"] == {"kubernetes.io/arch": "ppc64le", "pool": "noble"}
    assert {each["name"] for each in pod["containers"][0]["env"]} == set(VARIABLES)
    assert template == JobAction.model_validate(written)


@pytest.mark.parametrize(
    ("image", "per", "said"),
    [
        ("u:$(PPAFLOW_SEREIS)", "Release", "is not a placeholder. Did you mean $(PPAFLOW_SERIES)?"),
        ("u:$( ppaflow_series )", "Release", "Did you mean $(PPAFLOW_SERIES)?"),
        ("u:$(PPAFLOW_SERIES", "Release", "lacks its closing bracket"),
        ("u:${PPAFLOW_SERIES}", "Release", "write $(PPAFLOW_SERIES)"),
        ("u:$(PPAFLOW_VERSION)", "Release", "cannot be used here"),
        ("u:$(PPAFLOW_NODE_ARCH)", "Release", "It needs per: Architecture."),
        ("u:$(PPAFLOW_SERIES)", "Version", "a run per Version has no $(PPAFLOW_SERIES)"),
        ("u:$(PPAFLOW_VERSION_TAG)", "Snapshot", "a run per Snapshot has no"),
    ],
)
def test_a_mistake_is_refused_where_it_is(image, per, said):
    with pytest.raises(BadSpec) as refusal:
        pipeline(stage(per=per, job=job(image)))
    assert said in refusal.value.message
    assert refusal.value.path == ("stages", 0, "job", "spec", "template", "spec", "containers", 0, "image")


@pytest.mark.parametrize("spec", [{"template": 3}, {"template": {"spec": {"containers": ["x"], "nodeSelector": 1}}}])
def test_a_malformed_job_is_left_to_its_dry_run(spec):
    assert pipeline(stage(job={"spec": spec})).steps["smoke"]


def test_any_value_arrives_whole_and_is_not_searched_again():
    chance = random.Random(1)
    plain = ['"', "\\", "\\1", "\n", ")", "(", "$ ", "$(date)", "$$x", "é", "}", "PPAFLOW_STAGE"]
    names = sorted(VARIABLES.keys() - {"PPAFLOW_CONTEXT"})

    def made(values, depth):
        """A template, and what it should become."""
        kind = chance.randrange(4 if depth else 2)
        if kind == 0:
            return (scalar := chance.choice([None, True, 1.5, 7])), scalar
        if kind == 1:
            pieces = [(each, each) for each in plain]
            pieces += [(f"$({name})", values[name]) for name in names] + [("$$(PPAFLOW_X)", "$(PPAFLOW_X)")]
            return tuple(map("".join, zip(*chance.choices(pieces, k=5), strict=True)))
        sides = list(map(list, zip(*(made(values, depth - 1) for _ in range(3)), strict=True)))
        return sides if kind == 2 else [dict(zip(("a", "$(PPAFLOW_STAGE)", ""), s, strict=True)) for s in sides]

    for _ in range(300):
        values = {name: "".join(chance.choices([*plain, "$", "$(PPAFLOW_SERIES)"], k=3)) for name in names}
        template, wanted = made(values, 3)
        before = json.dumps(template)
        check(template, Per.ARCHITECTURE)
        assert (fill(template, values), json.dumps(template)) == (wanted, before)


def nested(levels, width):
    value = "x"
    for _ in range(levels):
        value = [value] * width
    return value


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ("$(" * MAX_FILLED, "256,000 characters"),
        ("$(PPAFLOW_STAGE)" * 1000, "256,000 characters"),
        (["$(PPAFLOW_CONTEXT)"] * 3, "256,000 characters"),
        # As YAML's aliases make it. Visiting all of it would never end.
        (nested(30, 10), "256,000 characters"),
        (nested(MAX_DEPTH + 1, 1), "32 deep"),
    ],
    ids=["long", "many", "contexts", "aliases", "deep"],
)
def test_too_large_a_template_is_refused(template, said):
    check([nested(MAX_DEPTH - 1, 1), "$(PPAFLOW_CONTEXT)" * 2, "$(" * 30_000], Per.RELEASE)
    with pytest.raises(BadPlaceholder, match=said):
        check(template, Per.RELEASE)
