"""Uses the local disk, to which a guest's bytes are written with care."""

import contextlib
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .errors import DownloadError


def open_source(path: Path) -> BinaryIO:
    return path.open("rb")


def existing_mode(path: Path) -> int | None:
    """Returns the type and permissions of a path, without following a symlink."""
    try:
        return path.lstat().st_mode
    except FileNotFoundError:
        return None


def describe(mode: int) -> str:
    names = {stat.S_IFREG: "a file", stat.S_IFDIR: "a directory", stat.S_IFLNK: "a symlink"}
    return names.get(stat.S_IFMT(mode), "a special file")


def make_parents(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)


def check_destination(path: Path, kind: int) -> int | None:
    """Refuses a path that holds another kind of thing, and returns the permissions of one that exists."""
    # An earlier download may have planted a symlink here, so none is written through.
    mode = existing_mode(path)
    if mode is not None and stat.S_IFMT(mode) != kind:
        raise DownloadError(f"{str(path)!r} is {describe(mode)}; remove it or choose another destination")
    return None if mode is None else mode & 0o777


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Gives a name beside a path, and moves what is made there into place if the block succeeds."""
    temporary = path.parent / f".ingle-{secrets.token_hex(12)}"
    try:
        yield temporary
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: Path, permissions: int | None) -> Iterator[BinaryIO]:
    """Gives a file that replaces a path if the block succeeds. With no permissions, the umask decides."""
    initial = 0o666 if permissions is None else 0o600
    with staged(path) as temporary:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, initial)) as file:
            yield file
        if permissions is not None:
            temporary.chmod(permissions)


def sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
