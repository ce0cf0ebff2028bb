"""What the synchronous classes need from threads. ../_async/runtime.py has the same names."""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def sleep(seconds: float) -> None:
    time.sleep(seconds)


def blocking(function: Callable[..., T], *args: Any) -> T:
    """Calls a function that uses the local disk."""
    return function(*args)


def notify(handler: Callable[[str], object], text: str) -> None:
    handler(text)


class Background:
    """Work that goes on beside the caller."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._error: Exception | None = None
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self._error = error

    def check(self) -> None:
        """Raises what the work has, if it has failed."""
        if self._error is not None:
            raise self._error

    def abandon(self) -> None:
        """A thread cannot be stopped, so the work has to end by itself."""
