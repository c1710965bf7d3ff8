"""Where Launchpad is to deliver."""

from contextlib import suppress
from ipaddress import ip_address

from yarl import URL

from ppaflow.api.routes import webhook_path
from ppaflow.api.subscription import PPASubscription
from ppaflow_operator.services import Services

SHORT_RETRY = "Launchpad retries deliveries to this URL for only five minutes. Use a public name with no port or user."


def delivery_url(services: Services, subscription: PPASubscription) -> str | None:
    root = services.settings.public_url
    return root and root.rstrip("/") + webhook_path(subscription.namespace, subscription.name)


def is_retried_briefly(public_url: str) -> bool:
    """Launchpad retries these for five minutes instead of a day."""
    try:
        url = URL(public_url)
    except ValueError:
        return True
    host = url.host or ""
    with suppress(ValueError):
        address = ip_address(host)
        if address.is_loopback or address.is_multicast or address.version == 6:
            return True
    return url.explicit_port is not None or bool(url.user) or host == "localhost" or host.endswith(".lxd")
