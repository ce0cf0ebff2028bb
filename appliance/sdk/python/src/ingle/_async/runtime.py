"""What the asynchronous classes need from asyncio. ../_sync/runtime.py has the same names."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


async def sleep(seconds: float) -> None:
    await asyncio.sleep(seconds)


async def blocking(function: Callable[..., T], *args: Any) -> T:
    """Calls a function that uses the local disk."""
    return await asyncio.to_thread(function, *args)


async def notify(handler: Callable[[str], object], text: str) -> None:
    if inspect.isawaitable(outcome := handler(text)):
        await outcome


class Background:
    """Work that goes on beside the caller."""

    def __init__(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._task = asyncio.create_task(work())

    def check(self) -> None:
        """Raises what the work has, if it has failed."""
        if self._task.done():
            self._task.result()

    def abandon(self) -> None:
        if not self._task.cancel() and not self._task.cancelled():
            self._task.exception()  # or asyncio would log it
