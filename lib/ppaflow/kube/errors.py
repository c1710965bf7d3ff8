"""What the API server's answers mean."""

import orjson

from ppaflow.base.errors import Retry, Stall
from ppaflow.base.text import one_line


class Unreachable(Retry):
    """No answer, or one that asks for patience. A write may have happened all the same."""


class Conflict(Retry):
    """The name is taken, or the object changed since it was read."""


class Refused(Stall):
    """A 4xx answer other than a conflict or a request to slow down."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.status = status


class NotFound(Refused):
    pass


KUBE_ERRORS = (Unreachable, Conflict, Refused)


def error_for(status: int, content_type: str, body: bytes) -> Exception:
    answer = orjson.loads(body) if content_type == "application/json" else {"message": body.decode(errors="replace")}
    message = one_line(answer.get("message", ""), 1000)
    reason = answer.get("reason") or "Refused"
    if status == 409:
        return Conflict(reason, message)
    if status in (408, 410, 429) or status >= 500:
        return Unreachable("KubernetesUnavailable", f"The API server answered {status}: {message}")
    return (NotFound if status == 404 else Refused)(status, reason, message)
