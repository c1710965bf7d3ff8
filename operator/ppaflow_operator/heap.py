"""Keeping the process as small as what it holds."""

import asyncio
import ctypes

TRIM_EVERY = 30.0


async def keep_trimmed() -> None:
    """Each TLS read takes 256 KiB and keeps a little of it. glibc returns the holes that this leaves only if asked."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    while trim:
        await asyncio.sleep(TRIM_EVERY)
        trim(0)
