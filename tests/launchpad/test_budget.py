"""Who gets turns, and how many."""

from collections import Counter
from datetime import timedelta

import pytest
from prometheus_client import REGISTRY

from launchpad.world import World
from ppaflow.launchpad.budget import Budget, Ticket

FEW = 10


class Line(World):
    def __init__(self):
        super().__init__()
        self.budget = Budget("test", 2.5, FEW, self.clock)
        self.woken = []

    def tickets(self, archives):
        return [Ticket(self.budget, each, lambda each=each: self.woken.append(each)) for each in archives]

    def spend(self, requests):
        for _ in range(requests):
            self.budget.spend()

    def turns(self, tickets, seconds, cost=3, urgent=0):
        """They always have work. `urgent` requests are sent each second without a turn."""
        turns = []
        for tick in range(seconds * 5):
            self.now += timedelta(seconds=0.2)
            self.spend(urgent if tick % 5 == 0 else 0)
            for ticket in tickets:
                if self.budget.due(ticket, "poll") <= self.now and self.budget.take(ticket, "poll"):
                    turns.append(ticket)
                    self.spend(cost)
        return turns


@pytest.fixture
def line():
    return Line()


def crowd(line, archives=range(20)):
    """Past the moment when they were still few."""
    tickets = line.tickets(archives)
    line.turns(tickets, 15)
    return tickets


@pytest.mark.parametrize("cost", [1, 3, 10])
def test_turns_use_the_budget_whatever_they_cost(line, cost):
    assert len(line.turns(crowd(line), 60, cost)) * cost == pytest.approx(150, abs=cost + 3)


def test_turns_get_what_urgent_requests_leave(line):
    assert len(line.turns(crowd(line), 60, urgent=2)) * 3 == pytest.approx(30, abs=6)


def test_turns_come_to_all_however_much_is_urgent(line):
    tickets = crowd(line, range(12))
    assert set(line.turns(tickets, 125, urgent=50)) == set(tickets)


def test_an_archive_with_many_subscriptions_gets_no_more_than_another(line):
    tickets = crowd(line, ["crowded"] * 12 + ["one", "two"])
    turns = line.turns(tickets, 60)
    by_archive = Counter(ticket.archive for ticket in turns).values()
    assert max(by_archive) - min(by_archive) <= 1
    assert set(turns) == set(tickets)


def test_few_subscriptions_never_wait(line):
    assert len(line.turns(line.tickets(range(FEW)), 2)) == FEW * 10


@pytest.mark.parametrize("has_left", [True, False])
def test_subscriptions_that_are_gone_or_quiet_do_not_count(line, has_left):
    stays, *others = crowd(line)
    for ticket in others if has_left else ():
        line.budget.leave(ticket)
    line.turns([stays], 0 if has_left else 120)
    assert len(line.turns([stays], 2)) == 10


def test_those_that_do_not_come_for_their_turns_hold_up_nobody_and_are_woken(line):
    (stuck, *_), (last,) = crowd(line), line.tickets(["last"])
    line.budget.take(stuck, "sweep")
    line.woken.clear()
    assert line.turns([last], 45)
    assert stuck.archive in line.woken
    assert [line.budget.take(stuck, "sweep") for _ in range(2)] == [True, False]


def test_at_most_two_wake_for_a_turn(line):
    tickets = crowd(line)
    dues = [line.budget.take(each, "poll") or line.budget.due(each, "poll") for each in tickets if each.wanted]
    assert len(dues) > 15
    assert 1 <= sum(due < line.now + timedelta(seconds=10) for due in dues) <= 2


def test_turns_go_on_after_the_clock_has_stepped_back(line):
    tickets = crowd(line)
    line.now -= timedelta(hours=1)
    assert len(line.turns(tickets, 12)) == pytest.approx(10, abs=1)


def test_the_metric_is_the_length_of_a_round(line):
    line.turns(crowd(line), 60)
    wait = REGISTRY.get_sample_value("ppaflow_launchpad_budget_wait_seconds", {"budget": "test"})
    assert wait == pytest.approx(20 * 3 / 2.5, abs=1.5)
