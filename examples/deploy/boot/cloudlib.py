# What each cloud's /etc/ingle/cloud shares. It needs only Python's standard library,
# which every image with cloud-init has. Every address comes from cloud.json.
import json
import os
import re
import shutil
import sys
import urllib.request as web
from collections.abc import Callable
from http.client import HTTPException, HTTPResponse
from pathlib import Path

Response = HTTPResponse
Get = Callable[[str], bytes | None]
Put = Callable[[str, bytes], None]
Fetch = Callable[[str, str], Response]

config = json.loads(Path(__file__).with_name("cloud.json").read_bytes())


class Failure(Exception):
    # Says what failed. It never holds a value or a credential.
    code: tuple[int, str] | None = None


def send(method: str, url: str, headers: dict[str, str], body: bytes | None = None) -> Response:
    # This opener follows no redirect, which would take the credentials elsewhere.
    opener = web.OpenerDirector()
    opener.add_handler(web.HTTPHandler())
    opener.add_handler(web.HTTPSHandler())
    if not url.startswith(config["metadata_url"]):
        opener.add_handler(web.ProxyHandler())
    try:
        response: Response = opener.open(web.Request(url, body, headers, method=method), timeout=30)
    except OSError as error:
        raise Failure(f"{method} {url}: {error}") from None
    if response.status == 200:
        return response
    # An error's text can quote the request, so only its code is shown.
    found = re.search(rb'(?:"(?:__type|status|code)":\s*"|<Code>)(\w{1,64})["<]', response.read(8192))
    code = found[1].decode() if found else ""
    failure = Failure(f"{method} {url}: {response.status} {code}")
    failure.code = (response.status, code)
    raise failure


def download(response: Response, path: str) -> None:
    with open(path, "wb") as file:
        shutil.copyfileobj(response, file)
    if response.length:
        os.remove(path)
        raise Failure("the download was cut short")


def run(scheme: str, get: Get, put: Put, fetch: Fetch, verb: str = "", *args: str) -> None:
    if verb == "fetch" and len(args) == 2:
        url = re.fullmatch(scheme + "://([^/]+)/(.+)", args[0])
        if not url:
            raise Failure(f"give the URL as {scheme}://BUCKET/OBJECT")
        return download(fetch(*url.groups()), args[1])
    if verb not in ("get", "put") or len(args) != 1 or args[0] not in config["secrets"]:
        raise Failure(f"usage: cloud get|put {'|'.join(config['secrets'])}, or cloud fetch URL FILE")
    secret = config["secrets"][args[0]]
    value = get(secret) if verb == "get" else sys.stdin.buffer.read()
    if value is None:
        sys.exit(3)
    if not value:
        raise Failure("the value is empty")
    if verb == "put":
        return put(secret, value)
    sys.stdout.buffer.write(value)


# get(secret) returns None only once the store has confirmed that the secret has never had
# a value: bootstrap.sh answers exit status 3 with a new master key.
def main(scheme: str, get: Get, put: Put, fetch: Fetch) -> None:
    try:
        run(scheme, get, put, fetch, *sys.argv[1:])
    except (Failure, OSError) as error:
        sys.exit(f"cloud: {error}")
    except (HTTPException, LookupError, TypeError, ValueError) as error:
        sys.exit(f"cloud: a value or an answer is malformed ({type(error).__name__})")
