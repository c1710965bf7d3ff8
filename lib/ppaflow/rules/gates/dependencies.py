"""A promotion that would leave a package uninstallable. Its action has found that out, and says when to try again."""

from ppaflow.rules.facts import Hold
from ppaflow.rules.gates.candidate import Candidate
from ppaflow.rules.gates.order import passed_over


def hold(candidate: Candidate) -> Hold | None:
    held = candidate.facts.held.get(candidate.run.name)
    return held and (passed_over(candidate) or held)
