"""How a command ends: with an exit code and, if it could not do its work, one line that says why."""

import gc
import os
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import Any, NoReturn

from ppaflow.errors import Problem, Stall
from ppaflow.text import one_line


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    NEVER_APPEARED = 3
    TIMED_OUT = 4
    REMOVED = 5
    INTERRUPTED = 130


class Stop(Problem):
    """Ends the command with this message."""

    def __init__(self, message: str, code: Exit = Exit.USAGE) -> None:
        super().__init__("Stopped", message)
        self.code = code


def complain(message: str, kind: str = "error") -> None:
    print(f"{kind}: {one_line(message, 1000)}", file=sys.stderr, flush=True)


@contextmanager
def command() -> Iterator[Callable[[Coroutine[Any, Any, Exit]], NoReturn]]:
    """Surrounds a command's imports and the parsing of its arguments, and gives it the function that runs it."""
    # Imports make many objects and no garbage.
    gc.disable()
    try:
        yield _run
    except Stop as stop:
        complain(stop.message)
        _leave(stop.code)
    except Problem as problem:
        complain(problem.message)
        _leave(Exit.USAGE if isinstance(problem, Stall) else Exit.FAILED)
    except KeyboardInterrupt:
        _leave(Exit.INTERRUPTED)
    except BrokenPipeError:
        _leave(Exit.FAILED)


def _run(work: Coroutine[Any, Any, Exit]) -> NoReturn:
    import asyncio

    gc.freeze()
    gc.enable()
    _leave(asyncio.run(work))


def _leave(code: Exit) -> NoReturn:
    with suppress(BrokenPipeError):
        sys.stdout.flush()
    # An ordinary exit would wait for any thread whose request Launchpad has not answered.
    os._exit(code)
