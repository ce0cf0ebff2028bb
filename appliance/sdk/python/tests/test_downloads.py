import io
import os
import random
import stat
import warnings
import zipfile

import pytest
from faults import chunks, drop, refuse

import ingle
from ingle import _unzip

FILE, DIRECTORY, LINK = stat.S_IFREG | 0o644, stat.S_IFDIR | 0o755, stat.S_IFLNK | 0o777


def archive(*entries, method=zipfile.ZIP_STORED):
    raw = io.BytesIO()
    with zipfile.ZipFile(raw, "w") as writer, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about a name that is there twice
        for name, mode, content in entries:
            member = zipfile.ZipInfo(name)
            member.external_attr = mode << 16
            writer.writestr(member, content, method)
    return raw.getvalue()


def tree(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes() for path in root.rglob("*")}


def test_a_download_replaces_its_target_only_when_whole(server, box, tmp_path):
    target = tmp_path / "file"
    target.write_bytes(b"old")
    target.chmod(0o640)
    for answer in (chunks([b"x" * (2 << 20)], then=drop), refuse(404, "file_not_found"), chunks([b"x" * (4 << 20)])):
        server.will(answer)
        with pytest.raises((ingle.TransportError, ingle.GuestFileNotFoundError, ingle.DownloadError)):
            box.files.download("f", target, max_bytes=3 << 20)
        assert tree(tmp_path) == {"file": b"old"}
    server.will(chunks([b"n", b"ew"]))
    box.files.download("f", target, max_bytes=3)
    assert (tree(tmp_path), stat.S_IMODE(target.stat().st_mode)) == ({"file": b"new"}, 0o640)


def test_no_download_goes_through_a_symlink(box, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    for download in (box.files.download, box.files.download_directory):
        with pytest.raises(ingle.DownloadError, match="is a symlink"):
            download("f", f"{tmp_path}/link/")


def test_a_directory_is_merged(server, box, tmp_path):
    root, outside = tmp_path / "root", tmp_path / "outside"
    root.mkdir()
    outside.write_bytes(b"safe")
    (root / "kept").write_bytes(b"kept")
    (root / "planted").symlink_to(outside)
    entries = [
        ("./", DIRECTORY, ""),
        ("a/b/größe", stat.S_IFREG | 0o4755, "program"),
        ("planted", FILE, "new"),
        ("link", LINK, "../outside"),
        ("locked/", stat.S_IFDIR | 0o500, ""),
        ("locked/file", FILE, ""),
        ("raw-XX", FILE, "raw"),
    ]
    server.will(chunks([archive(*entries, method=zipfile.ZIP_DEFLATED).replace(b"raw-XX", b"raw-\xff\xfe")]))
    box.files.download_directory("d", root)
    files = {"a/b/größe": b"program", "kept": b"kept", "planted": b"new", "link": b"safe", "locked/file": b""}
    assert tree(root) == {"a": False, "a/b": False, "locked": False, os.fsdecode(b"raw-\xff\xfe"): b"raw", **files}
    assert os.readlink(root / "link") == "../outside"
    assert [stat.S_IMODE((root / name).stat().st_mode) for name in ("a/b/größe", "locked")] == [0o755, 0o500]


HOSTILE = {
    "parent": ("unsafe name", [("../outside/x", FILE, "")]),
    "parent within": ("unsafe name", [("a/../../outside/x", FILE, "")]),
    "absolute": ("unsafe name", [("OUTSIDE/x", FILE, "")]),
    "unclean": ("unsafe name", [("a//b", FILE, "")]),
    "NUL": ("unsafe name", [("has-NUL", FILE, "")]),
    "long": ("unsafe name", [("a/" * 2100 + "b", FILE, "")]),
    "long part": ("unsafe name", [("new/" + "a" * 256, FILE, "")]),
    "twice": ("twice", [("x", LINK, "../outside/x"), ("x", FILE, "")]),
    "through its symlink": ("inside a symlink", [("x", LINK, "../outside"), ("x/y/z", FILE, "")]),
    "through an earlier symlink": ("replace a symlink with a directory", [("planted/x", FILE, "")]),
    "over a directory": ("replace a directory with a symlink", [("directory", LINK, "../outside")]),
    "device": ("special file", [("x", stat.S_IFCHR | 0o666, "")]),
    "empty target": ("impossible target", [("x", LINK, "")]),
    "long target": ("impossible target", [("x", LINK, "a" * 5000)]),
    "checksum": ("damaged", [("x", FILE, "to be damaged")]),
    "bomb": ("unpacks to over", [("x", FILE, bytes(2 << 20))]),
    "method": ("no guest does", []),
    "deep": ("too many directories", [(f"{n}/" + "a/" * 1000 + "b", FILE, "") for n in range(3)]),
}


@pytest.mark.parametrize("case", HOSTILE)
def test_a_hostile_archive_changes_nothing(server, box, tmp_path, monkeypatch, case):
    monkeypatch.setattr(_unzip, "MAX_ALL_NAMES_BYTES", 1 << 20)
    root, outside = tmp_path / "root", tmp_path / "outside"
    (root / "directory").mkdir(parents=True)
    outside.mkdir()
    (root / "planted").symlink_to(outside)
    before, (message, entries) = tree(tmp_path), HOSTILE[case]
    entries = [(name.replace("OUTSIDE", str(outside)), *rest) for name, *rest in entries]
    method = {"bomb": zipfile.ZIP_DEFLATED, "method": zipfile.ZIP_BZIP2}.get(case, zipfile.ZIP_STORED)
    raw = archive(("0-harmless", FILE, "text"), *entries, method=method)
    server.will(chunks([raw.replace(b"has-NUL", b"has\0NUL").replace(b"to be damaged", b"it is damaged")]))
    with pytest.raises(ingle.DownloadError, match=message):
        box.files.download_directory("d", root, max_bytes=1 << 20)
    assert tree(tmp_path) == before


@pytest.mark.parametrize(
    ("limit", "value", "names", "message"),
    [
        ("MAX_INDEX_BYTES", 100, ["a", "b", "c"], "list of names is over 100"),
        ("MAX_ENTRIES", 2, ["./", "./", "./"], "over 2 entries"),
        ("MAX_ENTRIES", 2, ["a/b/c"], "over 2 entries"),
    ],
)
def test_an_index_is_bounded(tmp_path, monkeypatch, limit, value, names, message):
    monkeypatch.setattr(_unzip, limit, value)
    with pytest.raises(ingle.DownloadError, match=message):
        _unzip.unzip(io.BytesIO(archive(*((name, FILE, "") for name in names))), tmp_path, 1 << 20)


def test_files_cannot_share_their_bytes(tmp_path):
    raw = bytearray(archive(("f", FILE, "text")))
    raw[raw.index(b"PK\x01\x02") + 22] = 1  # adds 64 KiB to its packed size
    with pytest.raises(ingle.DownloadError, match="more room"):
        _unzip.unzip(io.BytesIO(raw), tmp_path, 1 << 20)


def test_any_damage_is_reported_as_such(tmp_path):
    whole = archive(("d/", DIRECTORY, ""), ("d/f", FILE, "text" * 9), ("l", LINK, "d"), method=zipfile.ZIP_DEFLATED)
    draw, refused = random.Random(1), 0
    for index in range(len(whole)):
        damaged, root = bytearray(whole), tmp_path / str(index)
        damaged[index] ^= draw.randrange(1, 256)
        try:
            _unzip.unzip(io.BytesIO(damaged), root, 1 << 40)
        except ingle.DownloadError:
            refused += 1
            assert not root.exists()
    assert refused > len(whole) / 4
