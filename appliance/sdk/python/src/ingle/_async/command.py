"""Commands, attached and detached."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, suppress

from .. import _retry
from .._output import CUT, Collector, Position, to_bytes
from .._wire import Call, segment
from ..errors import CommandNotFoundError, ConflictError, GuestFailedError, IngleError, TransportError
from ..models import CommandInfo, Exit, Output, Result, SandboxInfo
from . import runtime
from .session import AsyncSession

Handler = Callable[[str], object]

_INPUT_CHUNK_BYTES = 256 << 10


class AsyncStream:
    """An iterator of a command's output, which keeps none of it. Nothing is sent until it is first read."""

    def __init__(self, position: Position, outputs: AsyncGenerator[Output, None]) -> None:
        self._position = position
        self._outputs = outputs

    @property
    def exit(self) -> Exit | None:
        """How the command ended, once the stream has come to that."""
        return self._position.exit

    def __aiter__(self) -> AsyncStream:
        return self

    async def __anext__(self) -> Output:
        return await anext(self._outputs)

    async def __aenter__(self) -> AsyncStream:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Ends the connection, which kills the command unless it is detached."""
        await self._outputs.aclose()


async def collect(stream: AsyncStream, on_stdout: Handler | None, on_stderr: Handler | None) -> Result:
    collector, handlers = Collector(), {"stdout": on_stdout, "stderr": on_stderr}
    async with stream:
        async for output in stream:
            collector.add(output)
            if output.text and (handler := handlers[output.type]):
                await runtime.notify(handler, output.text)
    if stream.exit is None:
        raise TransportError(CUT)
    return collector.result(stream.exit)


def attached(session: AsyncSession, sandbox: str, body: Mapping[str, object], stdin: str | bytes) -> AsyncStream:
    """Returns the stream of a command that ends with its connection. ``sandbox`` is the path of one."""
    position, data = Position(), to_bytes(stdin)
    call = Call("POST", f"{sandbox}/exec/stream", json={**body, "open_stdin": bool(data)}, once=True)

    def feed(command_id: str) -> runtime.Background:
        async def write() -> None:
            # The command may end, or close its input, without reading all of it.
            with suppress(CommandNotFoundError, ConflictError):
                await _write(session, f"{sandbox}/commands/{segment(command_id)}", data, offset=0, close=True)

        return runtime.Background(write)

    async def outputs() -> AsyncGenerator[Output, None]:
        feeder = None
        try:
            async with aclosing(session.events(call)) as events:
                async for event in events:
                    if data and event.get("type") == "start":
                        feeder = feed(event["command_id"])
                    for output in position.advance(event):
                        yield output
                    if feeder and not position.exit:
                        feeder.check()  # at the latest with the next keepalive
        except TransportError:
            if not position.exit:
                raise
        finally:
            if feeder:
                feeder.abandon()
        if not position.exit:
            raise TransportError(CUT)

    return AsyncStream(position, outputs())


async def _write(session: AsyncSession, command: str, data: bytes, *, offset: int | None, close: bool) -> None:
    for start in range(0, max(len(data), 1), _INPUT_CHUNK_BYTES):
        end = start + _INPUT_CHUNK_BYTES
        query = {"offset": None if offset is None else offset + start, "close": close and end >= len(data)}
        await session.do(Call("POST", f"{command}/stdin", query, data=data[start:end], once=offset is None))


class AsyncCommand:
    """A command in a sandbox. A detached one is kept, with its newest output, until it is deleted."""

    def __init__(self, session: AsyncSession, sandbox: str, info: CommandInfo) -> None:
        self._session = session
        self._sandbox = sandbox
        self._path = f"{sandbox}/commands/{segment(info.id)}"
        #: As of the last ``refresh``.
        self.info = info

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id!r}>"

    @property
    def id(self) -> str:
        return self.info.id

    async def refresh(self, *, wait: int | None = None) -> CommandInfo:
        """Describes the command, after waiting up to ``wait`` seconds (60 at most) for its end."""
        self.info = await self._session.fetch(CommandInfo, Call("GET", self._path, {"wait": wait}))
        return self.info

    async def write(self, data: str | bytes = b"", *, close: bool = False, offset: int | None = None) -> None:
        """Writes to the input of a command that has ``open_stdin`` or a ``terminal``, waiting for it to read.

        ``close`` then ends the input. ``offset`` is where ``data`` belongs in the whole input, and makes the
        write safe to repeat after a lost connection. Without it, ``data`` is appended and is not sent again.
        """
        await _write(self._session, self._path, to_bytes(data), offset=offset, close=close)

    async def signal(self, signal: str = "SIGTERM") -> None:
        """Signals the command's process group. Does nothing once it has ended."""
        await self._session.do(Call("POST", f"{self._path}/signal", json={"signal": signal}, once=True))

    async def kill(self) -> None:
        """Sends ``SIGKILL``. The output and the exit code are kept."""
        await self.signal("SIGKILL")

    async def resize(self, columns: int, rows: int) -> None:
        """Changes the size of the command's terminal."""
        await self._session.do(Call("POST", f"{self._path}/resize", json={"columns": columns, "rows": rows}))

    async def delete(self) -> None:
        """Kills the command if it runs, and forgets it and its output."""
        await self._session.do(Call("DELETE", self._path, once=True))

    async def wait(self, *, on_stdout: Handler | None = None, on_stderr: Handler | None = None) -> Result:
        """Reads ``output()`` to the command's end, and gives each piece of text to its handler."""
        return await collect(self.output(), on_stdout, on_stderr)

    def output(self, offset: int = 0, *, follow: bool = True) -> AsyncStream:
        """Returns the output from an offset on: to the command's end, or without ``follow`` as far as it has come.

        Following carries on across lost connections and restarts of the appliance, with nothing lost or repeated.
        It waits out a pause, and never undoes one.
        """
        position = Position(offset)
        return AsyncStream(position, self._read(position, follow))

    async def _read(self, position: Position, follow: bool) -> AsyncGenerator[Output, None]:
        reconnects, first = _retry.Reconnects(), True
        while True:
            query = {"offset": position.offset, "follow": follow}
            call = Call("GET", f"{self._path}/output", query, silence=_retry.SILENCE_SECONDS)
            try:
                if not first:
                    await self._wait_out_pause(reconnects)
                async with aclosing(self._session.events(call)) as events:
                    async for event in events:
                        reconnects.connected()
                        for output in position.advance(event):
                            yield output
                        if event.get("type") not in (None, "start"):
                            reconnects.heard()
                if position.exit or not follow:
                    return
                raise TransportError(CUT)
            except IngleError as error:
                if position.exit:
                    return
                if not follow:
                    raise
                await runtime.sleep(reconnects.after(error))
            first = False

    async def _wait_out_pause(self, reconnects: _retry.Reconnects) -> None:
        """Asking for the output would wake a paused sandbox."""
        while True:
            state = (await self._session.fetch(SandboxInfo, Call("GET", self._sandbox))).state
            if state == "stopped":
                raise GuestFailedError("the command was lost when its sandbox stopped")
            if state not in ("pausing", "paused"):
                return
            reconnects.heard()
            await runtime.sleep(_retry.RECONNECT_EVERY_SECONDS)
