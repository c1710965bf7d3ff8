"""Follows docs/tutorial.md in the demo, and expects the output that the page shows."""

import re
import signal
import subprocess
from functools import partial

import pytest

from docs.pages import ROOT, blocks
from ppaflow_sandbox.cluster.images import ARCHITECTURE
from ppaflow_sandbox.process import Process
from ppaflow_sandbox.services import PPAFLOW


def steps(page):
    """Each as a script and the lines that it prints."""
    for language, text in blocks(page):
        if language == "yaml":
            yield f"cat > nightly.yaml <<'END'\n{text}END", []
        elif language == "sh":
            yield text, []
        else:
            for command in re.split(r"(?m)^\$ ", text)[1:]:
                script, *lines = command.splitlines()
                yield script, lines


def pattern(lines):
    """An ellipsis stands for anything, and so does what follows the last line. The terminal's width is free."""
    return ".*".join(r"\s+".join(map(re.escape, part.split())) for part in "\n".join(lines).split("…"))


@pytest.mark.cluster
def test_the_tutorial_ends_in_a_promotion(workspace, eventually):
    page = (ROOT / "docs/tutorial.md").read_text().replace("amd64", ARCHITECTURE)
    (start, _), *rest = steps(page)
    assert start == "make demo KEEP=1\n"
    assert rest[-1][1][-1].startswith("Published in ppa:acme/stable")

    # Not through make, which might install packages, and with no node: test_demo.py runs the Pods.
    demo = Process(workspace, "demo", [PPAFLOW, "sandbox", "demo", "--keep", "--no-node"]).start()
    for progress in ("2. hello is held", "4. Version 3.0", "Ctrl-C ends"):
        demo.wait_until(lambda progress=progress: progress in demo.log())
    source = re.search(r"(?m)^ +(source .*)", demo.log())[1]

    def prints(script, lines):
        command = ["bash", "-ec", f"{source}\n{script}"]
        result = subprocess.run(command, input="", capture_output=True, text=True, cwd=workspace.directory, timeout=90)
        assert result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}"
        assert re.match(pattern(lines), result.stdout, re.DOTALL), f"{script}\n{result.stdout}"
        return True

    for script, lines in rest:
        # A reader is slower than the operator, or looks again. Whatever changes something has to work at once.
        if script.startswith(("ppaflow status", "ppaflow explain")):
            eventually(partial(prints, script, lines))
        else:
            prints(script, lines)

    demo.child.send_signal(signal.SIGINT)
    demo.child.wait()
