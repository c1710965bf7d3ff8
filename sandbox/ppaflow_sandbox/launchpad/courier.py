"""Signs, sends and retries webhook deliveries."""

import asyncio
import hmac
import json
from collections import defaultdict
from datetime import timedelta
from ipaddress import ip_address, ip_network

import aiohttp

from .faults import FaultPlan
from .world.hooks import Delivery, add_delivery, retry_gap
from .world.state import Transaction, World

USER_AGENT = "launchpad.net-Webhooks/r0"
TIMEOUT = aiohttp.ClientTimeout(total=45, sock_connect=30, sock_read=30)
CONNECTIONS_PER_WEBHOOK = 16
LONGEST_REORDER_SECONDS = 0.5
PRIVATE_NETWORKS = [ip_network(network) for network in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]


class Courier:
    def __init__(self, world: World, faults: FaultPlan) -> None:
        self._world = world
        self._faults = faults
        self._tasks: dict[Delivery, asyncio.Task[None]] = {}
        self._connections: dict[int, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(CONNECTIONS_PER_WEBHOOK)
        )
        self._session: aiohttp.ClientSession | None = None

    def announce(self, tx: Transaction) -> None:
        for event in tx.events:
            if self._faults.strikes(event.archive.path, "ungenerated_rate"):
                continue
            for webhook in event.archive.webhooks.values():
                if webhook.wants(event):
                    self.dispatch(add_delivery(tx, webhook, event.type, event.payload))

    def dispatch(self, delivery: Delivery) -> None:
        """Send a delivery now, in place of any retry that is waiting."""
        if waiting := self._tasks.pop(delivery, None):
            waiting.cancel()
        scope = delivery.archive.path
        delivery.pending, delivery.date_scheduled = True, None
        if self._faults.strikes(scope, "drop_rate"):
            self._record(delivery, "Connection error: dropped by the simulator")
            delivery.pending = False
            return
        late = self._faults.strikes(scope, "reorder")
        delay = self._faults.dice(scope, "delay").uniform(0, LONGEST_REORDER_SECONDS) if late else 0
        twice = self._faults.strikes(scope, "duplicate_rate")
        self._tasks[delivery] = asyncio.create_task(self._deliver(delivery, delay, twice))

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        if self._session:
            await self._session.close()

    async def _deliver(self, delivery: Delivery, delay: float, twice: bool) -> None:
        webhook, due = delivery.webhook, delivery.waited
        while True:
            await asyncio.sleep(delay)
            # Only now, because a retry by hand cuts the wait short and must not use up the time for retries.
            delivery.waited = due
            if webhook.id not in webhook.archive.webhooks:
                break
            if not webhook.active:
                delivery.successful, delivery.error_message = False, "Webhook deactivated"
                break
            status, error = await self._post(delivery)
            if twice and not error:
                await self._post(delivery)
            self._record(delivery, error)
            now = self._world.now()
            age = max(delivery.waited, now - (delivery.date_first_sent or now))
            gap = retry_gap(webhook.url, status, age) if error else None
            if gap is None:
                break
            due = age + gap
            delay = gap.total_seconds() * self._faults.of(webhook.archive.path).retry_scale
            delivery.date_scheduled = now + timedelta(seconds=delay)
        delivery.pending = False
        del self._tasks[delivery]

    def _record(self, delivery: Delivery, error: str | None) -> None:
        delivery.successful, delivery.error_message = error is None, error
        delivery.date_sent = self._world.now()
        delivery.date_first_sent = delivery.date_first_sent or delivery.date_sent

    async def _post(self, delivery: Delivery) -> tuple[int | None, str | None]:
        """The answer's status, if there was one, and the error message, if it failed."""
        webhook = delivery.webhook
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, force_close=True),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=TIMEOUT,
            middlewares=(_proxy,),
        )
        async with self._connections[webhook.id]:
            body = json.dumps(delivery.payload).encode()
            headers = {
                "Content-Type": "application/json",
                "User-Agent": USER_AGENT,
                "X-Launchpad-Event-Type": delivery.event_type,
                "X-Launchpad-Delivery": str(delivery.id),
            }
            if webhook.secret is not None:
                headers["X-Hub-Signature"] = "sha1=" + hmac.new(webhook.secret.encode(), body, "sha1").hexdigest()
            try:
                async with self._session.post(webhook.url, data=body, headers=headers) as response:
                    status = response.status
            except (aiohttp.ClientError, TimeoutError, ValueError) as error:
                return None, f"Connection error: {str(error) or 'Request timeout'}"
        return status, None if 200 <= status < 300 else f"Bad HTTP response: {status}"


def is_nearby(host: str) -> bool:
    """Made-up events must not reach a real service, so host names are not even looked up."""
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or any(address in network for network in PRIVATE_NETWORKS)


async def _proxy(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Stands where Launchpad's proxy does, so it also sees each redirect."""
    if not is_nearby(request.url.host or ""):
        raise aiohttp.ClientConnectionError("the simulator delivers only to localhost and private IP addresses")
    return await send(request)
