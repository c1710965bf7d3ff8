"""YAML as kubectl reads it, with the line of every field."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import yaml

from ppaflow.base.text import one_line
from ppaflow_cli.inputs import suggestion

Path = tuple[str | int, ...]

MAX_NODES = 500_000
MAX_DEPTH = 100
_TAG = "tag:yaml.org,2002:"
_BARE_GLOB = re.compile(r"(?:[\[,]\s*|[-:]\s+)([!*][^\s,\]}]*)")
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"[yYnN]|[Yy]es|YES|[Nn]o|NO|[Tt]rue|TRUE|[Ff]alse|FALSE|[Oo]n|ON|[Oo]ff|OFF",
    "int": r"[-+]?(0b[01][01_]*|0o?[0-7_]*[0-7]|0|[1-9][0-9_]{0,30}|0x[0-9a-fA-F][0-9a-fA-F_]*)",
    "float": r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]{1,2})?",
    "merge": r"<<",
}


class Finding(NamedTuple):
    file: str
    line: int
    field: str
    message: str
    severity: str = "error"

    def __str__(self) -> str:
        parts = (f"{self.file}:{self.line}", self.severity, self.field, self.message)
        return ": ".join(filter(None, parts))


class Unreadable(Exception):
    def __init__(self, line: int, message: str) -> None:
        self.line = line
        self.message = message


class _Loader(yaml.CSafeLoader):
    """Unlike PyYAML, Go takes `y` for true, and `1:2.0` and `2026-03-01` for strings."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        None: [(_TAG + name, re.compile(f"(?:{pattern})$")) for name, pattern in _SCALARS.items()]
    }


@dataclass(frozen=True)
class Document:
    file: str
    value: Any
    lines: dict[Path, int]
    spellings: dict[Path, str]
    """How each unquoted number or boolean was written."""
    repeated: list[Path]

    def finding(self, path: Path, message: str, severity: str = "error") -> Finding:
        """At the field's line or, if it is missing, at its parent's."""
        line = next(self.lines[path[:end]] for end in range(len(path), -1, -1) if path[:end] in self.lines)
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
        return Finding(self.file, line, one_line(field), message, severity)

    def unknown(self, path: Path, known: Iterable[str]) -> Finding:
        return self.finding(path, f"unknown field.{suggestion(str(path[-1]), known)}")

    def missing(self, path: Path) -> Finding:
        return self.finding(path, "is required.")

    def mistyped(self, path: Path, expected: str, value: object) -> Finding:
        hint = ""
        if expected == "a string" and value is not None and path in self.spellings:
            hint = f' Quote it: "{self.spellings[path]}".'
        elif expected == "a list" and isinstance(value, str):
            hint = f" Write [{json.dumps(value[:80])}]."
        elif expected in ("true or false", "a whole number") and isinstance(value, str) and path not in self.spellings:
            hint = " Write it without quotes." if value.isdigit() or value.lower() in ("true", "false") else ""
        return self.finding(path, f"must be {expected}.{hint}")


def documents(file: str, content: bytes) -> Iterator[Document]:
    """Each object in a file, those in a List included. Raises Unreadable."""
    # kubectl cuts the file into documents first, so each may have a byte order mark.
    content = re.sub(rb"(?m)^((?:\xef\xbb\xbf)?---.*\n)\xef\xbb\xbf", rb"\1", content)
    try:
        _check_depth(content)
        for root in yaml.compose_all(content, _Loader):
            for node in _objects(root):
                reader = _Reader(node)
                yield Document(file, reader.read(node, ()), reader.lines, reader.spellings, reader.repeated)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = b"".join(content.splitlines()[mark.line : mark.line + 1]).decode(errors="replace") if mark else ""
        start = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise Unreadable(mark.line + 1 if mark else 1, f"not valid YAML: {error.problem}{start}{_hint(line)}") from None
    except yaml.reader.ReaderError as error:
        number = content[: error.position].count(b"\n") + 1
        raise Unreadable(number, f"not valid YAML: {error.reason}; save it as UTF-8 text") from None


def _hint(line: str) -> str:
    if bare := _BARE_GLOB.search(re.sub(r"""("[^"]*"|'[^']*'|\s#.*)""", "_", line[:1000])):
        kind = "a tag" if bare[1].startswith("!") else "an alias"
        return f'; YAML reads {bare[1][0]} as {kind}. Quote it: "{one_line(bare[1], 80)}"'
    if line.startswith("\ufeff"):
        return "; remove the byte order mark at the start of the line, which kubectl takes only after ---"
    return "; indent with spaces, not tabs" if "\t" in line else ""


def _check_depth(content: bytes) -> None:
    """The composer recurses in C, where too deep a file would crash it."""
    depth = 0
    for event in yaml.parse(content, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise Unreadable(
                event.start_mark.line + 1 if event.start_mark else 1, f"it is nested over {MAX_DEPTH} levels deep"
            )


def _objects(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        fields = {key.value: value for key, value in node.value if isinstance(key, yaml.ScalarNode)}
        kind, items = fields.get("kind"), fields.get("items")
        if isinstance(kind, yaml.ScalarNode) and kind.value.endswith("List") and isinstance(items, yaml.SequenceNode):
            return list(items.value)
    return [node]


class _Reader:
    def __init__(self, root: yaml.Node) -> None:
        self.lines: dict[Path, int] = {(): root.start_mark.line + 1}
        self.spellings: dict[Path, str] = {}
        self.repeated: list[Path] = []
        self._loader = _Loader("")

    def read(self, node: yaml.Node, path: Path) -> Any:
        if len(self.lines) > MAX_NODES or len(path) > MAX_DEPTH:
            raise Unreadable(self.lines[()], f"it has over {MAX_NODES} values or {MAX_DEPTH} levels")
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, path)
        if isinstance(node, yaml.SequenceNode):
            self.lines |= {(*path, index): item.start_mark.line + 1 for index, item in enumerate(node.value)}
            return [self.read(item, (*path, index)) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.MappingNode)
        own = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"]
        if len(set(own)) < len(own):
            self.repeated += [(*path, name) for name in dict.fromkeys(own) if own.count(name) > 1]
        self._loader.flatten_mapping(node)
        fields = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise Unreadable(key.start_mark.line + 1, "a key must be text. Render a template before checking it")
            self.lines[*path, key.value] = key.start_mark.line + 1
            fields[key.value] = self.read(value, (*path, key.value))
        return fields

    def _scalar(self, node: yaml.ScalarNode, path: Path) -> Any:
        kind, text = node.tag.removeprefix(_TAG), node.value
        if kind not in ("null", "bool", "int", "float") or not re.fullmatch(_SCALARS[kind], text):
            if not node.tag.startswith(_TAG) and not text:
                self.spellings[path] = node.tag
            return text
        self.spellings[path] = text
        if kind in ("null", "bool"):
            return None if kind == "null" else text.lower() in ("y", "yes", "true", "on")
        if kind == "int":
            return self._loader.construct_yaml_int(yaml.ScalarNode(node.tag, text.replace("o", "")))
        number = float(text.replace("_", ""))
        # JSON has one kind of number, so 3.0 reaches the cluster as 3.
        return int(number) if number.is_integer() else number
