"""A stage's `notify`, as people write it."""

from typing import Literal

from ppaflow.api.fields import SecretKeyRef, SecretRef, Written


class NotifyAction(Written):
    url_secret_ref: SecretKeyRef
    """Where to POST."""
    format: Literal["Slack", "CloudEvents", "CloudEvent"] = "Slack"
    """A Slack-compatible message, or a structured CloudEvent (either spelling)."""
    headers_secret_ref: SecretRef | None = None
    """Each key of this Secret is sent as a header."""
