from datetime import UTC, datetime, timedelta

import pytest

from ppaflow_operator.engine.queue import AT_ONCE, LONGEST_RETRY, NEVER, Item, Kind, Limit, Queue

ONE, OTHER = Item(Kind.DECIDE, "one"), Item(Kind.DECIDE, "other")
SECOND = timedelta(seconds=1)


class Clock:
    now = datetime(2026, 6, 1, tzinfo=UTC)

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def queue(clock):
    return Queue(clock)


def test_an_item_that_is_added_twice_is_taken_once_at_the_earlier_time_with_the_later_value(queue, clock):
    queue.add(ONE, "old", clock.now + SECOND)
    queue.add(ONE, "new", clock.now + 9 * SECOND)
    assert (queue.take(Kind.DECIDE), queue.due(Kind.DECIDE)) == ({}, clock.now + SECOND)
    clock.now += SECOND
    assert (queue.take(Kind.DECIDE), queue.due(Kind.DECIDE)) == ({ONE: "new"}, NEVER)


def test_a_failing_item_backs_off_alone_however_often_it_is_added(queue, clock):
    for _ in range(20):
        queue.retry(ONE, None)
    queue.add(ONE)
    queue.add(OTHER)
    assert list(queue.take(Kind.DECIDE)) == [OTHER]
    assert LONGEST_RETRY / 2 <= (queue.due(Kind.DECIDE) - clock.now).total_seconds() <= LONGEST_RETRY
    queue.succeeded(ONE)
    queue.add(ONE)
    assert list(queue.take(Kind.DECIDE)) == [ONE]


def test_an_old_failure_does_not_tie_an_item_to_a_far_timer(queue, clock):
    queue.retry(ONE, None)
    queue.take(Kind.DECIDE)
    queue.add(ONE, at=clock.now + timedelta(days=30))
    queue.add(ONE)
    assert list(queue.take(Kind.DECIDE)) == [ONE]


def test_what_a_limit_holds_back_is_neither_taken_nor_due(queue, clock):
    queue.add(ONE, at=clock.now)
    for limit, due in [
        (Limit(not_before=clock.now + SECOND), clock.now + SECOND),
        (Limit(is_free=lambda item: item != ONE), NEVER),
        (Limit(lag=60 * SECOND), clock.now + 60 * SECOND),
    ]:
        assert (queue.take(Kind.DECIDE, limit), queue.due(Kind.DECIDE, limit)) == ({}, due)


def test_a_burst_waits_for_a_lull_but_not_for_ever(queue, clock):
    queue.add(Item(Kind.DELIVERY, "one", "1"))
    assert queue.lull() == AT_ONCE
    for _ in range(3):
        queue.note_overlap()
    began = clock.now
    while queue.lull() > clock.now:
        clock.now += SECOND / 20
        queue.note_overlap()
    assert clock.now - began == 2 * SECOND
