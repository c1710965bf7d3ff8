"""What stands between a waiting run and its start. A gate is a file here and a place in a list. The first hold wins."""

from collections.abc import Callable

from ppaflow.rules.facts import Hold
from ppaflow.rules.gates import (
    approval,
    brakes,
    cancellation,
    delay,
    floor,
    freeze,
    needs,
    order,
    origin,
    published,
    request,
    soak,
    trigger,
)
from ppaflow.rules.gates.candidate import Candidate

Gate = Callable[[Candidate], Hold | None]

ADMIT: tuple[Gate, ...] = (
    cancellation.hold,
    approval.rejected,
    request.hold,
    floor.hold,
    trigger.hold,
    needs.hold,
    brakes.shadow,
    origin.hold,
    published.hold,
    order.outdated_snapshot,
    brakes.suspended_stage,
    soak.hold,
    freeze.hold,
    approval.hold,
    brakes.hold,
    order.held_aside,
)
"""A run that one of these holds blocks no other."""
TURN: tuple[Gate, ...] = (order.hold, delay.hold)
"""A run that one of these holds keeps its place in its lane."""


def first_hold(gates: tuple[Gate, ...], candidate: Candidate) -> Hold | None:
    for gate in gates:
        if hold := gate(candidate):
            return hold
    return None
