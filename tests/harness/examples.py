"""The files in deploy/examples/."""

from pathlib import Path

import yaml

EXAMPLES = Path(__file__).parents[2] / "deploy/examples"


def documents(name):
    return list(yaml.safe_load_all((EXAMPLES / f"{name}.yaml").read_text()))


def load(name):
    """The spec of its subscription."""
    return documents(name)[0]["spec"]
