#!/usr/bin/python3 -B
# /etc/ingle/cloud for Azure: Key Vault and Blob Storage, as the VM's managed identity.
import json
from email.utils import formatdate
from typing import Any
from urllib.parse import quote, urlencode

from cloudlib import Failure, Response, config, main, send


def bearer(resource: str) -> dict[str, str]:
    query = urlencode({"api-version": "2018-02-01", "resource": resource, "client_id": config["client_id"]})
    answer = send("GET", f"{config['metadata_url']}/metadata/identity/oauth2/token?{query}", {"Metadata": "true"})
    return {"Authorization": "Bearer " + json.load(answer)["access_token"]}


def call(method: str, url: str, body: bytes | None = None) -> Any:
    headers = bearer("https://vault.azure.net") | {"Content-Type": "application/json"}
    return json.load(send(method, url + "?api-version=7.4", headers, body))


def find(url: str) -> Any:
    try:
        return call("GET", url)
    except Failure as failure:
        if failure.code != (404, "SecretNotFound"):
            raise
        return None


def get(secret: str) -> bytes | None:
    found = find(secret)
    if found is not None:
        return str.encode(found["value"])
    # A deleted secret gives the same code as one that was never set.
    if find("/deletedsecrets/".join(secret.rsplit("/secrets/", 1))) is not None:
        raise Failure(f"{secret} was deleted; recover it")
    return None


def put(secret: str, value: bytes) -> None:
    call("PUT", secret, json.dumps({"value": value.decode()}).encode())


def fetch(container: str, name: str) -> Response:
    if not config["storage_url"]:
        raise Failure("an az:// URL needs the module's storage_account_id")
    headers = bearer("https://storage.azure.com/")
    headers |= {"x-ms-version": "2021-08-06", "x-ms-date": formatdate(usegmt=True)}
    return send("GET", f"{config['storage_url']}/{container}/{quote(name)}", headers)


main("az", get, put, fetch)
