#!/usr/bin/python3 -B
# /etc/ingle/cloud for GCP: Secret Manager and Cloud Storage, as the instance's service account.
import json
from base64 import b64decode, b64encode
from typing import Any
from urllib.parse import quote

from cloudlib import Failure, Response, config, main, send


def authorized(method: str, url: str, body: bytes | None = None) -> Response:
    source = config["metadata_url"] + "/computeMetadata/v1/instance/service-accounts/default/token"
    token = json.load(send("GET", source, {"Metadata-Flavor": "Google"}))["access_token"]
    return send(method, url, {"Authorization": "Bearer " + token, "Content-Type": "application/json"}, body)


def call(method: str, path: str, body: bytes | None = None) -> Any:
    return json.load(authorized(method, f"{config['secrets_url']}/v1/{path}", body))


def get(secret: str) -> bytes | None:
    try:
        return b64decode(call("GET", secret + "/versions/latest:access")["payload"]["data"], validate=True)
    except Failure as failure:
        # A secret that is gone gives the same code as an empty one, but has no list of versions.
        if failure.code == (404, "NOT_FOUND") and "versions" not in call("GET", secret + "/versions?pageSize=1"):
            return None
        raise


def put(secret: str, value: bytes) -> None:
    call("POST", secret + ":addVersion", json.dumps({"payload": {"data": b64encode(value).decode()}}).encode())


def fetch(bucket: str, name: str) -> Response:
    return authorized("GET", f"{config['storage_url']}/storage/v1/b/{bucket}/o/{quote(name, safe='')}?alt=media")


main("gs", get, put, fetch)
