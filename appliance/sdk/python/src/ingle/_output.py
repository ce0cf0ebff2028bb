"""Turns the events of a command's stream into output, with no I/O."""

import base64
import codecs
from collections.abc import Mapping, Sequence
from typing import Any

from ._wire import parse
from .errors import TransportError
from .models import Exit, Output, Result

MAX_OUTPUT_BYTES = 8 << 20
CUT = "the connection ended before the command did"


def program(command: str | Sequence[str]) -> dict[str, object]:
    return {"command": command} if isinstance(command, str) else {"args": command}


def to_bytes(data: str | bytes) -> bytes:
    # bytes() alone would turn a number into that many zeros.
    return data.encode() if isinstance(data, str) else data if isinstance(data, bytes) else bytes(memoryview(data))


class Position:
    """A place in a command's output, which outlasts a connection."""

    def __init__(self, offset: int = 0) -> None:
        self.offset = offset
        self.exit: Exit | None = None
        self._decoders = {name: codecs.getincrementaldecoder("utf-8")("replace") for name in ("stdout", "stderr")}

    def advance(self, event: Mapping[str, Any]) -> list[Output]:
        """Returns the output in an event, of which an unknown type has none."""
        kind = event.get("type")
        if kind == "exit":
            self.exit = parse(Exit, event.get("exit"))
            return self._flush()
        if kind == "gap":
            unfinished, self.offset = self._flush(), event["offset"]
            return [*unfinished, Output(type="gap", offset=self.offset)]
        if kind not in self._decoders:
            return []
        try:
            data = base64.b64decode(event.get("data", ""), validate=True)
        except (TypeError, ValueError):
            raise TransportError("the command's output is not base64") from None
        self.offset = event.get("offset", self.offset + len(data))
        return [Output(type=kind, data=data, text=self._decoders[kind].decode(data), offset=self.offset)]

    def _flush(self) -> list[Output]:
        texts = {name: decoder.decode(b"", final=True) for name, decoder in self._decoders.items()}
        return [Output(type=name, text=text, offset=self.offset) for name, text in texts.items() if text]


class Collector:
    """Keeps the start of each stream."""

    def __init__(self) -> None:
        self._kept = {"stdout": bytearray(), "stderr": bytearray()}
        self._truncated = False

    def add(self, output: Output) -> None:
        if output.type == "gap":
            self._truncated = True
            return
        kept = self._kept[output.type]
        room = MAX_OUTPUT_BYTES - len(kept)
        kept += output.data[:room]
        self._truncated |= len(output.data) > room

    def result(self, exit: Exit) -> Result:
        return Result(
            exit_code=exit.exit_code,
            timed_out=exit.timed_out,
            stdout_bytes=bytes(self._kept["stdout"]),
            stderr_bytes=bytes(self._kept["stderr"]),
            truncated=self._truncated,
        )
