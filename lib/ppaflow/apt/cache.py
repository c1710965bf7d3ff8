"""Files that several processes share: each appears whole or not at all, and the least used ones go first."""

import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MAX_BYTES = 1 << 30
_ABANDONED_SECONDS = 3600
_UNUSED_SECONDS = 30 * 86400
_PARTIAL = ".partial"
_OURS = re.compile(r"[0-9a-f]{64}\.\d+\.(sqlite|release|control)|ppaflow-\w+\.partial")
"""A user may name a directory that holds other files."""


class Cache:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def find(self, name: str) -> Path | None:
        path = self.directory / name
        try:
            os.utime(path)
        except FileNotFoundError:
            return None
        return path

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            if path := self.find(name):
                return path.read_bytes()
        return None

    def write(self, name: str, content: bytes) -> None:
        with self.scratch() as path:
            path.write_bytes(content)
            self.keep(path, name)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(_PARTIAL, "ppaflow-", self.directory)
        os.close(handle)
        try:
            yield Path(name)
        finally:
            Path(name).unlink(missing_ok=True)

    def keep(self, scratch: Path, name: str) -> None:
        with scratch.open("rb") as file:
            os.fsync(file.fileno())
        scratch.replace(self.directory / name)
        self._trim(name)

    def _trim(self, newest: str) -> None:
        files = []
        for path in (each for each in self.directory.iterdir() if _OURS.fullmatch(each.name)):
            with suppress(FileNotFoundError):
                status = path.stat()
                files.append((time.time() - status.st_mtime, status.st_blocks * 512, path))
        total = 0
        for age, size, path in sorted(files):
            total += size
            is_partial = path.suffix == _PARTIAL
            is_spare = age > _ABANDONED_SECONDS if is_partial else total > MAX_BYTES or age > _UNUSED_SECONDS
            if is_spare and path.name != newest:
                path.unlink(missing_ok=True)
