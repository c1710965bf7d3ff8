"""A subscription's status, from how its work stands."""

from ppaflow.api.base import Condition, condition
from ppaflow.api.routes import webhook_path
from ppaflow.api.subscription import SubscriptionStatus, WaitingGroup
from ppaflow.base.errors import Problem, Retry
from ppaflow_operator.engine.engine import OUTAGE, Engine
from ppaflow_operator.subscription.configure import Setup
from ppaflow_operator.webhook.upkeep import Upkeep

MAX_WAITING = 50


def status_of(engine: Engine, setup: Setup, webhook: Upkeep) -> SubscriptionStatus:
    scope, last_sweep, lasting = engine.scope, engine.sweeper.last, list(engine.problems())
    subscription, pipeline = scope.config.subscription, scope.config.pipeline
    has_swept = bool(scope.state.value.cursor and scope.state.value.removals_cursor) or bool(last_sweep)
    problems = list(filter(None, [*setup.problems, scope.access.problem, webhook.registration.problem, *lasting]))
    outage = next((each for each in (*setup.problems, *lasting) if each.reason == OUTAGE), None)
    if trouble := scope.access.problem or outage:
        reachable = condition("LaunchpadReachable", False, trouble.reason, trouble.message)
    elif has_swept and setup.token:
        reachable = condition("LaunchpadReachable", True, "Answering", "Launchpad answers.")
    else:
        reachable = condition("LaunchpadReachable", None, "NotAsked", "Launchpad is not being asked.")
    # An outage is Launchpad's trouble, not the subscription's, once that has been seen to work.
    if faults := [each for each in problems if not (has_swept and each.reason == OUTAGE)]:
        ready = not_ready(faults[0], len({each.message for each in faults}) - 1)
    elif not (has_swept and pipeline):
        ready = not_ready(Retry("FirstSweep", "Waiting for Launchpad's first answers."))
    elif subscription.spec.suspend:
        ready = [condition("Ready", True, "Suspended", "Deliveries are stored, and no stage starts.")]
    else:
        ready = [
            condition("Ready", True, "Following", f"Following {scope.access.archive} in {subscription.spec.mode} mode.")
        ]
    waiting = sorted((key.stage, key._replace(members=()).subject, message) for key, message, *_ in scope.waiting)
    return SubscriptionStatus(
        observed_generation=subscription.metadata.generation or 0,
        conditions=(*ready, webhook.registration.trouble or webhook.health.condition(), reachable),
        webhook_path=webhook_path(subscription.namespace, subscription.name) if subscription.spec.webhook else None,
        event_types=pipeline.event_types if pipeline else None,
        last_sweep_time=last_sweep,
        last_delivery_time=webhook.health.last_delivery,
        waiting_groups=tuple(WaitingGroup(stage=a, subject=b, message=c) for a, b, c in waiting[:MAX_WAITING]) or None,
    )


def not_ready(problem: Problem, others: int = 0) -> list[Condition]:
    """Flux reads Reconciling or Stalled, rather than Ready."""
    state = "Reconciling" if isinstance(problem, Retry) else "Stalled"
    message = problem.message + (f" (And {others} more: see the operator's log.)" if others else "")
    return [condition("Ready", False, problem.reason, message), condition(state, True, problem.reason, message)]
