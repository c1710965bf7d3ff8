"""The CRDs, generated from the models. `python -m ppaflow.api.crds DIR` writes them."""

import sys
from pathlib import Path
from typing import Any

import yaml

from ppaflow.api.base import Column, Json, Kind
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import PackageRelease
from ppaflow.api.run import StageRun
from ppaflow.api.subscription import PPASubscription

KINDS: tuple[type[Kind], ...] = (PPASubscription, PackageUploadEvent, PackageRelease, StageRun)


def manifests() -> list[Json]:
    return [_manifest(kind) for kind in KINDS]


def _manifest(kind: type[Kind]) -> Json:
    resource = kind.resource
    source = kind.model_json_schema()
    definitions = source.pop("$defs")
    schema = _structural(source, definitions)
    schema["properties"] = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        **schema["properties"],
        "metadata": {"type": "object"},
    }
    schema["required"] = [name for name in schema["required"] if name not in ("metadata", "status")]
    columns = sorted([*kind.columns, Column("Age", ".metadata.creationTimestamp", "date")], key=lambda c: c.wide)
    version: Json = {
        "name": resource.version,
        "served": True,
        "storage": True,
        "additionalPrinterColumns": [
            {"name": c.name, "type": c.type, "jsonPath": c.path} | ({"priority": 1} if c.wide else {}) for c in columns
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    if kind is PPASubscription:
        version["subresources"] = {"status": {}}
    else:
        version["selectableFields"] = [{"jsonPath": path} for path in kind.selectable]
    names = {
        "kind": resource.kind,
        "plural": resource.plural,
        "singular": resource.kind.lower(),
        "shortNames": list(kind.short_names),
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{resource.plural}.{resource.group}"},
        "spec": {
            "group": resource.group,
            "scope": "Namespaced",
            # The journal can be long, so `kubectl get ppaflow` leaves it out.
            "names": names | ({} if kind is PackageUploadEvent else {"categories": ["ppaflow"]}),
            "versions": [version],
        },
    }


def _structural(node: Json, definitions: Json, keep_default: bool = False, in_list: bool = False) -> Json:
    """JSON Schema as Kubernetes takes it: no references, no null, and defaults only where people write.

    In a list a default is only described: `kubectl apply` compares lists whole, and would find a change each time.
    """
    node = dict(node)
    if "anyOf" in node:
        (choice,) = (each for each in node.pop("anyOf") if each.get("type") != "null")
        node = choice | node
    if "$ref" in node:
        node = definitions[node.pop("$ref").rpartition("/")[2]] | node
    node.pop("title", None)
    is_written = node.get("additionalProperties") is False
    default: Any = node.pop("default", None)
    if "x-default" in node:
        node["default"] = node.pop("x-default")
    elif keep_default and default not in (None, []):
        if not in_list:
            node["default"] = default
        elif "Default" not in node["description"]:
            node["description"] += f" Default: {str(default).lower() if isinstance(default, bool) else default}."
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if isinstance(node.get("additionalProperties"), bool):
        del node["additionalProperties"]
    if "description" in node:
        node["description"] = " ".join(node["description"].split())
    if "items" in node:
        node["items"] = _structural(node["items"], definitions, in_list=True)
    if "properties" in node:
        node["properties"] = {
            name: _structural(child, definitions, is_written, in_list) for name, child in node["properties"].items()
        }
    return node


class _Plain(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def write(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for manifest in manifests():
        text = yaml.dump(manifest, Dumper=_Plain, sort_keys=False, width=120)
        path = directory / f"{manifest['spec']['names']['plural']}.yaml"
        path.write_text(f"# Generated from ppaflow.api by `make crds`.\n{text}")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
