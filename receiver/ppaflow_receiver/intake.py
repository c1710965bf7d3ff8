"""The pace at which arrived bytes are parsed.

One turn of the event loop can read from thousands of connections. Parsed requests are many times their size, and
are freed only some turns after their connection is closed. Bytes that still wait here are freed at once.
"""

import asyncio
from collections.abc import Callable

BYTES_PER_TURN = 512 * 1024
LEAST_COST = 4096
"""A few bytes can be enough for dozens of requests."""

Parser = Callable[[bytes], None]


class Intake:
    def __init__(self) -> None:
        self._waiting: dict[Parser, list[bytes]] = {}
        self._spent = 0

    def feed(self, parse: Parser, data: bytes) -> None:
        if self._waiting or self._spent >= BYTES_PER_TURN:
            self._waiting.setdefault(parse, []).append(data)
        else:
            self._parse(parse, data)

    def drop(self, parse: Parser) -> None:
        self._waiting.pop(parse, None)

    def _parse(self, parse: Parser, data: bytes) -> None:
        if not self._spent:
            asyncio.get_running_loop().call_soon(self._next_turn)
        self._spent += max(len(data), LEAST_COST)
        parse(data)

    def _next_turn(self) -> None:
        self._spent = 0
        while self._waiting and self._spent < BYTES_PER_TURN:
            parse = next(iter(self._waiting))
            self._parse(parse, b"".join(self._waiting.pop(parse)))
