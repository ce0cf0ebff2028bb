"""When to try again, by the same rules as the Go client."""

import random
import time

import httpx

from ._wire import INSTALLATION, tls_failure
from .errors import APIError, HostFailedError, IngleError, InternalError, TransportError, UnavailableError

MAX_RETRIES = 5
# Each wait doubles from the first of its pair to the second.
RETRY_SECONDS = (0.1, 3.0)
REFUSAL_SECONDS = (0.25, 4.0)
WAIT_FOR_ROOM_SECONDS = 600.0
RECONNECT_EVERY_SECONDS = 0.5
RECONNECT_FOR_SECONDS = 300.0
# Streams that are followed send a keepalive every 15 seconds.
SILENCE_SECONDS = 60.0


class Retries:
    """The attempts of one call. Each method returns the seconds to wait before the next, or None to give up."""

    def __init__(self, *, once: bool) -> None:
        self._repeatable = not once
        self._retries = 0
        self._refusal_wait = REFUSAL_SECONDS[0]
        self._began = time.monotonic()

    def after_loss(self, error: httpx.RequestError) -> float | None:
        unsent = isinstance(error, (httpx.ConnectError, httpx.ConnectTimeout))
        if unsent and tls_failure(error):
            return None
        return self._back_off() if unsent or self._repeatable else None

    def after_refusal(self, response: httpx.Response, error: IngleError) -> float | None:
        if isinstance(error, APIError) and error.temporary:
            return self._wait_for_room()
        if isinstance(error, HostFailedError):
            return self._back_off() if self._repeatable else None
        if INSTALLATION in response.headers:
            return self._back_off() if response.status_code == 503 else None
        if not self._repeatable or response.status_code not in (429, 502, 503, 504):
            return None
        wait, asked = self._back_off(), response.headers.get("Retry-After", "")
        return min(float(asked), 60) if wait is not None and asked.isdecimal() else wait

    def _back_off(self) -> float | None:
        if self._retries == MAX_RETRIES:
            return None
        self._retries += 1
        return min(RETRY_SECONDS[0] * 2.0 ** (self._retries - 1), RETRY_SECONDS[1])

    def _wait_for_room(self) -> float | None:
        if time.monotonic() - self._began > WAIT_FOR_ROOM_SECONDS:
            return None
        wait, self._refusal_wait = self._refusal_wait, min(2 * self._refusal_wait, REFUSAL_SECONDS[1])
        # Jitter keeps callers that were refused together from coming back together.
        return wait * random.uniform(0.5, 1.5)


class Reconnects:
    """Decides whether a stream that has been connected is worth connecting again."""

    def __init__(self) -> None:
        self._heard: float | None = None

    def connected(self) -> None:
        """Counts only the first time: a stream that fails right after each start is not working."""
        if self._heard is None:
            self.heard()

    def heard(self) -> None:
        self._heard = time.monotonic()

    def after(self, error: IngleError) -> float:
        """Returns the seconds to wait, or raises the error if the appliance's absence does not explain it."""
        transient = isinstance(error, (TransportError, UnavailableError, HostFailedError, InternalError))
        if not transient or self._heard is None or time.monotonic() - self._heard > RECONNECT_FOR_SECONDS:
            raise error
        return RECONNECT_EVERY_SECONDS
