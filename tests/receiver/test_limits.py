"""Slow, endless and malformed requests, and many at once."""

import asyncio
import resource
import sys
from contextlib import ExitStack, suppress

import pytest
from aiohttp import web

from ppaflow_receiver.connections import Server
from ppaflow_receiver.settings import ReceiverSettings
from ppaflow_sandbox.commands import run
from receiver.hook import read_answer, route

CHUNKED = "Transfer-Encoding: chunked"


@pytest.fixture
def connections():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as stack:
        yield stack


def started(hook):
    hook.publish(nightly=route())
    return hook.start()


def test_a_burst_of_a_thousand_is_stored(new_hook, kube, connections):
    hook = started(new_hook(kube, PPAFLOW_RECEIVER_WRITE_TIMEOUT="15"))
    burst = [connections.enter_context(hook.connect(hook.request(n))) for n in range(1000)]
    assert {read_answer(connection) for connection in burst} == {(202, "Stored")}
    assert hook.events().keys() == {str(n) for n in range(1000)}
    assert hook.metric("ppaflow_delivery_duration_seconds_count") == 1000


def test_slow_requests_are_cut_off(new_hook, kube, connections):
    hook = started(new_hook(kube, PPAFLOW_RECEIVER_READ_TIMEOUT="1"))
    request = hook.request("1")
    silent, half_headers, half_body, reused = (
        connections.enter_context(hook.connect(sent)) for sent in (b"", request[:50], request[:-1], hook.request("2"))
    )
    assert read_answer(reused) == (202, "Stored")
    reused.sendall(request[:50])
    assert [read_answer(each) for each in (half_headers, half_body, reused)] == [(408, "BodyTimeout")] * 3
    assert [each.recv(1) for each in (silent, half_headers, half_body, reused)] == [b""] * 4
    assert hook.metric("ppaflow_deliveries_total", reason="BodyTimeout") == 3

    # A steady trickle earns no more time.
    for start in (request[:50] + b"\r\nX: ", hook.request("3", "Content-Length: 60000", length=False)):
        dripping = connections.enter_context(hook.connect(start))
        dripping.settimeout(0.1)
        answer = b""
        for _ in range(300):
            with suppress(TimeoutError):
                dripping.sendall(b"a")
                answer = dripping.recv(12)
                break
        assert answer == b"HTTP/1.1 408"
    assert list(hook.events()) == ["2"]


async def test_a_verified_senders_connection_is_kept_until_it_has_been_idle_for_long(monkeypatch):
    monkeypatch.setattr("ppaflow_receiver.connections.IDLE_SECONDS", 0.1)

    async def accept(_, connection):
        connection.trust()
        return web.Response(status=202)

    server = Server(accept, ReceiverSettings())
    async with await asyncio.get_running_loop().create_server(server, "127.0.0.1", 0) as listener:
        reader, writer = await asyncio.open_connection(*listener.sockets[0].getsockname())
        writer.write(b"POST / HTTP/1.1\r\nHost: hooks\r\nContent-Length: 0\r\n\r\n")
        until_closed = await asyncio.wait_for(reader.read(), 60)
        writer.close()
    assert until_closed.startswith(b"HTTP/1.1 202") and until_closed.count(b"HTTP/1.1") == 1
    assert b"Connection: close" not in until_closed


def test_slow_senders_make_room_for_real_ones(new_hook, kube, connections):
    hook = started(new_hook(kube, PPAFLOW_RECEIVER_CONNECTIONS="20", PPAFLOW_RECEIVER_READ_TIMEOUT="30"))
    slow = []
    for n in range(20):
        slow.append(connections.enter_context(hook.connect(hook.request(n)[:-1])))
        hook.wait_in_flight(n + 1)
    assert hook.post().status == 202
    assert read_answer(slow[0]) == (503, "Overloaded")
    assert hook.metric("ppaflow_deliveries_total", reason="Overloaded") == 1
    slow[1].sendall(b"}")
    assert read_answer(slow[1]) == (202, "Stored")


@pytest.mark.parametrize(("files", "most"), [(4128, 2000), (1024, 448)])
def test_the_counts_fit_the_limit_on_open_files(files, most):
    script = f"""
import resource
from ppaflow_receiver.settings import ReceiverSettings
resource.setrlimit(resource.RLIMIT_NOFILE, (256, {files}))
settings = ReceiverSettings().within_file_limit()
print(settings.receiver_queue, settings.receiver_connections, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
"""
    assert run(sys.executable, "-c", script).split() == [str(most), str(most), str(files)]


def test_unverified_requests_share_a_bounded_buffer_and_the_largest_give_way(new_hook, kube, connections):
    hook = started(new_hook(kube, PPAFLOW_RECEIVER_READ_TIMEOUT="30"))
    oldest = connections.enter_context(hook.connect(hook.request("1")[:-1]))
    hook.wait_in_flight(1)
    headers = b"POST / HTTP/1.1\r\n" + b"".join(b"X-%d: %b\r\n" % (n, b"a" * 8000) for n in range(60))
    for _ in range(22):
        connections.enter_context(hook.connect(headers))
    hook.wait_until(lambda: hook.metric("ppaflow_deliveries_total", reason="Overloaded") >= 6)
    assert hook.post().status == 202
    oldest.sendall(b"}")
    assert read_answer(oldest) == (202, "Stored")
    assert hook.metric("ppaflow_deliveries_total", reason="Overloaded") == 6, "16 fit in 8 MiB"


def test_an_endless_body_is_refused_and_its_connection_closed(hook):
    chunk = b"4000\r\n" + b" " * 0x4000 + b"\r\n"
    with hook.connect(hook.request("1", CHUNKED, length=False) + chunk * 5) as connection:
        assert read_answer(connection) == (413, "BodyTooLarge")
        assert connection.recv(1) == b""


@pytest.mark.parametrize(("size", "answer"), [(65536, (202, "Stored")), (65537, (413, "BodyTooLarge"))])
def test_a_body_in_chunks_has_the_same_limit(hook, size, answer):
    body = b'{"ping": true}'.ljust(size)
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (body[:9], body[9:], b""))
    with hook.connect(hook.request(size, CHUNKED, body=body, length=False) + chunks) as connection:
        assert read_answer(connection) == answer


@pytest.mark.parametrize(
    ("count", "size", "answer"),
    [(64, 8190, (202, "Stored")), (65, 10, (400, "BadHeader")), (7, 8191, (400, "BadHeader"))],
)
def test_headers_are_limited_in_number_and_size(hook, count, size, answer):
    usual = hook.request(count).count(b"\r\n") - 2
    more = [f"X-{n:02}: " + "a" * size for n in range(count - usual)]
    with hook.connect(hook.request(count, *more)) as connection:
        assert read_answer(connection) == answer


def test_an_unverified_sender_gets_one_request_a_connection(hook):
    unsigned = hook.request("5").replace(b"X-Hub-Signature", b"X-Other")
    with hook.connect(unsigned * 3) as connection, connection.makefile("rb") as answers:
        assert answers.read().count(b"HTTP/1.1 401") == 1


def test_a_large_body_is_refused_before_it_is_sent(hook):
    with hook.connect(hook.request("1", "Content-Length: 99999999999", length=False)) as connection:
        assert read_answer(connection) == (413, "BodyTooLarge")


def test_a_proxy_may_ask_first_and_send_chunks(hook):
    with hook.connect(hook.request("2", CHUNKED, "Expect: 100-continue", length=False)) as connection:
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b'7\r\n{"ping"\r\n7\r\n: true}\r\n0\r\n\r\n')
        assert read_answer(connection) == (202, "Stored")


MALFORMED = {
    "TLS": lambda hook: b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03",
    "an endless header": lambda hook: b"POST / HTTP/1.1\r\nX: " + b"a" * 9000,
    "endless headers": lambda hook: b"POST / HTTP/1.1\r\n" + b"X: a\r\n" * 200,
    "an endless path": lambda hook: b"POST /" + b"a" * 9000,
    "a negative length": lambda hook: hook.request("3", "Content-Length: -1", length=False),
    "two lengths": lambda hook: hook.request("3", CHUNKED),
    "a broken chunk": lambda hook: hook.request("3", CHUNKED, length=False) + b"zz\r\n",
    "a NUL in a header": lambda hook: hook.request("3", "X: \x00"),
    "an unclosed address": lambda hook: b"POST http://[::1/ HTTP/1.1\r\nHost: a\r\n\r\n",
    "a port out of range": lambda hook: b"POST http://a:99999/ HTTP/1.1\r\nHost: a\r\n\r\n",
}


@pytest.mark.parametrize("make", MALFORMED.values(), ids=MALFORMED)
def test_malformed_http_gets_one_line_and_a_400(hook, make):
    logged = len(hook.log().splitlines())
    with hook.connect(make(hook)) as connection:
        assert read_answer(connection) == (400, "BadHeader")
    (line,) = hook.log().splitlines()[logged:]
    assert "BadHeader" in line


def test_a_sender_that_hangs_up_leaves_nothing_behind(hook):
    with hook.connect(hook.request("4")[:-1]):
        hook.wait_in_flight(1)
    hook.wait_in_flight(0)
    assert "closed before the body ended" in hook.lines("Delivery refused")[-1]["message"]
    assert "4" not in hook.events()
    assert "Traceback" not in hook.log()
