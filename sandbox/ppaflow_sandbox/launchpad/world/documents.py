"""The files of a source package and of an apt repository."""

import gzip
import hashlib
import lzma
from datetime import datetime
from email.utils import format_datetime
from functools import lru_cache

from .archive import Archive, Suite
from .deb import deb
from .packages import BinaryPublication, Release, SourceFile
from .series import Series
from .signing import Key, key_of, with_signature

MAINTAINER = "Launchpad Simulator <simulator@example.org>"
# Nothing checks a .dsc's signature, so all share one that is only well-formed.
_DSC_SIGNATURE = key_of(MAINTAINER).detached_signature(b"")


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
    return {
        **files,
        f"{stem}.dsc": files.get(f"{stem}.dsc") or source_file(with_signature(_stanza(dsc), _DSC_SIGNATURE)),
    }


def changes_file(release: Release, architecture: str) -> bytes:
    fields = {"Format": "1.8", "Source": release.name, "Architecture": architecture, "Version": release.version}
    if architecture == "source":
        fields["Checksums-Sha256"] = _checksums(source_files(release))
    return _stanza(fields).encode()


def package_file(row: BinaryPublication) -> SourceFile:
    """A .deb that dpkg installs. It differs from that of any other build."""
    control = _stanza(_control(row) | {"Build": str(row.build.id)})
    return source_file(deb(control, dict(row.binary.scripts), dict(row.binary.files)))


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
    """Every unsigned file under dists/<series>/, by its path from there."""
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
    suite.files.update(dists_files(suite.series, release, indexes, suite.date))
    return suite.files


def index_files(component: str, architecture: str, plain: bytes) -> dict[str, SourceFile]:
    variants = {"": plain, ".gz": gzip.compress(plain, 1, mtime=0), ".xz": lzma.compress(plain, preset=0)}
    return {f"{component}/binary-{architecture}/Packages{end}": source_file(data) for end, data in variants.items()}


def dists_files(
    series: Series, fields: dict[str, str], indexes: dict[str, SourceFile], date: datetime
) -> dict[str, bytes]:
    """The Release file that lists `indexes`, and those of them that have content, by name and by hash."""
    release = fields | {
        "Version": series.version,
        "Codename": series.name,
        "Date": format_datetime(date).replace("+0000", "UTC"),
        "Architectures": " ".join(sorted({name.split("/")[1].removeprefix("binary-") for name in indexes})),
        "Description": f"Ubuntu {series.name.title()} {series.version}",
        "SHA256": _checksums(indexes),
        "Acquire-By-Hash": "yes",
    }
    files = {"Release": _stanza(release).encode()}
    for name, index in indexes.items():
        if index.content is not None:
            files[name] = files[f"{name.rpartition('/')[0]}/by-hash/SHA256/{index.sha256}"] = index.content
    return files


def dists_file(files: dict[str, bytes], name: str, key: Key) -> bytes | None:
    """One of `files`, or a signed form of their Release, which is made only if it is asked for."""
    return _signed(name, files["Release"], key) if name in ("InRelease", "Release.gpg") else files.get(name)


@lru_cache(maxsize=4096)
def _signed(name: str, release: bytes, key: Key) -> bytes:
    return key.clearsigned(release.decode()) if name == "InRelease" else key.detached_signature(release).encode()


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
        "Description": "simulated package\n It holds what its upload gave it.\n .\n Package: not-a-package",
        **dict(row.binary.control),
    }


def _package_stanza(row: BinaryPublication) -> str:
    file, path = package_file(row), f"{pool_directory(row.release.name)}/{row.file_name}"
    return _stanza(_control(row) | {"Filename": path, "Size": str(file.size), "SHA256": file.sha256})


def _checksums(files: dict[str, SourceFile]) -> str:
    return "".join(f"\n {file.sha256} {file.size:16} {name}" for name, file in files.items())


def _stanza(fields: dict[str, str]) -> str:
    return "".join(f"{name}: {value}\n" for name, value in fields.items()).replace(": \n", ":\n")
