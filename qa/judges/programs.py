"""dose-debcheck and apt on stanzas. Nothing here uses the code that they judge."""

import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from debian.debian_support import Version

ARCHITECTURE = "amd64"

Stanza = dict[str, str]
Key = tuple[str, str]


def key(stanza: Stanza) -> Key:
    return stanza["Package"], stanza["Version"]


def source(stanza: Stanza) -> str:
    return stanza.get("Source", stanza["Package"]).split()[0]


def text(stanzas: Iterable[Stanza]) -> str:
    return "\n".join("".join(f"{name}: {value}\n" for name, value in stanza.items()) for stanza in stanzas)


def read(packages: str) -> list[Stanza]:
    return [dict(re.findall(r"^([\w-]+): (.*)", each, re.M)) for each in packages.strip().split("\n\n")]


def copied(destination: Sequence[Stanza], new: Sequence[Stanza]) -> list[Stanza]:
    sources = set(map(source, new))

    def is_superseded(old: Stanza) -> bool:
        return any(old["Package"] == name and Version(old["Version"]) < version for name, version in map(key, new))

    return [
        old for old in (*(each for each in destination if source(each) not in sources), *new) if not is_superseded(old)
    ]


def dose(checked: Sequence[Stanza], beside: Sequence[Stanza]) -> set[Key]:
    """Those of `checked` that cannot be installed."""
    if not checked:
        return set()
    with TemporaryDirectory() as directory:
        Path(directory, "checked").write_text(text(checked))
        Path(directory, "beside").write_text(text(beside))
        command = ["dose-debcheck", f"--deb-native-arch={ARCHITECTURE}", "--failures", "--fg=checked", "--bg=beside"]
        done = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    if done.returncode not in (0, 1) or "broken-packages" not in done.stdout:
        raise RuntimeError(f"dose-debcheck exited {done.returncode}: {done.stderr}")
    return set(re.findall(r"^  package: (\S+)\n  version: (\S+)", done.stdout, re.M))


def faults(before: Sequence[Stanza], broken: set[Key], new: Sequence[Stanza], beside: Sequence[Stanza]) -> set[Key]:
    """What a promotion must be held for. `broken` is dose's verdict on `before`."""
    excused = {name for name, _ in broken} - {each["Package"] for each in before if key(each) not in broken}
    copies = set(map(key, new))
    failures = dose(copied(before, new), beside)
    return {each for each in failures if (each[0] not in excused if each in copies else each not in broken)}


def apt(stanzas: Sequence[Stanza], wanted: Sequence[Key]) -> set[Key]:
    """Those of `wanted` that apt would not install on an empty system."""
    with TemporaryDirectory() as directory:
        root = Path(directory)
        for name in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists/partial", "var/cache/apt"):
            (root / name).mkdir(parents=True)
        (root / "status").touch()
        (root / "Packages").write_text(text({"Filename": "x.deb", "Size": "1"} | each for each in stanzas))
        (root / "etc/apt/sources.list").write_text(f"deb [trusted=yes] file:{root} ./\n")
        (root / "apt.conf").write_text(
            f'Dir "{root}"; Dir::State::status "{root}/status"; APT::Install-Recommends "no";\n'
            f'APT::Architecture "{ARCHITECTURE}"; APT::Architectures "{ARCHITECTURE}";\n'
        )

        def fails(*arguments: str) -> bool:
            environment = {"APT_CONFIG": f"{root}/apt.conf", "PATH": "/usr/bin:/bin"}
            return bool(subprocess.run(["apt-get", *arguments], env=environment, capture_output=True).returncode)

        if fails("update"):
            raise RuntimeError("apt-get update failed")
        return {each for each in wanted if fails("install", "--simulate", "=".join(each))}


class Background:
    """Cuts an archive down to what some packages can reach by name, since dose takes seconds to read it whole."""

    def __init__(self, stanzas: Sequence[Stanza]) -> None:
        self._called: dict[str, list[Stanza]] = defaultdict(list)
        self._essential = [each["Package"] for each in stanzas if "Essential" in each]
        for stanza in stanzas:
            for name in _names(stanza, "Package", "Provides"):
                self._called[name].append(stanza)

    def around(self, stanzas: Sequence[Stanza]) -> list[Stanza]:
        waiting = self._essential + [name for each in stanzas for name in _names(each, "Depends", "Pre-Depends")]
        seen, found = set(), {}
        while waiting:
            if (name := waiting.pop()) not in seen:
                seen.add(name)
                for stanza in self._called[name]:
                    found[key(stanza)] = stanza
                    waiting += _names(stanza, "Depends", "Pre-Depends")
        return list(found.values())


def _names(stanza: Stanza, *fields: str) -> list[str]:
    return [name for field in fields for name in re.findall(r"(?:^|[,|]) *([^ ,|(:]+)", stanza.get(field, ""))]
