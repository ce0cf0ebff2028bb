#!/usr/bin/python3 -B
# /etc/ingle/cloud for AWS: Secrets Manager and S3, as the instance's role.
import hmac
import json
import time
import uuid
from hashlib import sha256
from typing import Any
from urllib.parse import quote, urlsplit

from cloudlib import Failure, Response, config, main, send


def credentials() -> Any:
    base = config["metadata_url"] + "/latest/"
    token = send("PUT", base + "api/token", {"X-aws-ec2-metadata-token-ttl-seconds": "60"}).read().decode()
    headers = {"X-aws-ec2-metadata-token": token}
    base += "meta-data/iam/security-credentials/"
    return json.load(send("GET", base + send("GET", base, headers).read().decode().strip(), headers))


# Sends a request with Signature Version 4. The headers' names are in lower case.
def signed(service: str, method: str, url: str, headers: dict[str, str], body: bytes = b"") -> Response:
    role, parts, digest = credentials(), urlsplit(url), sha256(body).hexdigest()
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    headers |= {"host": parts.netloc, "x-amz-content-sha256": digest, "x-amz-date": now}
    headers["x-amz-security-token"] = role["Token"]
    names = sorted(headers)
    request = "\n".join([method, parts.path, "", *(f"{n}:{headers[n]}" for n in names), "", ";".join(names), digest])
    scope = f"{now[:8]}/{config['region']}/{service}/aws4_request"
    key = ("AWS4" + role["SecretAccessKey"]).encode()
    for step in *scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{sha256(request.encode()).hexdigest()}":
        key = hmac.digest(key, step.encode(), "sha256")
    proof = f"Credential={role['AccessKeyId']}/{scope}, SignedHeaders={';'.join(names)}, Signature={key.hex()}"
    headers["authorization"] = "AWS4-HMAC-SHA256 " + proof
    return send(method, url, headers, body or None)


def call(action: str, **body: str) -> Any:
    headers = {"content-type": "application/x-amz-json-1.1", "x-amz-target": "secretsmanager." + action}
    return json.load(signed("secretsmanager", "POST", config["secrets_url"] + "/", headers, json.dumps(body).encode()))


def get(secret: str) -> bytes | None:
    try:
        return str.encode(call("GetSecretValue", SecretId=secret)["SecretString"])
    except Failure as failure:
        # A secret that is gone, or whose current version is, gives the same code as an empty one.
        if failure.code == (400, "ResourceNotFoundException"):
            about = call("DescribeSecret", SecretId=secret)
            if about["ARN"] and not about.get("VersionIdsToStages") and not about.get("DeletedDate"):
                return None
        raise


def put(secret: str, value: bytes) -> None:
    call("PutSecretValue", SecretId=secret, SecretString=value.decode(), ClientRequestToken=str(uuid.uuid4()))


# The bucket goes in the path, since S3's certificate does not cover a name with dots.
def fetch(bucket: str, name: str) -> Response:
    return signed("s3", "GET", f"{config['storage_url']}/{bucket}/{quote(name)}", {})


main("s3", get, put, fetch)
