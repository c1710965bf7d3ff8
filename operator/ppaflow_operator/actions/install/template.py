"""The Job of an `install`. Its script is fixed: all that Launchpad says reaches it as environment values."""

import re
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

from ppaflow.api.release import Binary
from ppaflow.api.stage import InstallAction, JobAction
from ppaflow.base.errors import Stall
from ppaflow.base.text import one_line
from ppaflow.rules.install import job_spec
from ppaflow.rules.placeholders import VARIABLES, fill, node_arch
from ppaflow_operator.actions.install.sources import AUTH_FILE, Source
from ppaflow_operator.actions.job.manifest import literal

SCRIPT = files(__package__).joinpath("install.sh").read_text()
AUTH_DIRECTORY = "/run/ppaflow"
_NAME = re.compile(r"[a-z0-9][a-z0-9+.-]*")
_VERSION = re.compile(r"[0-9][A-Za-z0-9.+~:-]*")
_IN_SHELL = {name: f"${{{name}}}" for name in VARIABLES}


class Task(NamedTuple):
    package: str
    series: str
    architecture: str
    binaries: Sequence[Binary] = ()
    skipped: Sequence[str] = ()
    sources: Sequence[Source] = ()
    old_sources: Sequence[Source] = ()
    """Those of `upgradeFrom`."""
    secret: str | None = None


def settings(install: InstallAction, task: Task) -> dict[str, str]:
    """What install.sh reads."""
    words = [(_NAME, each) for each in (task.package, task.series, task.architecture, *task.skipped)]
    words += [pair for each in task.binaries for pair in ((_NAME, each.name), (_VERSION, each.version))]
    if odd := [word for pattern, word in words if not pattern.fullmatch(word)]:
        raise Stall("UnexpectedAnswer", f"Launchpad gives a name or version that dpkg forbids: {one_line(odd[0], 80)}")
    # The first is sure to be there when `run` runs.
    binaries = sorted(task.binaries, key=lambda each: (each.name != task.package, each.name))
    values = {
        "ARCHITECTURE": task.architecture,
        "BINARIES": " ".join(f"{each.name}={each.version}" for each in binaries),
        "SKIPPED": " ".join(task.skipped),
        "UPGRADE_FROM": install.upgrade_from or "",
        "RUN": fill(install.run or "", _IN_SHELL),
        "AUTH": f"{AUTH_DIRECTORY}/{AUTH_FILE}" if task.secret else "",
    }
    for side, sources in (("NEW", task.sources), ("OLD", task.old_sources)):
        values[f"{side}_URLS"] = " ".join(each.repository.url for each in sources)
        values |= {f"{side}_KEY_{index}": each.key for index, each in enumerate(sources)}
    return {f"PPAFLOW_INSTALL_{name}": value for name, value in values.items()}


def template(install: InstallAction, task: Task) -> JobAction:
    spec = job_spec(install)
    pod = spec["template"]["spec"]
    container = pod["containers"][0]
    container["command"] = ["/bin/sh", "-c", literal(SCRIPT), "install"]
    container["env"] += [{"name": name, "value": literal(value)} for name, value in settings(install, task).items()]
    # Ubuntu has no i386 system any more. Its users add those packages to amd64, and so does the script.
    node = "amd64" if task.architecture == "i386" else node_arch(task.architecture)
    pod["nodeSelector"].setdefault("kubernetes.io/arch", node)
    if task.secret:
        pod["volumes"].append({"name": "ppaflow-apt", "secret": {"secretName": task.secret, "defaultMode": 0o400}})
        container["volumeMounts"].append({"name": "ppaflow-apt", "mountPath": AUTH_DIRECTORY, "readOnly": True})
    return JobAction(metadata=install.metadata, spec=spec, start_timeout=install.start_timeout)
