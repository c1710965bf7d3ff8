"""The way to the API server: proxy, TLS, credentials, and waiting when it asks us to."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

import aiohttp
import orjson

from ppaflow.api.base import Json
from ppaflow.base.proxies import proxy_for
from ppaflow.base.text import one_line
from ppaflow.kube.credentials import Credential, has_terminal, obtain
from ppaflow.kube.errors import Unreachable, error_for
from ppaflow.kube.kubeconfig import Context, unusable

LONGEST_LINE = 2**21
"""A watch sends each object as one line."""
TRY_AGAIN = (429, 500, 503)
"""With Retry-After, these say that nothing was done. After a 504 it may have been."""


class Connection:
    def __init__(self, context: Context, credential: Credential) -> None:
        self.server = context.cluster.url
        self._context = context
        self.proxy = context.cluster.proxy_url or proxy_for(self.server)
        self._credential = credential
        self._renewal: asyncio.Task[None] | None = None
        self._session = self._new_session(aiohttp.TCPConnector(), [])

    @classmethod
    @asynccontextmanager
    async def open(cls, context: Context) -> AsyncIterator[Self]:
        try:
            connection = cls(context, await obtain(context, None))
        except (OSError, ValueError) as error:
            raise unusable(context.source, error) from None
        async with connection._session:
            yield connection

    def session_for(self, credential: Credential, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        """For another library to go the same way, for as long as `credential` lasts."""
        return self._new_session(aiohttp.TCPConnector(ssl=credential.tls, limit=0), credential.headers, *middlewares)

    def _new_session(
        self, pool: aiohttp.TCPConnector, headers: list[tuple[str, str]], *middlewares: aiohttp.ClientMiddlewareType
    ) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=pool,
            headers=headers,
            proxy=self.proxy,
            middlewares=(*middlewares, self._connect),
            read_bufsize=LONGEST_LINE,
        )

    async def _connect(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        request.server_hostname = self._context.cluster.tls_server_name
        # The repr of either error holds the proxy's password, and kopf would log it.
        try:
            return await send(request)
        except aiohttp.ClientHttpProxyError as error:
            raise aiohttp.ClientOSError(f"The proxy answered {error.status}") from None
        except aiohttp.ClientConnectorError as error:
            raise aiohttp.ClientOSError(str(error)) from None

    async def credential(self, refused: Credential | None = None) -> Credential:
        """One that has not expired, and is newer than `refused`."""
        if self._is_due(refused):
            await self._wait_for_renewal(None)
        return self._credential

    def _is_due(self, refused: Credential | None) -> bool:
        return self._credential is refused or time.time() >= self._credential.expiry

    async def _wait_for_renewal(self, seconds: float | None) -> float:
        """All callers share a renewal, which outlasts them. A person may take any time to log in, which is returned."""
        if not self._renewal or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew())
        began, is_attended = time.monotonic(), has_terminal()
        async with asyncio.timeout(None if is_attended else seconds):
            await asyncio.shield(self._renewal)
        return time.monotonic() - began if is_attended else 0

    async def _renew(self) -> None:
        try:
            self._credential = await obtain(self._context, self._credential)
        except (OSError, ValueError) as error:
            raise Unreachable("KubernetesUnavailable", unusable(self._context.source, error).message) from None

    @asynccontextmanager
    async def send(
        self, method: str, path: str, body: Json | None, query: dict[str, str], seconds: float
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Yields a 2xx answer. `seconds` covers reading it, and every wait but that for a person to log in."""
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        deadline, refused = time.monotonic() + seconds, None
        try:
            while True:
                if self._is_due(refused):
                    deadline += await self._wait_for_renewal(deadline - time.monotonic())
                credential = self._credential
                async with self._session.request(
                    method,
                    self.server + path,
                    params=query,
                    data=None if body is None else orjson.dumps(body),
                    headers=[("Accept", "application/json"), ("Content-Type", content_type), *credential.headers],
                    ssl=credential.tls,
                    timeout=aiohttp.ClientTimeout(total=max(deadline - time.monotonic(), 0.001)),
                ) as response:
                    if response.status < 300:
                        yield response
                        return
                    error = error_for(response.status, response.content_type, await response.read())
                pause = response.headers.get("Retry-After", "")
                if response.status == 401 and not refused:
                    refused = credential
                elif response.status in TRY_AGAIN and pause.isdecimal():
                    await asyncio.sleep(min(max(int(pause), 0.1), deadline - time.monotonic()))
                    if deadline - time.monotonic() < 0.1:
                        raise error
                else:
                    raise error
        except (TimeoutError, aiohttp.ClientError, OSError, orjson.JSONDecodeError) as failure:
            cause = one_line(str(failure)) if isinstance(failure, OSError) and str(failure) else type(failure).__name__
            raise Unreachable("KubernetesUnavailable", f"The API server did not answer: {cause}") from None
