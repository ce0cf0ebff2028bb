"""Sends calls, and repeats them where that is safe."""

from __future__ import annotations

import dataclasses
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import IO, Any, TypeVar

import httpx

from .. import _wire
from .._config import Config
from .._retry import Retries
from .._wire import Call
from ..errors import InvalidError, _reported
from . import runtime

T = TypeVar("T")

_UPLOAD_CHUNK_BYTES = 1 << 20


class AsyncUpload:
    """A request's body that is read from a file, from where that stands."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._start = file.tell() if file.seekable() else None
        self._touched = False

    async def __aiter__(self) -> AsyncGenerator[bytes, None]:
        self._touched = True
        while chunk := await runtime.blocking(self._file.read, _UPLOAD_CHUNK_BYTES):
            yield chunk

    def rewind(self) -> bool:
        """Reports whether the body can be sent again."""
        if self._start is None:
            return not self._touched
        self._file.seek(self._start)
        return True


class AsyncSession:
    def __init__(self, config: Config) -> None:
        self.endpoint = config.endpoint
        self._config = config
        self._http = httpx.AsyncClient(
            transport=httpx.AsyncHTTPTransport(**config.transport_options()), trust_env=False
        )

    async def close(self) -> None:
        await self._http.aclose()

    async def do(self, call: Call) -> None:
        await self._send(call)

    async def fetch(self, model: type[T], call: Call, upload: AsyncUpload | None = None) -> T:
        return _wire.parse(model, _wire.decode((await self._send(call, upload)).content))

    async def collect(self, model: type[T], call: Call, limit: int | None = None) -> list[T]:
        """Follows a list's cursors to its end, or to a limit."""
        if limit is not None and limit < 1:
            raise InvalidError(f"{limit} is out of range; use 1 or more, or None for all", field="limit")
        items: list[T] = []
        cursor = None
        while True:
            size = _wire.MAX_PAGE_SIZE if limit is None else min(limit - len(items), _wire.MAX_PAGE_SIZE)
            response = await self._send(
                dataclasses.replace(call, query={**call.query, "limit": size, "cursor": cursor})
            )
            page = _wire.decode(response.content)
            items += (_wire.parse(model, item) for item in page.get("items") or ())
            cursor = page.get("next_cursor")
            if not cursor or (limit is not None and len(items) >= limit):
                return items

    async def chunks(self, call: Call) -> AsyncGenerator[bytes, None]:
        """Yields the body of the answer. One that is cut short raises an error."""
        async with aclosing(await self._send(call, stream=True)) as response:
            try:
                async for chunk in response.aiter_bytes():
                    yield chunk
            except httpx.RequestError as error:
                raise _wire.lost(error, self.endpoint) from error

    async def events(self, call: Call) -> AsyncGenerator[dict[str, Any], None]:
        """Yields an empty event once it is connected, and then one for each line. An error event is raised."""
        lines = _wire.Lines()
        async with aclosing(await self._send(call, stream=True)) as response:
            yield {}
            try:
                async for chunk in response.aiter_bytes():
                    for event in lines.feed(chunk):
                        if event.get("type") == "error":
                            raise _reported(event.get("error") or {}, response.headers.get(_wire.REQUEST_ID))
                        yield event
            except httpx.RequestError as error:
                raise _wire.lost(error, self.endpoint) from error
        lines.finish()

    async def _send(self, call: Call, upload: AsyncUpload | None = None, *, stream: bool = False) -> httpx.Response:
        """Returns a successful response. The caller closes one that is a stream."""
        retries = Retries(once=call.once)
        while True:
            cause = None
            try:
                response = await self._http.send(
                    call.request(self.endpoint, self._config.headers(), upload), stream=True
                )
                if _wire.succeeded(response):
                    if not stream:
                        async with aclosing(response):
                            await response.aread()
                    return response
                failure = _wire.refusal(response, await _error_body(response), self.endpoint)
                wait = retries.after_refusal(response, failure)
            except httpx.RequestError as error:
                failure, wait, cause = _wire.lost(error, self.endpoint), retries.after_loss(error), error
            if wait is None or (upload is not None and not upload.rewind()):
                raise failure from cause
            await runtime.sleep(wait)


async def _error_body(response: httpx.Response) -> bytes:
    body = b""
    async with aclosing(response):
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _wire.MAX_ERROR_BYTES:
                break
    return body
