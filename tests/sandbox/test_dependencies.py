"""What the code imports against what pyproject.toml declares."""

import ast
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).parents[2]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
PRODUCT = ["lib", "receiver", "operator", "cli"]
OURS = {"qa", *(path.stem for path in (CHECKOUT / "tests").iterdir())}
PROVIDERS = packages_distributions() | {"lazr": ["lazr.restfulclient"]}


def declared(*extras):
    lines = PROJECT["dependencies"] + [line for extra in extras for line in PROJECT["optional-dependencies"][extra]]
    return {canonicalize_name(each.name): each for each in map(Requirement, lines)}


@cache
def import_statements(path):
    return [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Import | ast.ImportFrom)]


def imports(folders):
    """(dotted name, file) for each import from another project, wherever in the file it stands."""
    for path in (path for folder in folders for path in (CHECKOUT / folder).rglob("*.py")):
        for node in import_statements(path):
            if isinstance(node, ast.Import) or not node.level:
                for alias in node.names:
                    name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                    top = name.partition(".")[0]
                    if not (top in sys.stdlib_module_names or top in OURS or top.startswith("ppaflow")):
                        yield name, str(path.relative_to(CHECKOUT))


def providers(name):
    return {canonicalize_name(each) for each in PROVIDERS.get(name.partition(".")[0], ())}


@pytest.mark.parametrize(
    ("folders", "extras"),
    [(PRODUCT, []), (["sandbox"], ["sandbox"]), (["tests", "qa"], ["sandbox", "dev"])],
    ids=["product", "sandbox", "development"],
)
def test_every_package_that_is_imported_is_declared(folders, extras):
    found, known = set(imports(folders)), declared(*extras).keys()
    assert found
    assert {(name, path) for name, path in found if not providers(name) & known} == set()


def test_nothing_private_is_imported_from_a_package_without_an_upper_bound():
    capped = {name for name, each in declared("sandbox").items() if "<" in str(each.specifier)}
    private = {(name, path) for name, path in imports([*PRODUCT, "sandbox"]) if "._" in name}
    assert {(name, path) for name, path in private if not providers(name) & capped} == set()
