"""Takes out of the image's Python environment what ppaflow never loads. The Dockerfile runs it in that environment."""

import importlib
import pkgutil
import struct
import sys
import sysconfig
from pathlib import Path

SITE = Path(sysconfig.get_path("purelib"))
PRODUCT = ["ppaflow", "ppaflow_receiver", "ppaflow_operator", "ppaflow_cli"]
# ppaflow has its own client. Of Kubernetes', it uses the kubeconfig loader and, for `lint`, the models under aio/.
UNUSED_UNLESS_IMPORTED = [
    "kubernetes/client/api/*.py",
    "kubernetes/client/models/*.py",
    "kubernetes/aio/client/api/*.py",
]
ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"


def import_product() -> set[Path]:
    """This also writes the bytecode of what it imports. Any other module is compiled if it is ever needed."""
    sys.dont_write_bytecode = False
    for package in PRODUCT:
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            if not module.name.endswith(".__main__"):
                importlib.import_module(module.name)
    return {Path(file) for module in list(sys.modules.values()) if (file := getattr(module, "__file__", None))}


def strip(library: Path) -> None:
    """Keep only the segments, which are all that the loader reads. A slim base has no binutils to do this."""
    content = bytearray(library.read_bytes())
    if not content.startswith(ELF_64_LITTLE_ENDIAN):
        return
    table, entry_size, entries = struct.unpack_from("<Q14xHH", content, 0x20)
    segments = [struct.unpack_from("<8xQ16xQ", content, table + index * entry_size) for index in range(entries)]
    end = max(table + entries * entry_size, *(offset + size for offset, size in segments))
    struct.pack_into("<Q", content, 0x28, 0)  # where the table of sections was
    struct.pack_into("<HH", content, 0x3C, 0, 0)  # its length, and the section that held their names
    # A new file, since this process has the old one mapped.
    library.unlink()
    library.write_bytes(content[:end])


if __name__ == "__main__":
    imported = import_product()
    for pattern in UNUSED_UNLESS_IMPORTED:
        for path in set(SITE.glob(pattern)) - imported:
            if path.name != "__init__.py":
                path.unlink()
    for path in list(SITE.rglob("*.so")):
        strip(path)
