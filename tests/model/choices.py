"""What Hypothesis draws from. A value that is listed twice comes twice as often."""

from hypothesis import strategies as st

from model.specs import STAGES
from model.wire import Fault

STEPS = ("uploaded", "built", "published")
PARTNERS = {"retry": {"page"}, "alarm": {"retry"}, "ask": {"ship"}, "mourn": {"accept"}, "mended": {"page"}}
"""Stages that bear on each other."""

one_of = st.sampled_from
latest = one_of([0, 0, 1, 2, 3])
"""A release, a run or a Job, counting back from the latest."""
operators = one_of([0, 0, 1])
steps = one_of(["published", *STEPS])
webhooks = one_of(["deliver", "deliver", "repeat and reverse", "lose"])


@st.composite
def stage_sets(draw):
    """A few at a time: a history is then quick, and a fault at a random write often hits the same stage again."""
    names = draw(st.permutations(list(STAGES)))[: draw(one_of([2, 3, 5, 8]))]
    return frozenset(names).union(*(PARTNERS.get(name, ()) for name in names if draw(st.booleans())))


def faults(*what):
    writes = st.builds(Fault, one_of(what), st.just("write"), one_of(range(13)), st.booleans())
    kinds = ["POST stageruns", "POST jobs", "PATCH stageruns", "PATCH jobs", "POST launchpad", "DELETE", "GET"]
    return writes | st.builds(Fault, one_of(what), one_of(kinds), one_of([0, 1]), st.booleans())


def faults_in_a_start(*what):
    """On either side of a write that records an intent or carries it out."""
    return st.builds(Fault, one_of(what), one_of(["act", "act", "PATCH stageruns", "POST"]), st.just(0), st.booleans())


any_fault = faults("crash", "timeout", "pause")
afterwards = st.one_of(any_fault, st.just("work"), st.none())
"""The operator works and meets a fault, works, or is not there."""
