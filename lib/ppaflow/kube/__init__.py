"""The Kubernetes API."""

from ppaflow.kube.client import Kube, merge_patch
from ppaflow.kube.errors import KUBE_ERRORS, Conflict, NotFound, Refused, Unreachable
from ppaflow.kube.resources import ACCESS_REVIEWS, CONFIG_MAPS, JOBS, KUBE_EVENTS, LEASES, PODS, SECRETS

__all__ = [
    "ACCESS_REVIEWS",
    "CONFIG_MAPS",
    "JOBS",
    "KUBE_ERRORS",
    "KUBE_EVENTS",
    "LEASES",
    "PODS",
    "SECRETS",
    "Conflict",
    "Kube",
    "NotFound",
    "Refused",
    "Unreachable",
    "merge_patch",
]
