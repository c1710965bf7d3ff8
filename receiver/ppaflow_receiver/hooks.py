"""POST /hooks/<namespace>/<subscription>: verify, validate, store."""

import re
import time

from aiohttp import web
from prometheus_client import Histogram

from ppaflow.api.routes import route_key, webhook_path
from ppaflow.base.clock import utc_now
from ppaflow.base.text import one_line
from ppaflow.launchpad.payloads import BadPayload, journal_entry
from ppaflow_receiver import checks
from ppaflow_receiver.answers import Answer, Refusal
from ppaflow_receiver.connections import Connection
from ppaflow_receiver.journal import Journal
from ppaflow_receiver.table import Entry, RouteTable

_PATH = re.compile(webhook_path("([a-z0-9-]+)", "([a-z0-9.-]+)") + "/?")

_duration = Histogram(
    "ppaflow_delivery_duration_seconds",
    "From a request's headers to its answer.",
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20),
)


class Hooks:
    def __init__(self, table: RouteTable, journal: Journal, read_timeout: float) -> None:
        self._table = table
        self._journal = journal
        self._read_timeout = read_timeout

    async def handle(self, request: web.BaseRequest, connection: Connection) -> web.Response:
        started = time.perf_counter()
        try:
            answer = await self._receive(request, connection)
        except Refusal as refusal:
            answer = refusal.answer
        except BadPayload as problem:
            answer = Answer.of(problem.reason, problem.message)
        _duration.observe(time.perf_counter() - started)
        answer.record(
            path=one_line(request.path, 200),
            delivery=one_line(request.headers.get(checks.DELIVERY, ""), 64),
            peer=connection.peer,
        )
        return answer.response()

    async def _receive(self, request: web.BaseRequest, connection: Connection) -> Answer:
        """The order of these checks is part of the interface."""
        self._table.require_loaded()
        namespace, subscription, (route, archive) = self._route(request)
        body = await checks.read_body(request, connection, self._read_timeout)
        delivery_id, event_type = checks.delivery_id(request), checks.event_type(request)
        checks.require_json(request)
        now = utc_now()
        checks.verify_signature(request, body, route.secrets(now))
        connection.trust()
        event = journal_entry(
            subscription=subscription,
            archive=archive,
            delivery_id=delivery_id,
            event_type=event_type,
            body=body,
            received_at=now,
        )
        return await self._journal.store(namespace, event)

    def _route(self, request: web.BaseRequest) -> tuple[str, str, Entry]:
        path = _PATH.fullmatch(request.path)
        entry = self._table.find(path[1], path[2]) if path else None
        self._journal.turns.require_room(route_key(path[1], path[2]) if path and entry else None)
        if not (path and entry):
            raise Refusal("NoSuchRoute", "No subscription has a webhook at this path: see its status.webhookPath.")
        if request.method != "POST":
            # A redirect on the way turns Launchpad's POST into a GET, and it would take a 200 for success.
            raise Refusal("NoSuchRoute", "This path takes only POST. Does a proxy redirect to it?", code=405)
        return path[1], path[2], entry
