"""What a request can be answered, and the one place that counts and logs it."""

from dataclasses import dataclass

import structlog
from aiohttp import web
from prometheus_client import Counter

from ppaflow.base.errors import Problem

# A reason's first code is its usual one. Launchpad retries a 5xx for a day, and any other refusal for an hour.
CODES = {
    "Stored": (202,),
    "Duplicate": (200,),
    "RoutesNotLoaded": (503,),
    "Overloaded": (503,),
    "JournalWriteFailed": (503,),
    "NoSuchRoute": (404, 405),
    "BodyTooLarge": (413,),
    "BodyTimeout": (408,),
    "BadHeader": (400,),
    "NotJson": (415,),
    "SignatureMissing": (401,),
    "SignatureWrong": (401,),
    "NotAnObject": (422,),
    "UnknownEventType": (422,),
    "UnknownSchemaVersion": (422,),
    "MissingField": (422,),
    "InvalidField": (422,),
    "WrongArchive": (422,),
}
_HEADERS = {405: {"Allow": "POST"}, 503: {"Retry-After": "5"}}

_deliveries = Counter("ppaflow_deliveries", "Requests to the webhook port, by answer.", ["code", "reason"])
_counters = {(code, reason): _deliveries.labels(code, reason) for reason, codes in CODES.items() for code in codes}
log = structlog.get_logger()


class Refusal(Problem):
    """The sender is told `message`. Only the log is told `cause`."""

    def __init__(self, reason: str, message: str, *, code: int | None = None, cause: str | None = None) -> None:
        super().__init__(reason, message)
        self.answer = Answer(code or CODES[reason][0], reason, message, cause)


@dataclass(frozen=True, slots=True)
class Answer:
    code: int
    reason: str
    message: str
    cause: str | None = None

    @classmethod
    def of(cls, reason: str, message: str) -> "Answer":
        return cls(CODES[reason][0], reason, message)

    @property
    def text(self) -> str:
        return f"{self.reason}: {self.message}\n"

    def response(self) -> web.Response:
        return web.Response(status=self.code, text=self.text, headers=_HEADERS.get(self.code))

    def record(self, **context: str | None) -> None:
        _counters[self.code, self.reason].inc()
        if self.cause:
            context["cause"] = self.cause
        if self.code < 300:
            log.info("Delivery accepted", code=self.code, reason=self.reason, message=self.message, **context)
        else:
            write = log.error if self.reason == "JournalWriteFailed" else log.warning
            write("Delivery refused", code=self.code, reason=self.reason, message=self.message, **context)
