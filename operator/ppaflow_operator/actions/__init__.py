"""One module per action, each with the functions of `protocol.Action`."""

from ppaflow_operator.actions import retry_build
from ppaflow_operator.actions.install import action as install
from ppaflow_operator.actions.job import action as job
from ppaflow_operator.actions.notify import action as notify
from ppaflow_operator.actions.promote import action as promote
from ppaflow_operator.actions.protocol import Action

ACTIONS: dict[str, Action] = {
    "install": install,
    "job": job,
    "notify": notify,
    "promote": promote,
    "retryBuild": retry_build,
}
CHECKS = {"install": install.check, "job": job.check, "notify": notify.check}
"""Each raises Stall if its stage could not start. The compiler knows all that can be known of the others."""
