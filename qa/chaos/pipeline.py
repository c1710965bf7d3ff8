"""The subscriptions' stages, and which of them each kind of package is due. A package's name begins with its kind."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from ppaflow_sandbox.kube import Object
from ppaflow_sandbox.subscription import job_stage

SOAK_SECONDS = 5
SLOTS = 8
FIRST, SECOND = "1.0", "2.0"
TESTS = ("smoke", "install")
GATED = ("ship", "frozen", "suspended")


class Kind(NamedTuple):
    share: int
    stages: tuple[str, ...]


KINDS = {
    "plain": Kind(28, TESTS),
    "broken": Kind(2, ("page",)),
    "approved": Kind(3, (*TESTS, "ship", "announce")),
    "rejected": Kind(1, TESTS),
    "waived": Kind(1, (*TESTS, "frozen")),
    "cancelled": Kind(1, TESTS),
    "suspended": Kind(1, (*TESTS, "suspended")),
    "failing": Kind(2, (*TESTS, "fail", "mourn")),
    "replaced": Kind(1, ("nightly",)),
}


def kind_of(package: str) -> str:
    return package.partition("-")[0]


def stages(destination: str, suspend: bool) -> list[Object]:
    notify = {
        "urlSecretRef": {"name": "chat", "key": "url"},
        "headersSecretRef": {"name": "chat-headers"},
        "format": "CloudEvents",
    }
    today = datetime.now(UTC).date()
    freeze = {"dates": [f"{today - timedelta(days=1)}..{today + timedelta(days=2)}"]}
    ship = {"needs": ["install"], "soak": f"{SOAK_SECONDS}s", "approval": "Manual", "promote": {"archive": destination}}
    tested, shipped = _only(*(kind for kind in KINDS if kind != "replaced")), _only("approved", "rejected")
    return [
        job_stage("smoke", "Built") | tested,
        job_stage("install", "Published", needs=["smoke"]) | tested,
        {"name": "page", "when": "BuildFailed", "notify": notify},
        {"name": "ship", **ship} | shipped,
        {"name": "announce", "needs": ["ship"], "notify": notify} | shipped,
        job_stage("frozen", "Built", freeze=freeze) | _only("waived", "cancelled"),
        job_stage("suspended", "Built", suspend=suspend) | _only("suspended"),
        job_stage("fail", "Built") | _only("failing"),
        {"name": "mourn", "when": "StageFailed", "per": "Snapshot", "notify": notify} | _only("failing"),
        job_stage("nightly", "SourceAccepted", order="Replace") | _only("replaced"),
    ]


def _only(*kinds: str) -> Object:
    return {"match": {"packages": [f"{kind}-*" for kind in kinds]}}
