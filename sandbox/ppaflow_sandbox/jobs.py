"""Standing in for the Job controller, where no Pod runs."""

from datetime import datetime

from ppaflow.base.clock import stamp, utc_now
from ppaflow_sandbox.kube import Object


def ended(succeeded: bool = True, at: datetime | None = None) -> Object:
    """The patch of a Job's status that ends it. The API server insists on both conditions."""
    time = stamp(at or utc_now())
    kinds = ("SuccessCriteriaMet", "Complete") if succeeded else ("FailureTarget", "Failed")
    status = {"startTime": time, "conditions": [{"type": kind, "status": "True"} for kind in kinds]}
    return {"status": status | ({"completionTime": time, "succeeded": 1} if succeeded else {})}
