"""One module per action, each with the functions of `protocol.Action`."""

from ppaflow_operator.actions import job, notify, promote, retry_build
from ppaflow_operator.actions.protocol import Action

ACTIONS: dict[str, Action] = {"job": job, "notify": notify, "promote": promote, "retryBuild": retry_build}
