"""Promise 9: a promotion never leaves the destination with a package that apt cannot install."""

import pytest

from model.dependencies.machine import Dependencies
from model.wire import Fault


@pytest.fixture
def kind():
    return Dependencies


def holds(state):
    return ", ".join(sorted(map(repr, state.destination().values())))


def test_a_plugin_waits_for_its_host(play):
    def history(state):
        state.subscribe()
        state.go_through(["plugin"])
        assert holds(state) == ""
        state.go_through(["host", "tool for a newer Ubuntu"])
        assert holds(state) == "host 1, plugin 1"

    play(history)


@pytest.mark.parametrize("host", ["host with a new ABI", "host that breaks plugins"])
def test_a_host_and_the_plugin_that_it_would_break_go_together(play, host):
    def history(state):
        state.subscribe(seeded=True)
        state.go_through([host])
        assert holds(state) == "host 1, plugin 1, tool 1"
        state.go_through(["plugin"])
        assert holds(state) == "host 2, plugin 2, tool 1"

    play(history)


def test_a_pair_that_has_begun_is_finished_though_one_of_it_is_superseded(play):
    def history(state):
        state.subscribe(seeded=True)
        state.cut_a_joint_promotion_short(Fault("crash", "POST launchpad", after=True), ["plugin for the next ABI"])
        assert holds(state) == "host 2, plugin 2, tool 1"

    play(history)


def test_what_was_broken_already_holds_nothing_back(play):
    def history(state):
        state.subscribe(forced="tool for a newer Ubuntu")
        state.go_through(["host", "tool for a newer Ubuntu"])
        assert holds(state) == "host 1, tool 2"

    play(history)
