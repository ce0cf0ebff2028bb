"""Extracts an archive that a guest wrote."""

import os
import posixpath
import re
import shutil
import stat
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any, NamedTuple

from ._local import describe, existing_mode, replacing, staged
from .errors import DownloadError

# Linux's PATH_MAX, which bounds both an entry's name and a symlink's target.
MAX_PATH_BYTES = 4096
MAX_PART_BYTES = 255
MAX_ENTRIES = 1_000_000
MAX_INDEX_BYTES = 128 << 20
# One deep name implies thousands of long ones.
MAX_ALL_NAMES_BYTES = 256 << 20
_UTF8_NAME, _MADE_ON_UNIX, _INDEX_ENTRY = 0x800, 3, b"PK\x01\x02"
_TAKE_LESS = "download a smaller directory"
# What Windows reads as a separator, a drive, a stream, a device or another name.
_SPECIAL_ON_WINDOWS = re.compile(r"[\\:]|[. ]$|^(con(in\$|out\$)?|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)", re.I)


class _Entry(NamedTuple):
    mode: int
    member: zipfile.ZipInfo


class _Bounded:
    """A file for zipfile, which takes an archive's index in one read, of any size, and keeps all of its entries."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int = -1) -> bytes:
        if size > MAX_INDEX_BYTES:
            raise DownloadError(f"the archive's list of names is over {MAX_INDEX_BYTES} bytes; {_TAKE_LESS}")
        data = self._file.read(size)
        _check_count(data.count(_INDEX_ENTRY))
        return data


def _check_count(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise DownloadError(f"the archive has over {MAX_ENTRIES} entries; {_TAKE_LESS}")


def unzip(file: IO[bytes], root: Path, max_bytes: int) -> None:
    """Merges an archive into a directory, which it makes if need be.

    It keeps permission bits, but not setuid, setgid or sticky ones, and makes symlinks wherever they point, but
    writes through none. The whole archive is checked first, so one that is damaged, hostile or at odds with the
    destination changes nothing. A local failure after that leaves each file either as it was or complete.
    """
    try:
        size = file.seek(0, os.SEEK_END)
        with zipfile.ZipFile(_Bounded(file)) as archive:
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise DownloadError(f"the archive unpacks to over {max_bytes} bytes; raise max_bytes")
            if sum(member.compress_size for member in archive.infolist()) > size:
                raise zipfile.BadZipFile("its files take more room than it has")
            entries = _list_entries(archive)
            for name, entry in entries.items():
                _check(archive, entry, root / name)
            _make(archive, entries, root)
    # zipfile has no one class for a damaged archive. RuntimeError is for encryption and features that it lacks.
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, RuntimeError) as error:
        raise DownloadError(f"the archive is damaged: {str(error)!r}") from None


def _list_entries(archive: zipfile.ZipFile) -> dict[str, _Entry]:
    """Returns what an archive holds and implies, parents first, if that is one plain tree."""
    entries: dict[str, _Entry] = {}
    for member in archive.infolist():
        raw = member.orig_filename.encode("utf-8" if member.flag_bits & _UTF8_NAME else "cp437")
        name, mode = os.fsdecode(raw).removesuffix("/"), _mode(member)
        if name == "." and stat.S_ISDIR(mode):
            continue
        if len(raw) > MAX_PATH_BYTES or not all(map(_is_plain, name.split("/"))):
            raise DownloadError(f"the archive has the unsafe name {name!r:.200}")
        if name in entries:
            raise DownloadError(f"the archive has {name!r} twice")
        if stat.S_IFMT(mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            raise DownloadError(f"the archive has the special file {name!r}")
        # zipfile would expand the other methods in memory, with no bound.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.header_offset < 0:
            raise DownloadError(f"the archive stores {name!r} in a way that no guest does")
        entries[name] = _Entry(mode, member)
    _add_parents(entries)
    return dict(sorted(entries.items()))  # a path sorts after every prefix of it


def _add_parents(entries: dict[str, _Entry]) -> None:
    implied, room = _Entry(stat.S_IFDIR | 0o755, zipfile.ZipInfo()), MAX_ALL_NAMES_BYTES
    for name in list(entries):
        parent = posixpath.dirname(name)
        while parent and parent not in entries:
            entries[parent], room, parent = implied, room - len(parent), posixpath.dirname(parent)
        _check_count(len(entries))
        if room < 0:
            raise DownloadError("the archive implies too many directories")
        if parent and not stat.S_ISDIR(entries[parent].mode):
            raise DownloadError(f"the archive has {name!r} inside {describe(entries[parent].mode)}")


def _mode(member: zipfile.ZipInfo) -> int:
    is_directory = member.orig_filename.endswith("/")
    if member.create_system != _MADE_ON_UNIX:
        return stat.S_IFDIR | 0o755 if is_directory else stat.S_IFREG | 0o644
    mode = member.external_attr >> 16
    return (stat.S_IFDIR if is_directory else stat.S_IFMT(mode) or stat.S_IFREG) | mode & 0o777


def _is_plain(part: str) -> bool:
    if os.name == "nt" and _SPECIAL_ON_WINDOWS.search(part):
        return False
    return part not in ("", ".", "..") and "\0" not in part and len(os.fsencode(part)) <= MAX_PART_BYTES


def _check(archive: zipfile.ZipFile, entry: _Entry, path: Path) -> None:
    """Finds what would keep an entry from being made. Its parent has passed."""
    existing = existing_mode(path)
    if existing is not None and stat.S_ISDIR(existing) != stat.S_ISDIR(entry.mode):
        raise DownloadError(f"{str(path)!r}: cannot replace {describe(existing)} with {describe(entry.mode)}")
    if stat.S_ISLNK(entry.mode):
        _target(archive, entry)
    elif stat.S_ISREG(entry.mode):
        with archive.open(entry.member) as content:
            while content.read(1 << 20):  # the last read verifies the checksum
                pass


def _target(archive: zipfile.ZipFile, entry: _Entry) -> str:
    with archive.open(entry.member) as content:
        target = content.read(MAX_PATH_BYTES)
    if not 0 < len(target) < MAX_PATH_BYTES or b"\0" in target:
        raise DownloadError(f"the symlink {entry.member.filename!r} has an impossible target")
    return os.fsdecode(target)


def _make(archive: zipfile.ZipFile, entries: dict[str, _Entry], root: Path) -> None:
    root.mkdir(exist_ok=True)
    made = []
    for name, entry in entries.items():
        path, permissions = root / name, stat.S_IMODE(entry.mode)
        if stat.S_ISREG(entry.mode):
            with archive.open(entry.member) as content, replacing(path, permissions) as file:
                shutil.copyfileobj(content, file)
        elif stat.S_ISLNK(entry.mode):
            with staged(path) as temporary:
                temporary.symlink_to(_target(archive, entry))
        elif not stat.S_ISDIR(existing_mode(path) or 0):
            # Where the file system ignores case, this fails if an earlier entry has put a symlink here.
            path.mkdir(0o700)
            made.append((path, permissions))
    # Modes come last, children first, since a directory's may forbid writing to it.
    for path, permissions in reversed(made):
        path.chmod(permissions)
