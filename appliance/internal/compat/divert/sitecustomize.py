"""Loaded into Python by `ingle compat run`.

A library that ignores proxies, as websockets does before version 15, fails
here instead of reaching the vendor.
"""

import os
import socket
import sys

_getaddrinfo = socket.getaddrinfo


def _guarded(host, *args, **kwargs):
    name = host.decode("latin-1") if isinstance(host, bytes) else str(host)
    if ("." + name.lower().rstrip(".")).endswith((".superserve.ai", ".superserve.invalid")):
        raise socket.gaierror(
            socket.EAI_NONAME,
            "ingle compat run keeps %s from being reached directly; use a client that "
            "honours HTTPS_PROXY, such as websockets 15 or later" % name,
        )
    return _getaddrinfo(host, *args, **kwargs)


socket.getaddrinfo = _guarded


def _load_hidden():
    """Loads the sitecustomize that this one hides, if there is one."""
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


_load_hidden()
