import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import { DownloadError } from "../build/index.js";
import { connect, HEADERS, tempDir } from "./appliance.js";

const [FILE, DIR, LINK, FIFO] = [0o100644, 0o40755, 0o120777, 0o10644];

/** Packs little-endian numbers, each given with its width in bytes. */
function pack(...fields) {
  return Buffer.concat(fields.map(([width, value]) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer, 0, width)));
}

/** Writes members of the form [name, mode, content, lies] as a zip archive, with every number that can be in zip64 form if `wide`. */
function zip(members, wide = false) {
  const [body, index] = [[], []];
  let offset = 0;
  for (const [text, mode = FILE, content = "x", lies] of members) {
    const [name, gzip] = [Buffer.from(text), gzipSync(content)];
    const data = mode === LINK ? Buffer.from(content) : gzip.subarray(10, -8);
    const m = { method: mode === LINK ? 0 : 8, crc: gzip.readUInt32LE(gzip.length - 8), size: content.length, packed: data.length, offset, ...lies };
    const narrow = (value) => [4, wide ? 0xffffffff : value];
    const extra = wide ? pack([2, 0x5455], [2, 1], [1, 0], [2, 1], [2, 24], [8, m.size], [8, m.packed], [8, m.offset]) : Buffer.alloc(0);
    body.push(pack([4, 0x04034b50], [8, 0], [8, 0], [6, 0], [2, name.length], [2, 0]), name, data);
    const header = [[4, 0x02014b50], [2, 0x0314], [4, 20], [2, m.method], [4, 0], [4, m.crc], narrow(m.packed), narrow(m.size)];
    index.push(pack(...header, [2, name.length], [2, extra.length], [8, 0], [2, mode], narrow(m.offset)), name, extra);
    offset += 30 + name.length + data.length;
  }
  const size = Buffer.concat(index).length;
  const count = members.length;
  const end64 = pack([4, 0x06064b50], [8, 44], [4, 0], [8, 0], [8, count], [8, count], [8, size], [8, offset], [4, 0x07064b50], [4, 0], [8, offset + size], [4, 1]);
  const end = pack([4, 0x06054b50], [4, 0], [2, count], [2, count], [4, wide ? 0xffffffff : size], [4, wide ? 0xffffffff : offset], [2, 0]);
  return Buffer.concat([...body, ...index, ...(wide ? [end64] : []), end]);
}

/** Describes all that is in a directory, and follows no symlink. */
function tree(dir) {
  const describe = (path) => {
    const stats = fs.lstatSync(path);
    return stats.isDirectory() ? tree(path) : stats.isFile() ? fs.readFileSync(path, "utf8") : `-> ${fs.readlinkSync(path)}`;
  };
  return Object.fromEntries(fs.readdirSync(dir).map((name) => [name, describe(join(dir, name))]));
}

/** Makes a destination with a file, a directory, and symlinks to a neighbour that must not change. */
async function setUp(t) {
  const top = await tempDir(t);
  const [dest, outside] = [join(top, "dest"), join(top, "outside")];
  fs.mkdirSync(join(dest, "dir"), { recursive: true, mode: 0o700 });
  fs.mkdirSync(outside);
  fs.writeFileSync(join(dest, "file"), "old");
  fs.writeFileSync(join(dest, "dir/file"), "old");
  fs.writeFileSync(join(outside, "kept"), "kept");
  fs.symlinkSync("../outside", join(dest, "out"));
  fs.symlinkSync("../outside/kept", join(dest, "kept"));
  let served;
  const { sandbox } = await connect(t, (_, res) => res.writeHead(200, HEADERS).end(served));
  const download = (archive, options, to = dest) => {
    served = archive;
    return sandbox.files.downloadDirectory("/d", to, options);
  };
  return { top, dest, outside, download };
}

for (const wide of [false, true]) {
  test(`a ${wide ? "zip64" : "zip"} archive is merged`, async (t) => {
    const { dest, outside, download } = await setUp(t);
    const big = "0123456789".repeat(50_000);
    await download(zip([["a/b/é", 0o104755, big], ["dir/", DIR, ""], ["new/", 0o41750, ""], ["file", FILE, ""], ["kept"], ["link", LINK, "../outside"]], wide));
    assert.deepEqual(tree(dest), { a: { b: { é: big } }, dir: { file: "old" }, new: {}, file: "", kept: "x", link: "-> ../outside", out: "-> ../outside" });
    assert.deepEqual(tree(outside), { kept: "kept" });
    assert.deepEqual(["a/b/é", "a", "dir", "new"].map((name) => fs.statSync(join(dest, name)).mode & 0o7777), [0o755, 0o755, 0o700, 0o750]);
  });
}

test("a name need not be UTF-8, and an empty archive makes its directory", async (t) => {
  const { top, download } = await setUp(t);
  const dest = join(top, "new/new");
  await download(zip([]), {}, dest);
  assert.deepEqual(tree(dest), {});
  await download(zip([[[0xff, 0x5c]]]), {}, dest);
  assert.deepEqual(fs.readdirSync(dest, "buffer"), [Buffer.from([0xff, 0x5c])]);
});

test("a hostile or damaged archive changes nothing", async (t) => {
  const { top, outside, download } = await setUp(t);
  const before = tree(top);
  const unsafe = ["../outside/x", `${outside}/x`, "a/../../outside/x", "a//b", "./a", ".", "", "a\0b", "a".repeat(256), "a/".repeat(2048) + "a"];
  for (const [message, ...members] of [
    ...unsafe.map((name) => [/unsafe name/, [name]]),
    [/^[ -~\uFFFD]*$/, ["../\x1b[2J\x9b"]],
    [/twice/, ["z", LINK, "../outside/kept"], ["z"]],
    [/inside a symlink/, ["z", LINK, "../outside"], ["z/y/x"]],
    [/inside a file/, ["z/x"], ["z"]],
    [/replace a symlink with a directory/, ["out/x"]],
    [/replace a directory with a symlink/, ["dir", LINK, "../outside"]],
    [/replace a file with a directory/, ["dir/file/", DIR, ""]],
    [/special file/, ["z", FIFO]],
    [/impossible target/, ["z", LINK, ""]],
    [/impossible target/, ["z", LINK, "a".repeat(5000)]],
    [/checksum/, ["z", FILE, "x", { crc: 1 }]],
    [/larger than it says/, ["z", FILE, Buffer.alloc(10 << 20), { size: 1 }]],
    [/max_bytes/, ["z", FILE, Buffer.alloc(10 << 20)]],
    [/more room/, ["z", FILE, "x", { packed: 1 << 30 }]],
    [/damaged/, ["z", FILE, "some text", { packed: 2 }]],
    [/method 12/, ["z", FILE, "x", { method: 12 }]],
    [/damaged/, ["z", FILE, "x", { offset: 1 << 30 }]],
  ]) {
    await assert.rejects(download(zip([["file", FILE, "new"], ...members]), { max_bytes: 1 << 20 }), { name: "DownloadError", message });
    assert.deepEqual(tree(top), before);
  }
  await assert.rejects(download(Buffer.from("text"), {}, join(top, "new")), DownloadError);
  assert.deepEqual(tree(top), before);
});

test("damage to any one byte gives a DownloadError or a harmless tree", async (t) => {
  const { top, outside, download } = await setUp(t);
  const archive = zip([["file", FILE, "new"]], true);
  for (let at = 0; at < archive.length; at++) {
    const dest = join(top, `try-${at}`);
    await download(archive.with(at, 0xff), {}, dest).catch((error) => assert.ok(error instanceof DownloadError && !fs.existsSync(dest), error));
  }
  assert.deepEqual(tree(outside), { kept: "kept" });
});
