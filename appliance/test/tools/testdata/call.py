#!/usr/bin/python3
"""Calls the echo service with each of Python's usual clients."""
import os
import ssl
import sys
import urllib.request

import httpx
import requests

service = sys.argv[1]
headers = {"Authorization": "Bearer " + os.environ["TOKEN"]}

print(requests.post(service + "/moved", headers=headers, data="requests").text)
print(httpx.post(service + "/gzip", headers=headers, content="httpx").text)

context = ssl.create_default_context()
assert context.verify_flags & ssl.VERIFY_X509_STRICT, "strict by default from Python 3.13"
request = urllib.request.Request(service + "/echo", b"strict", headers)
print(urllib.request.urlopen(request, context=context).read().decode())
