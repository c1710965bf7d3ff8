"""The Job that a run makes from its stage's template, and what a Job's fields mean to us."""

import copy
import json

from ppaflow.api.base import Json
from ppaflow.api.run import StageRun
from ppaflow.api.stage import JobAction, JobMetadata
from ppaflow.base.errors import Stall
from ppaflow.base.names import MANAGED_BY_LABEL, STAGE_LABEL, SUBSCRIPTION_LABEL, digest
from ppaflow.rules import kueue
from ppaflow.rules.placeholders import fill_job, variables

STARTED = "ppaflow.dev/started"
"""Tells a Job that we have yet to start from one that somebody suspended afterwards."""
TTL = "ppaflow.dev/ttl-seconds"
MADE_FROM = "ppaflow.dev/made-from"
"""A digest of the template and the context, since the API server fills in defaults."""
DEFAULT_TTL = 7 * 24 * 3600


def has_started(job: Json) -> bool:
    return STARTED in (job["metadata"].get("annotations") or {})


def ending(job: Json) -> Json | None:
    """SuccessCriteriaMet and FailureTarget come earlier, while Pods may still be stopping."""
    conditions = job.get("status", {}).get("conditions") or ()
    return next((c for c in conditions if c["type"] in ("Complete", "Failed") and c["status"] == "True"), None)


def is_owned_by(job: Json, run: StageRun) -> bool:
    return any(owner["uid"] == run.metadata.uid for owner in job["metadata"].get("ownerReferences") or ())


def is_outdated(job: Json, wanted: Json) -> bool:
    """Unstarted, and made when the stage or what it runs for was otherwise."""
    made_from = (job["metadata"].get("annotations") or {}).get(MADE_FROM)
    is_unstarted = job["spec"]["suspend"] and not has_started(job)
    return bool(is_unstarted and made_from != wanted["metadata"]["annotations"][MADE_FROM])


def pods_of(uid: str) -> str:
    """The label selector for the Pods of that Job."""
    return f"batch.kubernetes.io/controller-uid={uid}"


def literal(text: str) -> str:
    """Kubernetes expands $(NAME) in commands and values, and turns $$ into $."""
    return text.replace("$", "$$")


def _fill_in_defaults(spec: Json, pod: Json) -> None:
    def default(parent: Json, field: str, value: object) -> None:
        if parent.get(field) is None:
            parent[field] = value

    default(spec, "backoffLimit", 0)
    default(spec, "podReplacementPolicy", "Failed")
    default(pod, "restartPolicy", "Never")
    # Kubernetes takes a failure policy only with these two.
    if (pod["restartPolicy"], spec["podReplacementPolicy"]) == ("Never", "Failed"):
        disrupted = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}
        default(spec, "podFailurePolicy", {"rules": [disrupted]})
    # The Pod may run an uploader's code.
    if not (pod.get("serviceAccountName") or pod.get("serviceAccount")):
        default(pod, "automountServiceAccountToken", False)


def manifest(template: JobAction, name: str, subscription: str, stage: str, context: Json) -> Json:
    """Suspended, and with its TTL set aside: the Job must outlast the recording of its outcome."""
    spec, metadata = copy.deepcopy(template.spec), template.metadata or JobMetadata()
    ours = {SUBSCRIPTION_LABEL: subscription, STAGE_LABEL: stage}
    if kueue.QUEUE_LABEL in (metadata.labels or {}):
        raise Stall("InvalidJob", f"The label {kueue.QUEUE_LABEL} {kueue.REFUSAL}")
    values = variables(context)
    ours_first = [{"name": name, "value": literal(value)} for name, value in values.items()]
    fill_job(spec, values)
    try:
        ttl = spec.pop("ttlSecondsAfterFinished", DEFAULT_TTL)
        pod = spec["template"]["spec"]
        _fill_in_defaults(spec, pod)
        for container in (*pod["containers"], *(pod.get("initContainers") or ())):
            if container.get("terminationMessagePolicy") is None:
                container["terminationMessagePolicy"] = "FallbackToLogsOnError"
            # Ours go first, so that the template's own may refer to them.
            container["env"] = ours_first + [each for each in container.get("env") or () if each["name"] not in values]
        pod_metadata = spec["template"]["metadata"] = spec["template"].get("metadata") or {}
        pod_metadata["labels"] = (pod_metadata.get("labels") or {}) | ours
    except (KeyError, TypeError, AttributeError):
        message = "spec.template.spec.containers must be a list of containers, and each env a list of named values."
        raise Stall("InvalidJob", message) from None
    if not isinstance(ttl, int) or not 0 <= ttl < 2**31:
        raise Stall("InvalidJob", "spec.ttlSecondsAfterFinished must be a number of seconds.")
    made_from = digest(json.dumps([template.dump(), context], sort_keys=True))
    return {
        "metadata": {
            "name": name,
            "labels": (metadata.labels or {}) | ours | {MANAGED_BY_LABEL: "ppaflow"},
            "annotations": (metadata.annotations or {}) | {TTL: str(ttl), MADE_FROM: made_from},
        },
        "spec": spec | {"suspend": True},
    }
