"""How to reach an appliance."""

import ipaddress
import os
import socket
import ssl
import urllib.request
from pathlib import Path
from typing import Any

import httpx

from .errors import ConfigError


class Config:
    """Checks what it is given, and takes the rest from the environment."""

    def __init__(
        self, endpoint: str | None, api_key: str | None, ca_file: str | os.PathLike[str] | None, team: str | None
    ) -> None:
        self._url = _parse_endpoint(_setting(endpoint, "INGLE_ENDPOINT"))
        self.endpoint = str(self._url).rstrip("/")
        self._api_key = _check_key(_setting(api_key, "INGLE_API_KEY"))
        self._team = _check_team(_setting(team, "INGLE_TEAM"))
        self._trust = _trust(os.environ.get("INGLE_CA_FILE") if ca_file is None else ca_file, self._url)

    def headers(self) -> dict[str, str]:
        own = {"Authorization": f"Bearer {self._api_key}", "User-Agent": "ingle-python", "Accept-Encoding": "identity"}
        return own | {"Ingle-Team": self._team} if self._team else own

    def transport_options(self) -> dict[str, Any]:
        return {
            "verify": self._trust,
            "proxy": self._proxy(),
            # A stream holds its connection for as long as its command runs, so none may queue for one.
            "limits": httpx.Limits(max_connections=None, max_keepalive_connections=32),
            "socket_options": _keepalive(),
        }

    def _proxy(self) -> str | None:
        if _is_loopback(self._url.host) or urllib.request.proxy_bypass(self._url.netloc.decode()):
            return None
        proxy = urllib.request.getproxies().get("https")
        return proxy if proxy is None or "://" in proxy else f"http://{proxy}"


def _setting(given: str | None, variable: str) -> str:
    # An empty argument does not fall back, or a missing sandbox token would become the key in the environment.
    return (os.environ.get(variable, "") if given is None else given).strip()


def _parse_endpoint(endpoint: str) -> httpx.URL:
    if not endpoint:
        raise ConfigError(
            "no endpoint: set INGLE_ENDPOINT to the appliance's URL, such as https://ingle.example.com:7070"
        )
    if "," in endpoint:
        raise ConfigError("this SDK takes one endpoint; give one host's URL, or that of a load balancer")
    try:
        url = httpx.URL(endpoint)
    except httpx.InvalidURL:
        url = httpx.URL()
    plain = not url.userinfo and not set(endpoint) & set("?#") and 0 <= (url.port or 0) <= 65535
    if url.scheme not in ("http", "https") or not url.host or not plain:
        raise ConfigError("the endpoint is not a URL of the form https://HOST:PORT")
    if url.scheme == "http" and not _is_loopback(url.host):
        raise ConfigError(f"endpoint {url} would send the API key in clear text; use https://")
    return url


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check_key(key: str) -> str:
    if not key:
        raise ConfigError(
            "no API key: set INGLE_API_KEY; the first key is in the file api-key in the appliance's data directory"
        )
    # httpx would quote the header in its own error.
    if not (key.isascii() and key.isprintable()):
        raise ConfigError("the API key has a character that a header cannot carry; copy it again")
    return key


def _check_team(team: str) -> str:
    if not (team.isascii() and team.isprintable()):
        raise ConfigError("the team has a character that no name has; set INGLE_TEAM to a team's name or ID")
    return team


def _trust(ca_file: str | os.PathLike[str] | None, url: httpx.URL) -> ssl.SSLContext:
    if not ca_file:
        # Loading the system's certificates is slow, and plain HTTP has no use for them.
        return ssl.create_default_context() if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        # Empty text would select the system's certificates.
        return ssl.create_default_context(cadata=Path(ca_file).read_text("ascii", errors="ignore") or "\n")
    except ssl.SSLError:
        raise ConfigError(f"CA file {ca_file} holds no PEM certificate") from None
    except OSError as error:
        raise ConfigError(f"read CA file: {error}") from None


def _keepalive() -> list[tuple[int, int, int]]:
    """Returns the options that notice a dead peer, since a call may rightly take hours."""
    timers = [getattr(socket, name) for name in ("TCP_KEEPIDLE", "TCP_KEEPINTVL") if hasattr(socket, name)]
    return [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1), *((socket.IPPROTO_TCP, timer, 15) for timer in timers)]
