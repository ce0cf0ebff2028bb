import asyncio
import itertools
import json
import threading
import tracemalloc

import pytest
from faults import EXIT, KEY, START, chunks, drop, lines, ok, out, refuse, sandbox, until_closed

import ingle
from ingle import _retry

KEEPALIVE = {"type": "keepalive"}


def line(event):
    return json.dumps(event).encode() + b"\n"


def test_output_is_exact_however_it_is_split(server, box):
    euro = "€".encode()
    events = [START, out(euro[:1]), out(b"\xff\0", type="stderr"), {"type": "new", "data": 1}, out(euro[1:] + euro[:2])]
    raw = b"".join(map(line, [*events, {"type": "exit", "exit": {"exit_code": 124, "timed_out": True, "new": 1}}]))
    server.will(chunks(raw[i : i + 3] for i in range(0, len(raw), 3)))
    stdout, stderr = [], []
    result = box.run(["a b"], on_stdout=stdout.append, on_stderr=stderr.append, timeout_seconds=1)
    assert server.requests[0].json == {"args": ["a b"], "timeout_seconds": 1, "open_stdin": False}
    assert (stdout, stderr) == (["€", "\ufffd"], ["\ufffd\0"])
    assert (result.stdout, result.stdout_bytes, result.stderr_bytes) == ("€\ufffd", euro + euro[:2], b"\xff\0")
    assert (result.exit_code, result.timed_out, result.truncated) == (124, True, False)


def test_a_cut_stream_does_not_pass_for_an_end(server, box):
    endless_line = chunks(itertools.repeat(b"x" * (1 << 20)))
    for answer in (lines(START, out(b"a")), lines(START, then=drop), chunks([b'{"type": "ex']), endless_line):
        server.will(answer, lines(START, EXIT))
        with pytest.raises(ingle.TransportError):
            box.run("true")
    server.will(lines(START, {"type": "error", "error": {"code": "guest_failed", "message": "restarted"}}))
    with pytest.raises(ingle.GuestFailedError, match=r"restarted \(request req-1"):
        box.run("true")
    server.will(lines(START, EXIT, then=drop))
    assert box.run("true").exit_code == 0


def test_memory_is_bounded(server, box):
    piece = line(out(b"y" * (64 << 10)))
    server.will(chunks([*[piece] * 640, line(EXIT)]), chunks(itertools.repeat(piece)))
    tracemalloc.start()
    try:
        result = box.run("yes")
        assert (len(result.stdout_bytes), result.truncated) == (8 << 20, True)
        assert tracemalloc.get_traced_memory()[1] < 24 << 20
        del result
        with box.stream("yes") as stream:
            next(stream)
            tracemalloc.reset_peak()
            assert sum(len(output.data) for output in itertools.islice(stream, 640)) == 40 << 20
        assert tracemalloc.get_traced_memory()[1] < 12 << 20
    finally:
        tracemalloc.stop()


def test_leaving_a_stream_closes_its_connection(server, box):
    closed = threading.Event()
    server.will(*[lines(START, out(b"a"), then=until_closed(closed))] * 3)
    with box.stream("yes") as stream:
        next(stream)
    assert closed.wait(30) and stream.exit is None
    closed.clear()
    with pytest.raises(ZeroDivisionError):
        box.run("yes", on_stdout=lambda _: 1 / 0)
    assert closed.wait(30)
    closed.clear()
    for _ in box.stream("yes"):
        break
    assert closed.wait(30)


def test_input_is_sent_by_offset(server, box):
    data, fed = bytes(range(256)) * 1025, threading.Event()

    def last_write(handler):
        ok()(handler)
        fed.set()

    def running():
        yield line(START)
        fed.wait(30)
        yield line(EXIT)

    server.will(chunks(running()), ok(), drop, last_write)
    assert box.run("cat", stdin=data).exit_code == 0
    writes = [(request.query["offset"], request.query["close"], request.body) for request in server.requests[1:]]
    assert writes == [("0", "false", data[: 1 << 18]), *[("262144", "true", data[1 << 18 :])] * 2]


def test_input_that_cannot_be_sent_fails_the_run(server, box):
    waiting = itertools.chain([line(START)], itertools.repeat(line(KEEPALIVE)))
    server.will(chunks(waiting), refuse(401, "unauthorized"))
    with pytest.raises(ingle.UnauthorizedError):
        box.run("cat", stdin="text")


def test_following_reconnects_without_loss_or_repeat(server, job):
    euro = "€".encode()
    server.will(
        chunks([line(START), line(out(b"a" + euro[:1], 2)), line(out(b"half", 6))[:9]], then=drop),
        *[drop] * 7,
        sandbox("pausing"),
        sandbox("paused"),
        sandbox(),
        lines(START, {"type": "error", "error": {"code": "unavailable", "message": "stopping"}}),
        sandbox(),
        lines(START, out(euro[1:], 4), {"type": "gap", "offset": 90}, out(b"z", 91), EXIT),
    )
    texts = []
    result = job.wait(on_stdout=texts.append)
    assert (texts, result.stdout, result.truncated) == (["a", "€", "z"], "a€z", True)
    offsets = [request.query.get("offset") for request in server.requests]
    assert offsets == ["0", *[None] * 10, "2", None, "2"]  # none is asked for during the pause


def test_following_notices_silence(server, job, monkeypatch):
    monkeypatch.setattr(_retry, "SILENCE_SECONDS", 1)
    server.will(lines(START, out(b"a", 1), then=until_closed(threading.Event())), sandbox(), lines(START, EXIT))
    assert job.wait().stdout == "a"


def test_following_gives_up(server, job, monkeypatch):
    server.will(lines(START), sandbox("stopped"))
    with pytest.raises(ingle.GuestFailedError, match="lost"):
        job.wait()
    server.will(lines(START), sandbox(), refuse(404, "command_not_found"))
    with pytest.raises(ingle.CommandNotFoundError):
        job.wait()
    server.will(*[drop] * 7)  # it has never been connected
    with pytest.raises(ingle.TransportError):
        job.wait()
    assert len(server.requests) == 6
    monkeypatch.setattr(_retry, "RECONNECT_FOR_SECONDS", 0.05)
    server.will(*[lines(START), sandbox()] * 1000)
    with pytest.raises(ingle.TransportError, match="ended before"):
        job.wait()


def test_output_so_far(server, job):
    server.will(lines(START, out(b"b", 2)))
    stream = job.output(1, follow=False)
    assert (list(stream), stream.exit) == ([ingle.Output(type="stdout", data=b"b", text="b", offset=2)], None)
    assert server.requests[0].query == {"offset": "1", "follow": "false"}


def test_cancelling_a_run_closes_its_connection(server):
    closed = threading.Event()
    server.will(sandbox(), lines(START, out(b"a"), then=until_closed(closed)))

    async def main():
        async with ingle.AsyncIngle(endpoint=server.endpoint, api_key=KEY) as client:
            box, texts = await client.sandboxes.connect("box"), asyncio.Queue()
            run = asyncio.create_task(box.run("yes", on_stdout=texts.put))
            assert await texts.get() == "a"
            run.cancel()
            assert await asyncio.to_thread(closed.wait, 30)
            assert run.cancelled()

    asyncio.run(main())
