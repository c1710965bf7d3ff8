"""docs/reasons.md has every reason in the code, and no other."""

import ast
import re
from functools import cache
from itertools import pairwise

from docs.pages import PAGES, ROOT
from ppaflow.api.reasons import Reason
from ppaflow.api.stage import Trigger

WORD = re.compile(r"[A-Z][a-z]+")
WORDS = re.compile(r"[A-Z][a-z]+[A-Z][A-Za-z]*")
# Names that are spelt like reasons. A new one fails the test until it is in the table or here.
KUBERNETES = """BackoffLimitExceeded BearerToken ConfigMap CustomResourceDefinition DisruptionTarget ExecCredential
    FallbackToLogsOnError IfAvailable IfNotPresent NotOlderThan OnFailure PodFailurePolicy SelfSubjectAccessReview
    SelfSubjectReview"""
OTHERS = """Accepted Authorization CloudEvent CloudEvents InRelease Launchpad LaunchpadReachable Skipped Unfounded
    Unverifiable WebhookHealthy"""


def _text(node):
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


@cache
def in_the_code():
    """All capitalised strings, and those of them that must be reasons."""
    strings, reasons, classes = set(), set(Reason), set()
    for path in (path for top in ("cli", "lib", "operator", "receiver") for path in (ROOT / top).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant):
                strings.add(_text(node))
            elif isinstance(node, ast.ClassDef):
                classes.add(node.name)
            elif isinstance(node, ast.Call | ast.Tuple) and not path.match("cli/*/commands/doctor/*"):
                # One word could be anything, but a reason is followed by its message.
                for first, second in pairwise(node.args if isinstance(node, ast.Call) else node.elts):
                    if WORD.fullmatch(_text(first)) and (isinstance(second, ast.JoinedStr) or " " in _text(second)):
                        reasons.add(_text(first))
    several = set(filter(WORDS.fullmatch, strings)) - classes - set(Trigger)
    return strings, (reasons | several) - {*KUBERNETES.split(), *OTHERS.split()}


def in_the_table():
    cells = re.findall(r"(?m)^\| (`[^|]*)\|", PAGES["docs/reasons.md"])
    return {reason for cell in cells for reason in re.findall(r"`(\w+)`", cell)}


def test_every_reason_in_the_code_is_in_the_table():
    _, reasons = in_the_code()
    assert {"Confirmed", "JobVanished", "Stored"} <= reasons
    assert reasons - in_the_table() == set()


def test_every_reason_in_the_table_is_in_the_code():
    strings, _ = in_the_code()
    assert len(in_the_table()) > 100
    assert in_the_table() - strings == set()
