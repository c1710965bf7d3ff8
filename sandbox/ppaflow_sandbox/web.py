"""Plain HTTP to the sandbox's own servers. No proxy setting applies, and nothing is retried."""

import urllib3

pool = urllib3.PoolManager(num_pools=32, maxsize=32, retries=False, timeout=60)


def answers(url: str, client: urllib3.PoolManager = pool) -> bool:
    """Whether a GET is answered with 200 just now."""
    try:
        return client.request("GET", url, timeout=2).status == 200
    except urllib3.exceptions.HTTPError:
        return False
