"""How a command ends: with an exit code and, if it could not do its work, one line that says why."""

import gc
import os
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from enum import IntEnum
from functools import wraps
from typing import Any, NoReturn, ParamSpec

from ppaflow.base.errors import Problem, Stall
from ppaflow.base.text import one_line

ALLOCATIONS_PER_COLLECTION = 200_000

P = ParamSpec("P")


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    NEVER_APPEARED = 3
    TIMED_OUT = 4
    REMOVED = 5
    WOULD_BREAK = 6
    INTERRUPTED = 130


Work = Coroutine[Any, Any, Exit]


class Stop(Problem):
    """Ends the command with this message."""

    def __init__(self, message: str, code: Exit = Exit.USAGE) -> None:
        super().__init__("Stopped", message)
        self.code = code


def complain(message: str, kind: str = "error") -> None:
    print(f"{kind}: {one_line(message, 1000)}", file=sys.stderr, flush=True)


def command(prepare: Callable[P, Work]) -> Callable[P, None]:
    """Makes a command of a function that imports what it needs, parses its arguments and returns the work."""

    @wraps(prepare)
    def run(*arguments: P.args, **options: P.kwargs) -> None:
        # Imports and records make very many objects and no garbage. Collecting at the usual rate doubles the time.
        gc.disable()
        import asyncio

        try:
            work = prepare(*arguments, **options)
            gc.freeze()
            gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
            gc.enable()
            _leave(asyncio.run(work))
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

    return run


def _leave(code: Exit) -> NoReturn:
    with suppress(BrokenPipeError):
        sys.stdout.flush()
    # An ordinary exit would wait for any thread that is still unpacking an index.
    os._exit(code)
