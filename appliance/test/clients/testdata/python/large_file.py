"""Sends 1 GiB to a sandbox and back, and checks the checksum and the process's peak memory."""

import hashlib
import os
import re
import sys
import time
from pathlib import Path

from blocking import connect

MIB = 1 << 20
MAX_RSS_MIB = 96


def round_trip(sandbox_id, local, mib, up, down):
    sent, received, block = hashlib.sha256(), hashlib.sha256(), os.urandom(MIB)
    with local.open("wb") as file:
        for index in range(mib):
            rotated = block[index:] + block[:index]
            file.write(rotated)
            sent.update(rotated)

    with connect(up) as uploader, connect(down) as downloader:
        began = time.monotonic()
        assert uploader.sandboxes.connect(sandbox_id).files.upload(local, "/large").size == mib * MIB
        local.unlink()
        halfway = time.monotonic()
        downloader.sandboxes.connect(sandbox_id).files.download("/large", local)
    print(f"{mib} MiB: up ({up}) in {halfway - began:.0f} s, down ({down}) in {time.monotonic() - halfway:.0f} s")

    with local.open("rb") as file:
        while block := file.read(MIB):
            received.update(block)
    assert received.hexdigest() == sent.hexdigest()


def main(sandbox_id, directory):
    # The smaller file takes the other two paths, and is still too large to hide in memory.
    round_trip(sandbox_id, Path(directory, "large"), MAX_RSS_MIB, up="async", down="sync")
    round_trip(sandbox_id, Path(directory, "large"), 1024, up="sync", down="async")
    # getrusage would count the memory of the process that started this one.
    peak = int(re.search(r"VmHWM:\s+(\d+) kB", Path("/proc/self/status").read_text())[1]) >> 10
    print(f"peak RSS: {peak} MiB")
    assert peak < MAX_RSS_MIB


if __name__ == "__main__":
    main(*sys.argv[1:])
