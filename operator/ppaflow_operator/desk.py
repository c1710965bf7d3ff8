"""One subscription's working state, which the steps of a pass share."""

from dataclasses import dataclass, field

from ppaflow.api.release import ReleaseKey
from ppaflow.api.subscription import PPASubscription
from ppaflow_operator.access import Access
from ppaflow_operator.agenda import Agenda
from ppaflow_operator.inbox import Inbox
from ppaflow_operator.ledger import Ledger
from ppaflow_operator.memory import Memory
from ppaflow_operator.polls import Polls
from ppaflow_operator.services import Services
from ppaflow_operator.setup import Setup


@dataclass
class Desk:
    """All that it holds can be rebuilt from the cluster and Launchpad."""

    services: Services
    inbox: Inbox
    subscription: PPASubscription
    ledger: Ledger
    memory: Memory
    access: Access
    polls: Polls
    setup: Setup = field(default_factory=Setup)
    agenda: Agenda = field(default_factory=Agenda)

    def open_releases(self, package: str | None) -> list[ReleaseKey]:
        """Those that may still lead to a run."""
        stored, unsaved = self.ledger.stored, self.agenda.unsaved
        keys = self.ledger.histories[package].releases
        return [key for key in keys if key in unsaved or key not in stored or not stored[key].done]
