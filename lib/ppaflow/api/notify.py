"""A stage's `notify`, as people write it."""

from typing import Literal, Self

from pydantic import ConfigDict, model_validator

from ppaflow.api.base import rules
from ppaflow.api.fields import Anything, SecretKeyRef, SecretRef, Written

_LACKS_BODY = "format: JSON needs a body, the object to send"
_LACKS_FORMAT = "a body is sent only with format: JSON"
_IS_JSON = "(has(self.format) && self.format == 'JSON')"


class NotifyAction(Written):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (f"has(self.body) || !{_IS_JSON}", _LACKS_BODY), (f"!has(self.body) || {_IS_JSON}", _LACKS_FORMAT)
        )
    )

    url_secret_ref: SecretKeyRef
    """Where to POST."""
    format: Literal["Slack", "CloudEvents", "CloudEvent", "JSON"] = "Slack"
    """A Slack-compatible message, a structured CloudEvent (either spelling), or JSON: your own body."""
    body: Anything | None = None
    """For format: JSON. In its string values, $(PPAFLOW_VERSION) and the other variables of a Job are replaced."""
    headers_secret_ref: SecretRef | None = None
    """Each key of this Secret is sent as a header."""

    @model_validator(mode="after")
    def _body_suits_format(self) -> Self:
        if (self.body is None) == (self.format == "JSON"):
            raise ValueError(_LACKS_BODY if self.body is None else _LACKS_FORMAT)
        return self
