"""A synchronous on.create handler on six threads: one Launchpad read and one Job for each delivery."""

import os
import threading
from typing import Any

import kopf
from kubernetes import client
from launchpadlib.credentials import AnonymousAccessToken, Credentials
from launchpadlib.launchpad import Launchpad

from ppaflow_sandbox.subscription import job_stage

STAGES = int(os.environ["STAGES"])
local = threading.local()


@kopf.on.startup()
def configure(settings: kopf.OperatorSettings, **_: Any) -> None:
    settings.execution.max_workers = 6


def start(namespace: str, delivery: str, path: str, stage: int) -> None:
    if not hasattr(local, "launchpad"):
        credentials = Credentials("baseline", access_token=AnonymousAccessToken())
        root = os.environ["PPAFLOW_LAUNCHPAD_URL"]
        local.launchpad = Launchpad(credentials, None, None, service_root=root, version="devel", timeout=30)
        local.batch = client.BatchV1Api()
    local.launchpad.load(path)
    spec: Any = job_stage("job")["job"]["spec"]
    spec["template"]["spec"]["restartPolicy"] = "Never"
    notes = {"delivery": delivery, "path": path, "stage": str(stage)}
    local.batch.create_namespaced_job(
        namespace, {"metadata": {"name": f"j{delivery}-{stage}", "annotations": notes}, "spec": spec}
    )


@kopf.on.create("packageuploadevents", field="spec.eventType", value=os.environ["EVENT_TYPE"])
def on_delivery(namespace: str | None, name: str | None, spec: kopf.Spec, **_: Any) -> None:
    start(str(namespace), str(name), spec.get("build") or spec["packageUpload"], 0)


if STAGES > 1:

    @kopf.on.event("batch", "jobs", field="status.succeeded", value=1)
    def on_success(namespace: str | None, annotations: kopf.Annotations, **_: Any) -> None:
        if (stage := int(annotations["stage"]) + 1) < STAGES:
            start(str(namespace), annotations["delivery"], annotations["path"], stage)
