"""The files of a source package and of an apt repository."""

import base64
import gzip
import hashlib
import lzma
import struct
import tarfile
import textwrap
from datetime import datetime
from email.utils import format_datetime

from .archive import Archive, Suite
from .packages import BinaryPublication, Release, SourceFile
from .series import Series

MAINTAINER = "Launchpad Simulator <simulator@example.org>"


def source_file(content: bytes) -> SourceFile:
    return SourceFile(hashlib.sha256(content).hexdigest(), len(content), content)


def source_files(release: Release) -> dict[str, SourceFile]:
    """The files that were uploaded, or else a stand-in tarball; and always a .dsc."""
    stem = release.file_stem
    files = release.uploaded_files or {f"{stem}.tar.xz": source_file(f"{stem}\n".encode())}
    kinds = {"all" if binary.independent else "any" for binary in release.binaries}
    dsc = {
        "Format": "3.0 (native)",
        "Source": release.name,
        "Binary": ", ".join(binary.name for binary in release.binaries if not binary.debug),
        "Architecture": " ".join(sorted(kinds, reverse=True)),
        "Version": release.version,
        "Maintainer": MAINTAINER,
        "Checksums-Sha256": _checksums({name: file for name, file in files.items() if name != f"{stem}.dsc"}),
    }
    if release.all_built_on:
        dsc["Build-Indep-Architecture"] = release.all_built_on
    return {**files, f"{stem}.dsc": files.get(f"{stem}.dsc") or source_file(_clearsigned(_stanza(dsc), "0" * 40))}


def changes_file(release: Release, architecture: str) -> bytes:
    fields = {"Format": "1.8", "Source": release.name, "Architecture": architecture, "Version": release.version}
    if architecture == "source":
        fields["Checksums-Sha256"] = _checksums(source_files(release))
    return _stanza(fields).encode()


def package_file(row: BinaryPublication) -> SourceFile:
    """A .deb that dpkg installs. It holds no files, and differs from that of any other build."""
    control = _stanza(_control(row) | {"Build": str(row.build.id)}).encode()
    header = tarfile.TarInfo("./control")
    header.size = len(control)
    end = bytes(2 * tarfile.BLOCKSIZE)
    tar = header.tobuf() + control + bytes(-len(control) % tarfile.BLOCKSIZE) + end
    members = {"debian-binary": b"2.0\n", "control.tar.gz": gzip.compress(tar, 1, mtime=0), "data.tar": end}
    return source_file(b"!<arch>\n" + b"".join(_ar_member(name, data) for name, data in members.items()))


def _ar_member(name: str, data: bytes) -> bytes:
    return f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode() + data + b"\n" * (len(data) % 2)


def pool_directory(source_name: str) -> str:
    return f"pool/main/{source_name[: 4 if source_name.startswith('lib') else 1]}/{source_name}"


def pool_file(archive: Archive, path: str) -> bytes | None:
    """A file is in the pool from its publication until its removal."""
    directory, _, name = path.rpartition("/")
    source_name = directory.rpartition("/")[2]
    for source in archive.sources.by_name.get(source_name, []) if directory == pool_directory(source_name) else []:
        files = source_files(source.release) if source.in_pool else {}
        files |= {row.file_name: package_file(row) for row in source.binaries if row.in_pool and not row.binary.debug}
        if name in files:
            return files[name].content
    return None


def suite_files(archive: Archive, suite: Suite) -> dict[str, bytes]:
    """Every file under dists/<series>/, by its path from there."""
    if suite.files:
        return suite.files
    stanzas: dict[str, list[str]] = {architecture: [] for architecture in suite.series.architectures}
    for row in sorted(suite.rows, key=lambda row: row.name):
        stanzas.setdefault(row.architecture, []).append(_package_stanza(row) + "\n")
    indexes: dict[str, SourceFile] = {}
    for architecture, listed in stanzas.items():
        indexes |= index_files("main", architecture, "".join(listed).encode())
    release = {
        "Origin": f"LP-PPA-{archive.owner}" + ("" if archive.name == "ppa" else f"-{archive.name}"),
        "Label": archive.displayname,
        "Suite": suite.series.name,
        "Components": "main",
    }
    suite.files.update(dists_files(suite.series, release, indexes, suite.date, archive.fingerprint))
    return suite.files


def index_files(component: str, architecture: str, plain: bytes) -> dict[str, SourceFile]:
    variants = {"": plain, ".gz": gzip.compress(plain, 1, mtime=0), ".xz": lzma.compress(plain, preset=0)}
    return {f"{component}/binary-{architecture}/Packages{end}": source_file(data) for end, data in variants.items()}


def dists_files(
    series: Series, fields: dict[str, str], indexes: dict[str, SourceFile], date: datetime, fingerprint: str
) -> dict[str, bytes]:
    """The Release files that list `indexes`, and those of them that have content, by name and by hash."""
    release = fields | {
        "Version": series.version,
        "Codename": series.name,
        "Date": format_datetime(date).replace("+0000", "UTC"),
        "Architectures": " ".join(sorted({name.split("/")[1].removeprefix("binary-") for name in indexes})),
        "Description": f"Ubuntu {series.name.title()} {series.version}",
        "SHA256": _checksums(indexes),
        "Acquire-By-Hash": "yes",
    }
    files = {"Release": _stanza(release).encode(), "InRelease": _clearsigned(_stanza(release), fingerprint)}
    for name, index in indexes.items():
        if index.content is not None:
            files[name] = files[f"{name.rpartition('/')[0]}/by-hash/SHA256/{index.sha256}"] = index.content
    return files


def _control(row: BinaryPublication) -> dict[str, str]:
    release = row.release
    fields = {"Package": row.name}
    if row.version != release.version:
        fields["Source"] = f"{release.name} ({release.version})"
    elif row.name != release.name:
        fields["Source"] = release.name
    return fields | {
        "Priority": "optional",
        "Section": "misc",
        "Maintainer": MAINTAINER,
        "Architecture": row.package_architecture,
        "Version": row.version,
        # A parser that ignores indentation takes the last line for a package.
        "Description": "simulated package\n It is listed, but has no contents.\n .\n Package: not-a-package",
        **dict(row.binary.control),
    }


def _package_stanza(row: BinaryPublication) -> str:
    file, path = package_file(row), f"{pool_directory(row.release.name)}/{row.file_name}"
    return _stanza(_control(row) | {"Filename": path, "Size": str(file.size), "SHA256": file.sha256})


def _checksums(files: dict[str, SourceFile]) -> str:
    return "".join(f"\n {file.sha256} {file.size:16} {name}" for name, file in files.items())


def _stanza(fields: dict[str, str]) -> str:
    return "".join(f"{name}: {value}\n" for name, value in fields.items()).replace(": \n", ":\n")


def _clearsigned(text: str, fingerprint: str) -> bytes:
    """Wrap text in a well-formed OpenPGP signature by a key that nobody has. apt refuses a malformed one."""
    created = b"\x05\x02" + struct.pack(">I", 1_600_000_000)
    issuer = b"\x09\x10" + bytes.fromhex(fingerprint[-16:])
    subpackets = b"".join(struct.pack(">H", len(packet)) + packet for packet in (created, issuer))
    number = struct.pack(">H", 2048) + b"\x80" + hashlib.shake_256(text.encode()).digest(255)
    body = b"\x04\x01\x01\x0a" + subpackets + b"\0\0" + number  # version 4, over text, RSA, SHA-512
    armour = textwrap.fill(base64.b64encode(b"\x89" + struct.pack(">H", len(body)) + body).decode(), 64)
    return (
        f"-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA512\n\n{text}"
        f"-----BEGIN PGP SIGNATURE-----\n\n{armour}\n-----END PGP SIGNATURE-----\n"
    ).encode()
