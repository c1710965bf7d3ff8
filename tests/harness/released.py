"""The tree of 0.1.0, and the examples in its docs."""

import re
import subprocess
from pathlib import Path

import yaml

RELEASED = "2bbf5b6"
ROOT = Path(__file__).parents[2]


def unpack(directory):
    archive = subprocess.run(["git", "archive", RELEASED], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["tar", "-x", "-C", directory], input=archive, check=True)
    return directory


def blocks(tree, page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (tree / page).read_text(), re.DOTALL | re.MULTILINE)


def subscriptions(tree):
    """Each spec, by the stem of the file that has it. The README's is `nightly`, as the commands call it."""
    texts = {path.stem: path.read_text() for path in (tree / "deploy/examples").iterdir()}
    (texts["nightly"],) = blocks(tree, "README.md", "yaml")
    (texts["subscription"],) = blocks(tree, "docs/subscription.md", "yaml")
    (quoted,) = re.findall(r"<<END\n(.*?)^END", (tree / "docs/install.md").read_text(), re.DOTALL | re.MULTILINE)
    texts["install"] = quoted.replace("$PPA", "ppa:you/nightly")
    return {name: yaml.safe_load(text)["spec"] for name, text in texts.items()}


def chart_values(tree):
    pages = ("install", "monitoring", "security")
    return [yaml.safe_load(text) for page in pages for text in blocks(tree, f"docs/{page}.md", "yaml")]


def commands(tree):
    """The `ppaflow` commands of the shell blocks and of the GitHub workflow, without comments and redirections."""
    pages = (f"docs/{page}.md" for page in ("cli", "rollout", "runbook"))
    text = "".join(each for page in pages for each in blocks(tree, page, "(?:sh|yaml)"))
    return [each.strip() for each in re.findall(r"^(?: *run: )?ppaflow ([^#|>\n]*)", text, re.MULTILINE)]
