#!/usr/bin/python3
"""Uses an S3 bucket through boto3, with the keys in the environment."""
import io
import os

import boto3
from boto3.s3.transfer import TransferConfig

s3 = boto3.client("s3")
bucket = {"Bucket": "bucket"}
s3.create_bucket(**bucket, CreateBucketConfiguration={"LocationConstraint": s3.meta.region_name})

keys = ["plain", "dir/with space+plus&amp=eq,(x)~*'!@$;:.txt", "dir/100% größe 日本?#%2F"]
for key in keys:
    s3.put_object(**bucket, Key=key, Body=key.encode(), Metadata={"note": "two  spaces"})
    got = s3.get_object(**bucket, Key=key)
    assert got["Body"].read() == key.encode(), key
    assert got["Metadata"] == {"note": "two  spaces"}, got["Metadata"]


def listed(prefix):
    pages = s3.get_paginator("list_objects_v2").paginate(**bucket, Prefix=prefix, PaginationConfig={"PageSize": 2})
    return sorted(entry["Key"] for page in pages for entry in page.get("Contents", []))


assert listed("") == sorted(keys), listed("")
assert listed("dir/with space+") == [keys[1]], listed("dir/with space+")
s3.delete_object(**bucket, Key=keys[1])
assert listed("dir/") == [keys[2]], listed("dir/")

# Two parts up, and two ranges down.
part = 5 << 20
config = TransferConfig(multipart_threshold=part, multipart_chunksize=part)
large, back = os.urandom(part + 12345), io.BytesIO()
s3.upload_fileobj(io.BytesIO(large), "bucket", "large file", Config=config)
s3.download_fileobj("bucket", "large file", back, Config=config)
assert back.getvalue() == large
assert s3.get_object(**bucket, Key="large file", Range="bytes=100-199")["Body"].read() == large[100:200]
print("ok")
