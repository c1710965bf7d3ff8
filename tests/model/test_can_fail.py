"""Each safeguard is taken out in turn, and the machine has to notice."""

from contextlib import suppress

import pytest
from hypothesis.errors import FlakyFailure

from model.dependencies.machine import Dependencies
from model.machine import Promises
from model.promises import Broken
from model.search import LONG_EXAMPLES, SEED, Search, in_words
from model.shipping.machine import Shipping
from model.shipping.pipeline import Pipeline
from model.wire import Fault
from ppaflow.api.stage import Stage
from ppaflow.kube import JOBS, Kube
from ppaflow.launchpad.promotion.guard import Guard, Judgement
from ppaflow.rules import occurrences, plan
from ppaflow.rules.gates import needs, order
from ppaflow.store.state import StateStore
from ppaflow_operator.engine import engine, sweeper
from ppaflow_operator.engine.executor import Executor
from ppaflow_receiver.answers import Refusal
from ppaflow_receiver.journal import Journal

PATIENCE = 200
"""How many histories the search may take. It stops at the first that breaks a promise."""


def remove_the_refusal(monkeypatch):
    store = Journal.store

    async def store_or_not(*arguments):
        with suppress(Refusal):
            await store(*arguments)

    monkeypatch.setattr(Journal, "store", store_or_not)


def remove_the_sweep(monkeypatch):
    monkeypatch.setattr(sweeper, "_news", lambda *_: ())


def remove_the_horizon(monkeypatch):
    monkeypatch.setattr(occurrences, "before_horizon", lambda *_: None)


def remove_the_order(monkeypatch):
    monkeypatch.setattr(order, "_passed_over", lambda _: None)


def remove_the_reasons(monkeypatch):
    held = plan._held
    monkeypatch.setattr(plan, "_held", lambda *arguments: held(*arguments).but(message=None))


def remove_the_floor(monkeypatch):
    save = StateStore._save

    async def save_no_floor(self, state, bookmarks):
        await save(self, state.but(floor=None), bookmarks)

    monkeypatch.setattr(StateStore, "_save", save_no_floor)


def remove_the_uid_precondition(monkeypatch):
    patch = Kube.patch

    async def patch_by_name(self, resource, namespace, name, body, subresource=""):
        if resource == JOBS:
            body.get("metadata", {}).pop("uid", None)
        return await patch(self, resource, namespace, name, body, subresource)

    monkeypatch.setattr(Kube, "patch", patch_by_name)


def remove_the_recheck(monkeypatch):
    monkeypatch.setattr(plan, "_is_confirmed", lambda *_: True)


def remove_the_needs_of_other_members(monkeypatch):
    singles = needs._singles

    def of_one_package(facts, need, member, architecture):
        return singles(facts, need, member, architecture) if member.package == "hello" else ()

    monkeypatch.setattr(needs, "_singles", of_one_package)


def remove_the_digest_of_the_action(monkeypatch):
    monkeypatch.setattr(Stage, "action_digest", "the same for all")


def remove_the_dependency_check(monkeypatch):
    async def find_nothing(self, copies, *_):
        return Judgement((), "", (), tuple(copies))

    monkeypatch.setattr(Guard, "check", find_nothing)


def remove_the_isolation(monkeypatch):
    apply = Executor.apply

    async def apply_one_by_one(self, config, facts, changes):
        """The first refusal ends the pass."""
        changed = set()
        for change in sorted(changes, key=lambda each: each.run.name):
            some, failed = await apply(self, config, facts, [change])
            if failed:
                raise failed[0][1]
            changed |= some
        return changed, []

    monkeypatch.setattr(Executor, "apply", apply_one_by_one)
    monkeypatch.setattr(engine, "PARTS", 1)


def a_delivery_cannot_be_stored(state):
    state.subscribe({"accept"})
    state.upload(webhooks="lose", then=None)
    state.deliver_late_or_again(lost_write=False)


def every_webhook_is_lost(state):
    state.subscribe({"accept"})
    state.upload(until="published", webhooks="lose")


def a_ppa_has_a_past(state):
    state.subscribe({"accept"}, past="published")


def an_older_version_is_built_last(state):
    state.subscribe({"smoke"})
    state.upload()
    state.upload(until="built")
    state.end_jobs()
    state.build(release=1)


def nobody_approves(state):
    state.subscribe({"ship"})
    state.upload(until="published")


def one_packages_runs_are_refused(state):
    state.subscribe({"accept"})
    state.outlast_a_fault("hello", "POST stageruns")


def a_pruned_release_is_copied_back(state):
    state.subscribe({"accept"})
    state.upload(until="published")
    state.delete()
    state.outlast_retention()
    state.copy(then="work")


def a_former_leader_wakes_to_another_job_of_that_name(state):
    state.subscribe({"accept"})
    state.upload(then=Fault("pause", "PATCH jobs"))
    state.work(operator=1)
    state.delete_job(replace=True)
    state.work(operator=0)


def a_release_is_deleted_while_it_awaits_approval(state):
    state.subscribe({"ship"})
    state.upload(until="published")
    state.end_jobs()
    state.delete()
    state.approve()


def one_member_of_a_set_fails_its_test(state):
    state.subscribe(Pipeline(series=("noble",)))
    state.go_through(failing="world")


def the_destination_is_edited_after_the_approval(state):
    state.subscribe(Pipeline(series=("noble",)))
    state.change_under_an_approval("next", ["redirect"])


def a_plugin_comes_without_its_host(state):
    state.subscribe()
    state.go_through(["plugin"])


@pytest.mark.parametrize(
    ("kind", "remove", "history", "promise"),
    [
        pytest.param(Promises, remove_the_refusal, a_delivery_cannot_be_stored, 1, id="refusal"),
        pytest.param(Promises, remove_the_floor, a_pruned_release_is_copied_back, 2, id="floor"),
        pytest.param(
            Promises, remove_the_uid_precondition, a_former_leader_wakes_to_another_job_of_that_name, 2, id="UID"
        ),
        pytest.param(Promises, remove_the_recheck, a_release_is_deleted_while_it_awaits_approval, 3, id="recheck"),
        pytest.param(Promises, remove_the_sweep, every_webhook_is_lost, 4, id="sweep"),
        pytest.param(Promises, remove_the_horizon, a_ppa_has_a_past, 5, id="horizon"),
        pytest.param(Promises, remove_the_order, an_older_version_is_built_last, 6, id="order"),
        pytest.param(Promises, remove_the_reasons, nobody_approves, 7, id="reasons"),
        pytest.param(Promises, remove_the_isolation, one_packages_runs_are_refused, 10, id="isolation"),
        pytest.param(Shipping, remove_the_needs_of_other_members, one_member_of_a_set_fails_its_test, 8, id="needs"),
        pytest.param(
            Shipping, remove_the_digest_of_the_action, the_destination_is_edited_after_the_approval, 8, id="digest"
        ),
        pytest.param(Dependencies, remove_the_dependency_check, a_plugin_comes_without_its_host, 9, id="dependencies"),
    ],
)
def test_a_history_passes_with_the_safeguard_and_fails_without(play, monkeypatch, remove, history, promise):
    play(history)
    remove(monkeypatch)
    with pytest.raises(Broken) as caught:
        play(history)
    assert caught.value.promise == promise


@pytest.mark.skipif(not LONG_EXAMPLES, reason="part of `make model`")
@pytest.mark.timeout(0)
@pytest.mark.parametrize(
    ("kind", "remove"),
    [
        (Promises, remove_the_floor),
        (Promises, remove_the_uid_precondition),
        (Promises, remove_the_recheck),
        (Shipping, remove_the_needs_of_other_members),
        (Shipping, remove_the_digest_of_the_action),
        (Dependencies, remove_the_dependency_check),
    ],
)
def test_the_search_finds_a_history_that_only_the_safeguard_saves(machine, monkeypatch, record_property, remove):
    search = Search(machine)
    with monkeypatch.context() as sabotage:
        remove(sabotage)
        # Hypothesis plays a failing history again, and calls it flaky if parallel requests then fall otherwise.
        with pytest.raises((Broken, FlakyFailure)) as caught:
            search.run(range(SEED, SEED + PATIENCE))
    assert caught.errisinstance(Broken) or caught.group_contains(Broken)
    record_property("line", f"{caught.value} Found after {in_words(search.counts)}.")
    search.run([SEED + search.counts["histories"] - 1])
