"""Lets one test drive both clients."""

import asyncio
import contextlib
import inspect
import threading

import ingle


class Blocking:
    """Presents an asynchronous object, and those that come from it, as their synchronous twins."""

    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def _wrap(self, value):
        if inspect.isawaitable(value):
            return self._wrap(asyncio.run_coroutine_threadsafe(_settle(value), self._loop).result())
        if isinstance(value, list):
            return [self._wrap(item) for item in value]
        if inspect.ismethod(value):
            return lambda *args, **kwargs: self._wrap(value(*args, **kwargs))
        if type(value).__name__.startswith("Async") or inspect.isasyncgen(value):
            return Blocking(value, self._loop)
        return value

    def __getattr__(self, name):
        if name == "close" and inspect.isasyncgen(self._target):
            return lambda: self._wrap(self._target.aclose())
        return self._wrap(getattr(self._target, name))

    def __repr__(self):
        return repr(self._target)

    def __iter__(self):
        return self

    def __next__(self):
        try:
            return self._wrap(anext(self._target))
        except StopAsyncIteration:
            raise StopIteration from None

    def __enter__(self):
        return self._wrap(self._target.__aenter__())

    def __exit__(self, *error):
        return self._wrap(self._target.__aexit__(*error))


async def _settle(awaitable):
    return await awaitable


@contextlib.contextmanager
def connect(flavour, **settings):
    """Gives an Ingle for "sync", and for "async" an AsyncIngle that is used like one."""
    if flavour == "sync":
        with ingle.Ingle(**settings) as client:
            yield client
        return
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        with Blocking(ingle.AsyncIngle(**settings), loop) as client:
            yield client
    finally:
        asyncio.run_coroutine_threadsafe(loop.shutdown_asyncgens(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
