"""What unsigned senders make the receiver hold."""

import asyncio
import gc
import re
import resource
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from aiohttp import web

from ppaflow_receiver import checks
from ppaflow_receiver.answers import Refusal
from ppaflow_receiver.connections import Server
from ppaflow_receiver.intake import BYTES_PER_TURN, Intake
from ppaflow_receiver.settings import ReceiverSettings
from receiver.hook import route


@pytest.fixture
def no_garbage_collection():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("end", ["cut", "hung up", "timed out", "refused, then cut"])
async def test_a_request_that_stalled_is_freed_with_its_connection(end, no_garbage_collection, monkeypatch):
    monkeypatch.setattr("ppaflow_receiver.connections.LINGER_SECONDS", 600)
    begun, freed = asyncio.Future(), asyncio.Event()

    async def handle(request, connection):
        weakref.finalize(request, freed.set)
        begun.set_result(connection)
        with suppress(Refusal):
            if end != "refused, then cut":
                await checks.read_body(request, connection, 0.01 if end == "timed out" else 600)
        return web.Response(status=400)

    server = Server(handle, ReceiverSettings())
    async with await asyncio.get_running_loop().create_server(server, "127.0.0.1", 0) as listener:
        reader, writer = await asyncio.open_connection(*listener.sockets[0].getsockname())
        writer.write(b"POST / HTTP/1.1\r\nHost: hooks\r\nContent-Length: 9000\r\n\r\n" + bytes(8000))
        connection = await begun
        if end in ("timed out", "refused, then cut"):
            await reader.readline()
        if end.endswith("cut"):
            connection.cut(Refusal("Overloaded", "No room."))
        else:
            writer.close()
        await asyncio.wait_for(freed.wait(), 30)
        writer.close()


async def test_a_turn_parses_only_so_much_and_each_sender_keeps_its_order():
    intake, first, second, dropped = Intake(), [], [], []
    much = bytes(BYTES_PER_TURN)
    for sender, data in [(first, much), (dropped, b"x"), (first, b"a"), (second, b"b"), (first, much)]:
        intake.feed(sender.append, data)
    intake.drop(dropped.append)
    assert (first, second) == ([much], [])
    await asyncio.sleep(0)
    assert (first, second) == ([much, b"a" + much], [])
    await asyncio.sleep(0)
    assert (second, dropped) == ([b"b"], [])


@pytest.mark.parametrize(("headers", "body"), [(0, 60_000), (56, 1)], ids=["a long body", "many headers"])
def test_waves_of_stalled_senders_stay_under_128_mib_and_deliveries_are_stored(new_hook, kube, headers, body):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    hook = new_hook(kube)
    hook.publish(nightly=route())
    hook.start()
    more = [f"X-{n}: " + "\xff" * 60 for n in range(headers)]
    stalled = hook.request("0", "Content-Length: 65000", *more, length=False) + bytes(body)
    for _ in range(3):
        with ExitStack() as wave:
            for _ in range(2600):
                wave.enter_context(hook.connect(stalled))
            assert hook.post().status == 202
    assert len(hook.events()) == 3
    assert int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{hook.pid}/status").read_text())[1]) < 128 * 1024
    assert "Traceback" not in hook.log()
