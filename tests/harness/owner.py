"""What a PPA's owner does: hand out tokens, look after webhooks, and read what ppaflow says about it."""

import json
import secrets

from ppaflow_sandbox.tokens import credentials_file
from ppaflow_sandbox.waiting import eventually
from ppaflow_sandbox.web import pool

_AUTHORIZATION = (
    'OAuth oauth_consumer_key="tests", oauth_token="by-hand", oauth_signature_method="PLAINTEXT", oauth_signature="&"'
)


def credentials(stack, token=None, **rights):
    """A credentialsSecretRef. The token is the owner's unless `rights` say otherwise."""
    token, name = token or secrets.token_hex(8), f"launchpad-{secrets.token_hex(4)}"
    stack.simulator.control("token", {"token": token, **rights})
    stack.create_secret(name, credentials=credentials_file(token))
    return {"name": name, "key": "credentials"}


def by_hand(method, url, **body):
    """A request to the simulator's API with the owner's token."""
    options = {"fields": body, "encode_multipart": False} if method == "POST" else {"json": body or None}
    response = pool.request(method, url, headers={"Authorization": _AUTHORIZATION}, **options)
    assert response.status < 300, response.data
    return json.loads(response.data or "null")


def webhooks(ppa):
    owner, name = ppa.name.removeprefix("ppa:").split("/")
    return by_hand("GET", f"{ppa.simulator.url}/devel/~{owner}/+archive/ubuntu/{name}/webhooks")["entries"]


def shows(subscription, kind, status, reason):
    """Waits for this condition, and returns its message."""

    def check():
        found = subscription.condition(kind)
        assert (found["status"], found["reason"]) == (status, reason), found
        return found["message"]

    return eventually(check)


def told(subscription, reason):
    """The Kubernetes Events that `kubectl describe` shows for the subscription."""
    return subscription.kube.list("events", fields=f"involvedObject.name={subscription.name},reason={reason}")


def state_of(subscription):
    """The name of its ConfigMap, and the state in it."""
    (stored,) = subscription.kube.list("configmaps", labels=f"ppaflow.dev/subscription={subscription.name}")
    return stored["metadata"]["name"], json.loads(stored["data"]["state.json"])
