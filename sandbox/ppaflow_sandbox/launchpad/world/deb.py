"""The .deb format."""

import gzip
import tarfile
from collections.abc import Mapping
from pathlib import PurePosixPath


def deb(control: str, scripts: Mapping[str, str], files: Mapping[str, str]) -> bytes:
    """`files` are by absolute path. Those under /etc are conffiles, and any that starts with #! is executable."""
    about = {"/control": control, **{f"/{name}": text for name, text in scripts.items()}}
    if conffiles := "".join(f"{path}\n" for path in files if path.startswith("/etc/")):
        about["/conffiles"] = conffiles
    members = {
        "debian-binary": b"2.0\n",
        "control.tar.gz": gzip.compress(_tar(about), 1, mtime=0),
        "data.tar": _tar(files),
    }
    return b"!<arch>\n" + b"".join(_ar_member(name, data) for name, data in members.items())


def _tar(files: Mapping[str, str]) -> bytes:
    directories = {str(parent) for path in files if path.count("/") > 1 for parent in PurePosixPath(path).parents}
    entries = [_tar_entry(path, tarfile.DIRTYPE, 0o755, b"") for path in sorted(directories)]
    for path, text in files.items():
        entries.append(_tar_entry(path, tarfile.REGTYPE, 0o755 if text.startswith("#!") else 0o644, text.encode()))
    return b"".join(entries) + bytes(2 * tarfile.BLOCKSIZE)


def _tar_entry(path: str, kind: bytes, mode: int, content: bytes) -> bytes:
    header = tarfile.TarInfo(f".{path}")
    header.type, header.mode, header.size = kind, mode, len(content)
    return header.tobuf(tarfile.GNU_FORMAT) + content + bytes(-len(content) % tarfile.BLOCKSIZE)


def _ar_member(name: str, data: bytes) -> bytes:
    return f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode() + data + b"\n" * (len(data) % 2)
