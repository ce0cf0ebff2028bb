import assert from "node:assert/strict";
import { createReadStream, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { test } from "node:test";

import { TransportError, DiskFullError, DownloadError } from "../build/index.js";
import { all, connect, cut, deferred, HEADERS, refuse, reply, tempDir } from "./appliance.js";

async function accept({ req }, res) {
  res.writeContinue();
  await all(req).then((chunks) => reply(res, { content: String(Buffer.concat(chunks)) }), () => {});
}

async function* endless() {
  for (const piece = Buffer.alloc(64 << 10); ; ) yield piece;
}

test("every kind of content is written", async (t) => {
  const { sandbox, calls } = await connect(t, accept);
  for (const content of ["é", Buffer.from("é"), Readable.from(["é"]), new Blob(["é"]).stream()]) {
    assert.equal((await sandbox.files.write("f", content)).content, "é");
  }
  assert.equal((await sandbox.files.write("a b+c", "", { mode: 0o44 })).content, "");
  assert.deepEqual(calls.at(-1).query, { path: "a b+c", mode: "0044" });
  await assert.rejects(sandbox.files.write("f", [1, 2]), { code: "invalid", field: "content" });
});

test("an upload that is refused before it is read is sent again whole", async (t) => {
  const { sandbox, calls } = await connect(t, (call, res, n) => (n === 0 ? refuse(res, 429, "no_capacity", { temporary: true }) : accept(call, res)));
  const file = join(await tempDir(t), "f");
  writeFileSync(file, "content", { mode: 0o700 });
  assert.equal((await sandbox.files.upload(file, "f")).content, "content");
  assert.equal(calls[1].query.mode, "0700");
  await assert.rejects(sandbox.files.upload(join(file, ".."), "f"), { code: "invalid", field: "localPath" });
});

test("an upload that fails midway stops, and is not sent again", async (t) => {
  for (const [fault, expected] of [
    [(res) => res.destroy(), TransportError],
    [(res) => refuse(res, 507, "disk_full"), DiskFullError],
    [(res) => refuse(res, 503, "unavailable"), { code: "unavailable" }],
  ]) {
    const { sandbox, calls } = await connect(t, ({ req }, res) => {
      res.writeContinue();
      req.once("data", () => fault(res));
    });
    const source = Readable.from(endless());
    await assert.rejects(sandbox.files.write("f", source), expected);
    assert.deepEqual([calls.length, source.destroyed], [1, true]);
  }
});

test("a source that fails never passes for a whole file", async (t) => {
  const [arrived, ended] = [deferred(), deferred()];
  const { sandbox } = await connect(t, ({ req }, res) => {
    res.writeContinue();
    req.on("data", arrived.resolve).on("close", () => ended.resolve(req.complete));
  });
  async function* failing() {
    yield "half";
    await arrived;
    throw new Error("mine");
  }
  await assert.rejects(sandbox.files.write("f", failing()), { message: "mine" });
  assert.equal(await ended, false);
  await assert.rejects(sandbox.files.write("f", createReadStream(join(await tempDir(t), "missing"))), { code: "ENOENT" });
});

test("a download replaces its target only when it is whole", async (t) => {
  const stop = new AbortController();
  const { sandbox } = await connect(t, ({ query }, res) => {
    if (query.path === "missing") return refuse(res, 404, "file_not_found");
    const end = { cut, aborted: () => stop.abort(), whole: () => res.end() }[query.path];
    return res.writeHead(200, HEADERS).write("new", () => end(res));
  });
  const dir = await tempDir(t);
  const file = join(dir, "f");
  writeFileSync(file, "old", { mode: 0o700 });
  await assert.rejects(sandbox.files.download("cut", file), TransportError);
  await assert.rejects(sandbox.files.download("missing", file), { name: "GuestFileNotFoundError" });
  await assert.rejects(sandbox.files.download("aborted", file, { signal: stop.signal }), { name: "AbortError" });
  await assert.rejects(sandbox.files.download("whole", file, { max_bytes: 2 }), DownloadError);
  await assert.rejects(sandbox.files.download("whole", dir), { name: "DownloadError", message: /is a directory/ });
  await assert.rejects(sandbox.files.read("cut"), TransportError);
  assert.deepEqual([readdirSync(dir), readFileSync(file, "utf8")], [["f"], "old"]);

  await sandbox.files.download("whole", file, { max_bytes: 3 });
  assert.deepEqual([readdirSync(dir), readFileSync(file, "utf8"), statSync(file).mode & 0o777], [["f"], "new", 0o700]);
});

test("no download goes through a symlink", async (t) => {
  const { sandbox, calls } = await connect(t, (_, res) => reply(res));
  const dir = await tempDir(t);
  symlinkSync(dir, join(dir, "link"));
  await assert.rejects(sandbox.files.download("f", join(dir, "link")), { name: "DownloadError", message: /is a symlink/ });
  await assert.rejects(sandbox.files.downloadDirectory("d", join(dir, "link/")), { name: "DownloadError", message: /is a symlink/ });
  assert.equal(calls.length, 0);
});
