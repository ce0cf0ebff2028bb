"""Builds requests and reads answers, with no I/O."""

import dataclasses
import functools
import json
import re
import ssl
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timezone
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import httpx

from .errors import ConfigError, IngleError, InvalidError, TransportError, _reported

T = TypeVar("T")

INSTALLATION = "Ingle-Installation"
REQUEST_ID = "X-Request-Id"
MAX_PAGE_SIZE = 1000
MAX_LINE_BYTES = 16 << 20
MAX_ERROR_BYTES = 1 << 20
CONNECT_SECONDS = 30


@dataclasses.dataclass(frozen=True, repr=False)
class Call:
    """One call of the API. A value of None is left out of its query and of its JSON."""

    method: str
    path: str
    query: Mapping[str, object] = dataclasses.field(default_factory=dict)
    json: Mapping[str, object] | None = None
    data: bytes | None = None
    idempotency_key: str | None = None
    #: Must not be repeated once it may have arrived.
    once: bool = False
    #: The seconds of silence after which the connection counts as lost.
    silence: float | None = None

    def request(self, endpoint: str, headers: Mapping[str, str], upload: Any = None) -> httpx.Request:
        headers, content = dict(headers), self.data if upload is None else upload
        if self.json is not None:
            headers["Content-Type"] = "application/json"
            content = json.dumps(given(self.json), default=_plain, allow_nan=False).encode()
        elif content is not None:
            headers["Content-Type"] = "application/octet-stream"
        if self.idempotency_key:
            headers["Idempotency-Key"] = self.idempotency_key
        pairs = [(name, _parameter(value)) for name, value in given(self.query).items()]
        url = f"{endpoint}/v1/{self.path}" + ("?" + urlencode(pairs, errors="surrogateescape") if pairs else "")
        timeout = httpx.Timeout(None, connect=CONNECT_SECONDS, read=self.silence).as_dict()
        return httpx.Request(self.method, url, headers=headers, content=content, extensions={"timeout": timeout})


def given(values: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, (bytes, bytearray, memoryview)):
        return list(value)
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent as JSON")


def _parameter(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc).isoformat()
    if isinstance(value, Sequence) and not isinstance(value, str):
        return ",".join(value)
    return str(value)


def segment(ref: str) -> str:
    """Escapes a name or an ID for a path."""
    # These would name the parent, so that deleting a command could delete its sandbox.
    if ref in ("", ".", ".."):
        raise InvalidError(f"{ref!r} is not a name or an ID")
    return quote(ref, safe="")


def succeeded(response: httpx.Response) -> bool:
    """Keeps another server's success from passing for the appliance's."""
    return response.is_success and INSTALLATION in response.headers


def refusal(response: httpx.Response, body: bytes, endpoint: str) -> IngleError:
    """Returns the error for a response that did not succeed."""
    if INSTALLATION in response.headers:
        try:
            return _reported(json.loads(body)["error"], response.headers.get(REQUEST_ID))
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
    # The body is left out, since a proxy's error page may echo the request.
    return TransportError(f"{endpoint} answered {response.status_code}, and not as an Ingle appliance does")


def tls_failure(error: BaseException | None) -> ssl.SSLError | None:
    """Finds the cause of a handshake that would fail again."""
    while error is not None:
        if isinstance(error, ssl.SSLCertVerificationError) or type(error) is ssl.SSLError:
            return error
        error = error.__cause__ or error.__context__
    return None


def lost(error: httpx.RequestError, endpoint: str) -> IngleError:
    handshake = tls_failure(error) if isinstance(error, httpx.ConnectError) else None
    if isinstance(handshake, ssl.SSLCertVerificationError):
        advice = "set INGLE_CA_FILE to the appliance's CA certificate, and use a host name that its certificate lists"
        return ConfigError(f"{endpoint}: {error}; {advice}")
    if handshake:
        return ConfigError(f"{endpoint} does not speak TLS as an appliance does; check the endpoint's scheme and port")
    return TransportError(f"the connection to {endpoint} failed: {str(error) or type(error).__name__}")


def decode(raw: bytes) -> dict[str, Any]:
    try:
        value = json.loads(raw)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise TransportError("the appliance's answer is not a JSON object")
    return value


class Lines:
    """Splits a stream of JSON Lines. An empty line gives an empty object."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> Iterator[dict[str, Any]]:
        *ends, start = chunk.split(b"\n")
        for end in ends:
            line, self._pending = bytes(self._pending) + end, bytearray()
            yield decode(line) if line.strip() else {}
        self._pending += start
        if len(self._pending) > MAX_LINE_BYTES:
            raise TransportError(f"a line of the appliance's answer is over {MAX_LINE_BYTES} bytes")

    def finish(self) -> None:
        if self._pending:
            raise TransportError("the appliance's answer ends within a line")


def parse(model: type[T], value: Any) -> T:
    """Makes one of the models from its JSON."""
    try:
        return typing.cast(T, _convert(model, value))
    except (TypeError, ValueError, AttributeError) as error:
        raise TransportError(f"the appliance's answer is not a {model.__name__}: {error}") from None


@functools.cache
def _fields(model: Any) -> dict[str, Any]:
    return {field.name: field.type for field in dataclasses.fields(model)}


def _convert(kind: Any, value: Any) -> Any:
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):  # always X | None
        return _convert(args[0], value)
    if origin is list:
        return [_convert(args[0], item) for item in value]
    if origin is dict:
        return {key: _convert(args[1], item) for key, item in value.items()}
    if kind is datetime:
        return _time(value)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        fields = _fields(kind)
        return kind(**{name: _convert(fields[name], item) for name, item in given(value).items() if name in fields})
    return value


def _time(text: str) -> datetime:
    # Python 3.10 reads neither Z nor a fraction of any length.
    text = re.sub(r"\.\d+", lambda fraction: fraction[0][:7].ljust(7, "0"), text)
    return datetime.fromisoformat(text.replace("Z", "+00:00"))
