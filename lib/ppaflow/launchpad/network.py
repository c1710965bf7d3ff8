"""How connections to Launchpad's hosts are made: through which proxy, trusting which CAs, and how often."""

import ssl

import aiohttp
from yarl import URL

from ppaflow.base.proxies import proxy_for
from ppaflow.launchpad.session import CONSUMER, unusable

# A read on a connection that the server has closed meanwhile is sent again at once.
IDLE_SECONDS = 60


class Network:
    """Makes HTTP sessions. They keep no cookies and read no .netrc."""

    def __init__(self) -> None:
        # This reads SSL_CERT_FILE and SSL_CERT_DIR.
        self._tls = ssl.create_default_context()
        # From Python 3.13 it would refuse many a company's CA that apt and curl accept.
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT

    def for_reads(self, timeout: aiohttp.ClientTimeout, connections: int) -> aiohttp.ClientSession:
        return _session(aiohttp.TCPConnector(ssl=self._tls, limit=connections, keepalive_timeout=IDLE_SECONDS), timeout)

    def for_writes(self, timeout: aiohttp.ClientTimeout) -> aiohttp.ClientSession:
        """On a connection that went stale while idle, nobody could tell whether a write had arrived."""
        return _session(aiohttp.TCPConnector(ssl=self._tls, force_close=True), timeout, _only_once)


def _session(
    connector: aiohttp.TCPConnector, timeout: aiohttp.ClientTimeout, *middlewares: aiohttp.ClientMiddlewareType
) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector,
        timeout=timeout,
        headers={"User-Agent": CONSUMER},
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=(_through_proxy, *middlewares),
    )


async def _through_proxy(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Asked again for each redirect."""
    if proxy := proxy_for(str(request.url)):
        request.proxy = URL(proxy)
    return await send(request)


async def _only_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp sends a DELETE again when it sees one of these errors."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise unusable(error) from None
