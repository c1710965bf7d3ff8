"""What a stage's `install` says of its Job. The operator adds the script, the PPAs and the packages."""

import copy

from ppaflow.api.base import Json
from ppaflow.api.stage import InstallAction
from ppaflow.base.clock import parse_duration
from ppaflow.base.errors import Stall

CONTAINER = "install"


def job_spec(install: InstallAction) -> Json:
    """Its first container is ours. Raises Stall."""
    spec = copy.deepcopy(install.spec)
    try:
        template = spec["template"] = spec.get("template") or {}
        pod = template["spec"] = template.get("spec") or {}
        others = [each for each in pod.get("containers") or () if each["name"] != CONTAINER]
        named = (each for each in pod.get("containers") or () if each["name"] == CONTAINER)
        ours: Json = next(named, {"name": CONTAINER})
        if ours.keys() & {"image", "command", "args"}:
            message = f"ppaflow gives the container {CONTAINER} its image and command. Use the fields image and run."
            raise Stall("InvalidJob", message)
        ours["image"] = install.image
        ours["env"] = [*(ours.get("env") or ()), *install.env]
        ours["resources"] = (ours.get("resources") or {}) | install.resources
        ours["securityContext"] = {"runAsUser": 0} | (ours.get("securityContext") or {})
        pod["containers"] = [ours, *others]
        pod["nodeSelector"] = (pod.get("nodeSelector") or {}) | install.node_selector
        pod["tolerations"] = [*(pod.get("tolerations") or ()), *install.tolerations]
        pod["volumes"], ours["volumeMounts"] = [*(pod.get("volumes") or ())], [*(ours.get("volumeMounts") or ())]
        # A Job's own deadline would delete the Pod, and its last words with it.
        pod.setdefault("activeDeadlineSeconds", int(parse_duration(install.timeout).total_seconds()))
        pod.setdefault("terminationGracePeriodSeconds", 1)
    except (KeyError, TypeError, AttributeError):
        raise Stall("InvalidJob", "it must be part of a JobSpec, and each container needs a name.") from None
    return spec
