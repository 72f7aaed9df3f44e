"""The server's limits, with the limits made small."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from tempfile import TemporaryFile
from unittest.mock import patch

import pytest
import urllib3

from daemon.web.messages import Route, text
from daemon.web.server import CannotListen, Limits, Server
from plans.errors import ApiError
from tests.support.waiting import eventually


def _away(_):
    raise ApiError(0, "no answer from the API server")


LARGE = 32 << 20
ROUTES = [
    Route("POST", "/count", lambda request: text(200, str(len(request.body)))),
    Route("GET", "/echo/(.+)", lambda _, word: text(200, word)),
    Route("GET", "/large", lambda _: text(200, "x" * LARGE)),
    Route("GET", "/away", _away),
    Route("GET", "/faulty", lambda _: {}["private detail"]),
]


def serve(**limits):
    return Server("127.0.0.1:0", ROUTES, Limits(**limits))


def ask(server, method, path, **options):
    return urllib3.request(method, f"http://{server.address}{path}", retries=False, **options)


def connect(server):
    return socket.create_connection(server.address.split(":"), timeout=30)


def exchange(server, request):
    with connect(server) as connection, suppress(ConnectionError):
        connection.sendall(request)
        return connection.makefile("rb").read()
    return b""


def test_routes_answer_by_method_and_path_with_a_strict_policy():
    with serve() as server:
        reply = ask(server, "GET", "/echo/hello?ignored=1")
        assert (reply.status, reply.data) == (200, b"hello\n")
        policy = reply.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        assert exchange(server, b"HEAD /echo/hello HTTP/1.1\r\n\r\n").endswith(b"\r\n\r\n")
        assert ask(server, "GET", "/count").headers["Allow"] == "POST"
        assert ask(server, "GET", "/other").status == 404


def test_a_failure_is_answered_without_its_details_and_the_server_carries_on():
    with serve() as server:
        faulty, away = ask(server, "GET", "/faulty"), ask(server, "GET", "/away")
        assert (faulty.status, faulty.data) == (500, b"see the daemon's log\n")
        assert (away.status, away.data) == (503, b"no answer from the API server\n")


def test_a_body_is_taken_up_to_the_limit_and_refused_past_it():
    most = Limits().body_bytes
    with serve() as server:
        assert ask(server, "POST", "/count", body=bytes(most)).data == b"%d\n" % most
        for size in (most + 1, 20 * most):
            assert ask(server, "POST", "/count", body=bytes(size)).status == 413


def test_a_body_in_chunks_has_the_same_limit():
    with serve(body_bytes=100) as server:
        assert ask(server, "POST", "/count", body=iter([b"ab", b"c"])).data == b"3\n"
        assert ask(server, "POST", "/count", body=iter([bytes(60)] * 2)).status == 413


@pytest.mark.parametrize("length", [b"-1", b"\xb2"])
def test_a_body_of_unknown_length_is_refused(length):
    with serve() as server:
        reply = exchange(server, b"POST /count HTTP/1.1\r\nContent-Length: %s\r\n\r\n" % length)
        assert reply.startswith(b"HTTP/1.1 400") and b"nosniff" in reply


def test_headers_past_the_limit_are_refused():
    with serve() as server:
        start, filler = b"GET /echo/a HTTP/1.1\r\n", b"X-Filler: %s\r\n" % (b"x" * 1000)
        assert exchange(server, start + filler * 60 + b"\r\n").startswith(b"HTTP/1.1 200")
        assert exchange(server, start + filler * 70 + b"\r\n").startswith(b"HTTP/1.0 431")


def test_nothing_that_a_client_sent_is_logged(caplog):
    caplog.set_level("DEBUG")
    with serve() as server:
        for target in (b"/faulty?hunter2", b"/hunter2", b"http://[hunter2]/"):
            exchange(server, b"GET %s HTTP/1.1\r\n\r\n" % target)
    assert "hunter2" not in caplog.text


def test_slow_answers_are_waited_for_and_hold_up_no_other():
    arrived = threading.Barrier(21)

    def slow(_):
        arrived.wait(30)
        time.sleep(1.2)
        return text(200, "late")

    routes = [Route("GET", "/slow", slow)]
    with Server("127.0.0.1:0", routes, Limits(seconds=1)) as server, ThreadPoolExecutor(20) as pool:
        replies = [pool.submit(ask, server, "GET", "/slow") for _ in range(20)]
        arrived.wait(30)
        assert {reply.result().data for reply in replies} == {b"late\n"}


def test_a_large_answer_comes_whole_and_needs_no_disk():
    with serve() as server, patch("tempfile.TemporaryFile", wraps=TemporaryFile) as temporary_file:
        assert len(ask(server, "GET", "/large").data) == LARGE + len("\n")
    temporary_file.assert_not_called()


def test_a_client_that_does_not_take_its_answer_loses_its_place():
    with serve(connections=1, seconds=0.5) as server, connect(server) as stalled:
        stalled.sendall(b"GET /large HTTP/1.1\r\n\r\n")
        assert stalled.recv(12) == b"HTTP/1.1 200"
        eventually(lambda: b"200 OK" in exchange(server, b"GET /echo/a HTTP/1.1\r\n\r\n"))


def test_it_listens_on_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("there is no IPv6 loopback")
    with Server("[::1]:0", ROUTES) as server:
        assert ask(server, "GET", "/echo/six").data == b"six\n"


def test_a_port_is_refused_while_it_is_taken_and_free_afterwards():
    with serve() as server:
        ask(server, "GET", "/echo/a")
        with pytest.raises(CannotListen, match=f"{server.address}: Address already in use; choose"):
            Server(server.address, ROUTES)
    with Server(server.address, ROUTES) as again:
        assert ask(again, "GET", "/echo/a").status == 200


def test_a_request_that_trickles_in_is_dropped():
    with serve(seconds=0.2) as server, connect(server) as connection:
        connection.sendall(b"POST /count HTTP/1.1\r\nContent-Length: 1000\r\n\r\n")
        with pytest.raises(ConnectionError):
            for _ in range(999):
                connection.sendall(b"x")
                time.sleep(0.02)


def test_connections_past_the_limit_are_turned_away_until_one_ends():
    with serve(connections=2, seconds=60) as server:
        with ExitStack() as idle:
            for _ in range(2):
                idle.enter_context(connect(server))
            assert exchange(server, b"").startswith(b"HTTP/1.0 503")
        eventually(lambda: b"200 OK" in exchange(server, b"GET /echo/a HTTP/1.1\r\n\r\n"))
