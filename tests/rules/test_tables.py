"""A trigger, a gate or an action that lacks one of its rows fails here."""

import pkgutil
from importlib import import_module
from inspect import getmembers, isfunction, signature

import pytest

from ppaflow.api.stage import ACTIONS, Stage, Trigger
from ppaflow.rules import gates
from ppaflow.rules.actions import ACTION_TRAITS
from ppaflow.rules.facts import Facts, Hold
from ppaflow.rules.judge import judge
from ppaflow.rules.triggers import TRAITS, Family
from ppaflow_operator import actions
from ppaflow_operator.actions.notify.messages import HEADLINES
from rules.bench import SERIES, Bench, build, release, stage


def test_every_trigger_has_its_traits_and_its_headline():
    assert set(Trigger) == TRAITS.keys() == HEADLINES.keys()


@pytest.mark.parametrize("trigger", [t for t in TRAITS if TRAITS[t].family in (Family.SUCCESS, Family.FAILURE)])
def test_every_trigger_of_a_release_is_judged(trigger):
    bench = Bench(stage("a", "Stalled", after="1h"))
    facts = Facts(bench.pipeline, bench.state, SERIES, {}, bench.now)
    selector = facts.pipeline.steps["a"].selector.but(trigger=trigger)
    assert judge(facts, selector, release(build())).reason != "StageChanged"


def test_every_gate_is_in_one_list():
    modules = (import_module(f"{gates.__name__}.{each.name}") for each in pkgutil.iter_modules(gates.__path__))
    written = {
        function
        for module in modules
        for name, function in getmembers(module, isfunction)
        if name[0] != "_"
        and list(signature(function).parameters) == ["candidate"]
        and signature(function).return_annotation == Hold | None
    }
    assert written == {*gates.ADMIT, *gates.TURN} and len(written) == len(gates.ADMIT + gates.TURN)


def test_every_action_has_a_field_its_traits_and_its_code():
    fields = {field.alias for field in Stage.model_fields.values() if "Action" in str(field.annotation)}
    assert fields == set(ACTIONS) == ACTION_TRAITS.keys() == actions.ACTIONS.keys()
