"""What a gate is given."""

from collections.abc import Sequence
from typing import NamedTuple

from ppaflow.api.run import StageRun
from ppaflow.rules.facts import Facts, Verdict
from ppaflow.rules.pipeline import Step


class Candidate(NamedTuple):
    facts: Facts
    step: Step
    run: StageRun
    verdict: Verdict
    """The run's trigger, on the latest facts."""
    ahead: Sequence[StageRun] = ()
    """For the gates of its turn: the stage's admitted runs for lower versions."""
    behind: Sequence[StageRun] = ()
