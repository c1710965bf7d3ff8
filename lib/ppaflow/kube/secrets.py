"""Reading the Secrets that a subscription names. No value ever goes into a message."""

import base64

from ppaflow.api.fields import SecretKeyRef, SecretRef
from ppaflow.base.errors import Stall
from ppaflow.base.text import listing
from ppaflow.kube import SECRETS, Kube


async def read_secret(kube: Kube, namespace: str, ref: SecretRef) -> dict[str, bytes]:
    secret = await kube.get(SECRETS, namespace, ref.name)
    if secret is None:
        raise Stall("SecretNotFound", f"There is no Secret {ref.name} in {namespace}.")
    return {key: base64.b64decode(value or "") for key, value in (secret.get("data") or {}).items()}


async def read_value(kube: Kube, namespace: str, ref: SecretKeyRef) -> str:
    values = await read_secret(kube, namespace, ref)
    if ref.key not in values:
        raise Stall("SecretKeyNotFound", f"The Secret {ref.name} has no key {ref.key}; it has [{listing(values)}].")
    if not (value := as_text(values[ref.key], ref.name, ref.key)):
        raise Stall("SecretValueEmpty", f"The key {ref.key} of the Secret {ref.name} is empty.")
    return value


def as_text(value: bytes, name: str, key: str) -> str:
    """One made from a file or with `echo` ends in a newline that is not part of it."""
    try:
        return value.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise Stall("SecretValueInvalid", f"The key {key} of the Secret {name} is not UTF-8 text.") from None
