"""A subscription's conditions, from how its work stands."""

from ppaflow.api.base import Condition, condition
from ppaflow.errors import Problem, Retry
from ppaflow_operator.desk import Desk


def not_ready(state: str, reason: str, message: str) -> list[Condition]:
    """Flux reads the `state`, Reconciling or Stalled, rather than Ready."""
    return [condition("Ready", False, reason, message), condition(state, True, reason, message)]


def readiness(desk: Desk, webhook_problem: Problem | None) -> list[Condition]:
    spec, has_swept = desk.subscription.spec, desk.memory.state.cursor is not None
    problems = [*desk.setup.problems, desk.access.problem, webhook_problem]
    # An outage is Launchpad's trouble, not the subscription's, once that has been seen to work.
    if problem := next((each for each in problems if each and not (has_swept and isinstance(each, Retry))), None):
        return not_ready("Reconciling" if isinstance(problem, Retry) else "Stalled", problem.reason, problem.message)
    if not has_swept or not desk.setup.pipeline:
        return not_ready("Reconciling", "FirstSweep", "Waiting for Launchpad's first answers.")
    if spec.suspend:
        return [condition("Ready", True, "Suspended", "Deliveries are stored, and no stage starts.")]
    return [condition("Ready", True, "Following", f"Following {desk.access.archive} in {spec.mode} mode.")]


def reachability(desk: Desk) -> Condition:
    outage = next((each for each in desk.setup.problems if isinstance(each, Retry)), None)
    if problem := desk.access.problem or outage:
        return condition("LaunchpadReachable", False, problem.reason, problem.message)
    if desk.memory.state.cursor and desk.setup.token:
        return condition("LaunchpadReachable", True, "Answering", "Launchpad answers.")
    return condition("LaunchpadReachable", None, "NotAsked", "Launchpad is not being asked.")
