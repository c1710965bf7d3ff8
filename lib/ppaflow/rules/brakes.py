"""What a person does to a subscription to stop a stage. Each stops every effect that has not been sent."""

from ppaflow.api.reasons import Reason
from ppaflow.api.run import RunPhase
from ppaflow.api.subscription import SubscriptionSpec
from ppaflow.rules.facts import Hold


def brake(spec: SubscriptionSpec | None, stage: str, action: str | None) -> Hold | None:
    """`spec` is None if the subscription is deleted. A Waiting hold may be lifted; a Skipped one is for good."""
    if spec is None:
        return Hold(RunPhase.SKIPPED, "SubscriptionDeleted", "The subscription has been deleted.")
    found = next((each for each in spec.stages if each.name == stage and action in each.actions), None)
    if found is None:
        return Hold(RunPhase.SKIPPED, "NoSuchStage", f"The subscription has no {action} stage {stage}.")
    if not spec.is_live(found):
        return Hold(RunPhase.WAITING, Reason.NOT_LIVE, f"The stage is in {found.mode or spec.mode} mode.")
    if spec.suspend:
        return Hold(RunPhase.WAITING, Reason.SUSPENDED, "The subscription is suspended.")
    if found.suspend:
        return Hold(RunPhase.WAITING, Reason.SUSPENDED, "The stage is suspended.")
    return None
