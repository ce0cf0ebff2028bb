# Generated from ../_async/files.py by `check.sh generate`. Do not edit.
"""A sandbox's files."""

from __future__ import annotations

import builtins
import io
import os
import stat
import tempfile
from contextlib import closing
from pathlib import Path
from typing import IO

from .. import _local
from .._output import to_bytes
from .._unzip import unzip
from .._wire import Call
from ..errors import DownloadError
from ..models import FileInfo
from . import runtime
from .session import Session, Upload

LocalPath = str | os.PathLike[str]

# The guest decides how much it sends.
MAX_READ_BYTES = 256 << 20
MAX_DOWNLOAD_BYTES = 64 << 30
MAX_ENTRIES = 100_000

_WRITE_BYTES = 1 << 20


def _octal(mode: int | str | None) -> str | None:
    return f"{mode:04o}" if isinstance(mode, int) else mode


class Files:
    """Every call wakes the sandbox. A relative path starts at its working directory.

    A ``mode`` is a number such as ``0o755``, or the API's ``"0755"``.
    """

    def __init__(self, session: Session, sandbox: str) -> None:
        self._session = session
        self._files = f"{sandbox}/files"
        self._directories = f"{sandbox}/directories"

    def read(self, path: str, *, max_bytes: int = MAX_READ_BYTES) -> bytes:
        """Returns a whole file, in memory."""
        content = io.BytesIO()
        self._copy(self._files, path, content, max_bytes)
        return content.getvalue()

    def read_text(
        self, path: str, *, encoding: str = "utf-8", errors: str = "replace", max_bytes: int = MAX_READ_BYTES
    ) -> str:
        """By default, bytes that cannot be decoded become U+FFFD."""
        return (self.read(path, max_bytes=max_bytes)).decode(encoding, errors)

    def write(self, path: str, content: str | bytes, *, mode: int | str | None = None) -> FileInfo:
        """Replaces a file whole or not at all, and makes its parents. It is on disk when this returns."""
        return self.upload(io.BytesIO(to_bytes(content)), path, mode=mode)

    def upload(self, source: LocalPath | IO[bytes], path: str, *, mode: int | str | None = None) -> FileInfo:
        """Is ``write`` from a local file, named or open, in constant memory. A named one lends its ``mode``."""
        if isinstance(source, (str, os.PathLike)):
            with runtime.blocking(_local.open_source, Path(source)) as file:
                local = os.fstat(file.fileno()).st_mode
                if mode is None and stat.S_ISREG(local):
                    mode = local & 0o777
                return self.upload(file, path, mode=mode)
        call = Call("PUT", self._files, {"path": path, "mode": _octal(mode)}, once=True)
        return self._session.fetch(FileInfo, call, Upload(source))

    def download(self, path: str, destination: LocalPath, *, max_bytes: int = MAX_DOWNLOAD_BYTES) -> None:
        """Copies a file in constant memory, and replaces the destination only with the whole of it."""
        target = Path(destination)
        runtime.blocking(_local.make_parents, target)
        with _local.replacing(target, _local.check_destination(target, stat.S_IFREG)) as file:
            self._copy(self._files, path, file, max_bytes)
            runtime.blocking(_local.sync, file)

    def download_directory(self, path: str, destination: LocalPath, *, max_bytes: int = MAX_DOWNLOAD_BYTES) -> None:
        """Merges a directory's contents into a local one, and writes nothing outside that.

        Symlinks are made wherever they point, and none is written through. ``max_bytes`` bounds both the archive
        and what it unpacks to.
        """
        root = Path(destination)
        runtime.blocking(_local.make_parents, root)
        exists = _local.check_destination(root, stat.S_IFDIR) is not None
        # The system's temporary directory may be in memory.
        with tempfile.TemporaryFile(dir=root if exists else root.parent) as archive:
            self._copy(f"{self._directories}/zip", path, archive, max_bytes)
            runtime.blocking(unzip, archive, root, max_bytes)

    def list(self, path: str = ".", *, max_entries: int = MAX_ENTRIES) -> builtins.list[FileInfo]:
        """Returns a directory's entries, by name."""
        entries = self._session.collect(FileInfo, Call("GET", self._directories, {"path": path}), max_entries + 1)
        if len(entries) > max_entries:
            raise DownloadError(f"{path!r} has over {max_entries} entries; raise max_entries")
        return entries

    def stat(self, path: str) -> FileInfo:
        """Describes a file, following symlinks."""
        return self._session.fetch(FileInfo, Call("GET", f"{self._files}/stat", {"path": path}))

    def mkdir(self, path: str, *, mode: int | str | None = None) -> None:
        """Makes a directory and its parents, unless they exist."""
        self._session.do(Call("PUT", self._directories, {"path": path, "mode": _octal(mode)}))

    def remove(self, path: str, *, recursive: bool = False) -> None:
        """Removes a file, a symlink or a directory, which must be empty unless ``recursive``."""
        self._session.do(Call("DELETE", self._files, {"path": path, "recursive": recursive}, once=True))

    def _copy(self, route: str, path: str, file: IO[bytes], max_bytes: int) -> None:
        total, pending = 0, bytearray()
        with closing(self._session.chunks(Call("GET", route, {"path": path}))) as chunks:
            for chunk in chunks:
                total += len(chunk)
                if total > max_bytes:
                    raise DownloadError(f"{path!r} is over {max_bytes} bytes; raise max_bytes")
                pending += chunk
                if len(pending) >= _WRITE_BYTES:
                    runtime.blocking(file.write, pending)
                    pending = bytearray()
        runtime.blocking(file.write, pending)
