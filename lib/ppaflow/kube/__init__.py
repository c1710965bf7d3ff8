"""The Kubernetes API, and those of its own kinds that ppaflow uses."""

from ppaflow.api.base import Resource
from ppaflow.kube.client import Kube as Kube
from ppaflow.kube.client import merge_patch as merge_patch
from ppaflow.kube.errors import KUBE_ERRORS as KUBE_ERRORS
from ppaflow.kube.errors import Conflict as Conflict
from ppaflow.kube.errors import NotFound as NotFound
from ppaflow.kube.errors import Refused as Refused
from ppaflow.kube.errors import Unreachable as Unreachable

JOBS = Resource("batch", "v1", "jobs", "Job")
LEASES = Resource("coordination.k8s.io", "v1", "leases", "Lease")
SECRETS = Resource("", "v1", "secrets", "Secret")
CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")
PODS = Resource("", "v1", "pods", "Pod")
KUBE_EVENTS = Resource("", "v1", "events", "Event")
ACCESS_REVIEWS = Resource("authorization.k8s.io", "v1", "selfsubjectaccessreviews", "SelfSubjectAccessReview")
