"""Lets a browser or another terminal reach a server in the node's private network."""

import asyncio
import ctypes
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial

from yarl import URL

from ppaflow_sandbox.cluster.isolation import CLONE_NEWNET
from ppaflow_sandbox.commands import HOST_NETWORK

LOOPBACK = "127.0.0.1"


def from_outside(url: str) -> str:
    """The URL by which the machine's loopback leads to this one, for as long as this process lives."""
    if HOST_NETWORK not in os.environ:
        return url
    # A namespace is a thread's own, and a socket stays in the one where it was made.
    with ThreadPoolExecutor(1) as thread:
        listener = thread.submit(_listen_outside).result()
    threading.Thread(target=asyncio.run, args=[_serve(listener, URL(url))], daemon=True).start()
    return str(URL(url).with_host(LOOPBACK).with_port(listener.getsockname()[1]))


def _listen_outside() -> socket.socket:
    with open(os.environ[HOST_NETWORK]) as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return socket.create_server((LOOPBACK, 0))


async def _serve(listener: socket.socket, target: URL) -> None:
    server = await asyncio.start_server(partial(_relay, target), sock=listener)
    await server.serve_forever()


async def _relay(target: URL, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
    with closing(to_client), suppress(OSError):
        from_server, to_server = await asyncio.open_connection(target.host, target.port)
        await asyncio.gather(_copy(from_client, to_server), _copy(from_server, to_client))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
