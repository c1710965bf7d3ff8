"""The control file of a .deb, which comes before the data, so that the rest need not be downloaded."""

import asyncio
import gzip
import io
import lzma
import tarfile
import zlib
from collections.abc import Callable
from typing import Any

import aiohttp
import zstandard

MAX_CONTROL = 16 << 20
_HEADER = 60
_FORMATS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"control.tar": lambda file: file,
    b"control.tar.gz": gzip.open,
    b"control.tar.xz": lzma.open,
    b"control.tar.zst": zstandard.open,
}


async def read_control(stream: aiohttp.StreamReader) -> bytes:
    """Raises ValueError for what is no .deb."""
    try:
        if await stream.readexactly(8) != b"!<arch>\n":
            raise ValueError
        await _member(stream)
        return await asyncio.to_thread(_unpack, *await _member(stream))
    except (KeyError, EOFError, gzip.BadGzipFile, tarfile.TarError, lzma.LZMAError, zlib.error, zstandard.ZstdError):
        raise ValueError from None


async def _member(stream: aiohttp.StreamReader) -> tuple[bytes, bytes]:
    header = await stream.readexactly(_HEADER)
    if (size := int(header[48:58])) > MAX_CONTROL:
        raise ValueError
    return header[:16].rstrip(b" /"), (await stream.readexactly(size + size % 2))[:size]


def _unpack(name: bytes, content: bytes) -> bytes:
    unpacked: bytes = _FORMATS[name](io.BytesIO(content)).read(MAX_CONTROL)
    with tarfile.open(fileobj=io.BytesIO(unpacked), mode="r:") as archive:
        for member in archive:
            if member.isreg() and not member.issparse() and member.name.removeprefix("./") == "control":
                return unpacked[member.offset_data : member.offset_data + member.size]
    raise ValueError
