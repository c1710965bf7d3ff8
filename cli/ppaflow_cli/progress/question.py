"""Asking before a change."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

from ppaflow_cli.running import Exit, Stop


async def confirm(question: str, otherwise: str) -> None:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    # A thread that is blocked on the terminal must not keep Ctrl-C from ending the command.
    answer = await asyncio.get_running_loop().run_in_executor(ThreadPoolExecutor(1), sys.stdin.readline)
    if not answer.endswith("\n") or not sys.stdin.isatty():
        print(file=sys.stderr)
    if answer.strip().lower() not in ("y", "yes"):
        raise Stop(otherwise + ("" if answer else " Give --yes where nobody can answer."), Exit.FAILED)
