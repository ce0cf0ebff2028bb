// Uses every operation of the installed SDK on real sandboxes. The tests run in order and share one.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs/promises";
import { get } from "node:http";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { inspect } from "node:util";

import * as sdk from "@ingle-sh/sdk";

const fixtures = JSON.parse(process.argv[2]);
const ingle = new sdk.Ingle();
const metadata = { suite: "typescript", "Mixed.Case key": "a&b" };
const sandbox = await ingle.sandboxes.create({ name: "ts-main", template: fixtures.template, metadata, env: { camelCase: "kept" } });

after(async () => {
  for (const made of await ingle.sandboxes.list({ metadata })) await made.delete();
});

async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

async function eventually(holds) {
  for (const signal = AbortSignal.timeout(60_000); !(await holds()); ) await delay(50, undefined, { signal });
}

async function sh(script, where = sandbox) {
  const { exit_code, stdout, stderr } = await where.run(script);
  assert.equal(exit_code, 0, stderr);
  return stdout.trim();
}

/** Asks the appliance's own address, since not every resolver knows *.localhost. */
async function visit(link, headers) {
  const { host, pathname, search } = new URL(link);
  const [response] = await once(get(process.env.INGLE_ENDPOINT + pathname + search, { headers: { ...headers, host } }), "response");
  const body = await text(response);
  return response.statusCode === 200 ? body.trim() : response.statusCode;
}

test("connect, list and update", async () => {
  assert.equal(sandbox.state, "running");
  assert.equal((await ingle.sandboxes.connect("ts-main")).id, sandbox.id);
  assert.deepEqual((await ingle.sandboxes.connect(sandbox.id)).info.metadata, metadata);
  assert.deepEqual((await ingle.sandboxes.list({ metadata, state: "running", name_prefix: "ts-" })).map(({ id }) => id), [sandbox.id]);
  assert.deepEqual(await ingle.sandboxes.list({ metadata: { suite: "none such" } }), []);

  const failed = await sandbox.update({ setup_script: "echo not yet; test -e /go" }).catch((error) => error);
  assert.ok(failed instanceof sdk.SandboxFailedError);
  assert.deepEqual([failed.field, failed.message.includes("not yet")], ["setup_script", true]);
  await sandbox.files.write("/go", "");
  assert.equal((await sandbox.prepare()).info.preparation.state, "ready");
});

test("errors", async () => {
  await assert.rejects(ingle.sandboxes.connect("ts-none"), { name: "NotFoundError", code: "not_found", request_id: /./ });
  await assert.rejects(ingle.sandboxes.create({ name: "ts-main", template: fixtures.template }), sdk.NameTakenError);
  await assert.rejects(sandbox.update({ memory_mib: 1 }), { name: "InvalidError", field: "memory_mib" });
  await assert.rejects(ingle.sandboxes.list({ namePrefix: "ts-" }), { name: "InvalidError", message: /namePrefix/ });
  await assert.rejects(sandbox.run("true", { workingDir: "/" }), { name: "InvalidError", message: /workingDir/ });
  await assert.rejects(new sdk.Ingle({ apiKey: "wrong" }).sandboxes.list(), sdk.UnauthorizedError);
});

test("run", async () => {
  const result = await sandbox.run('echo "$camelCase $A $PWD $(id -un)"; echo err >&2; exit 3', { env: { A: "b" }, working_dir: "/bin", user: "nobody" });
  assert.deepEqual([result.exit_code, result.stdout, result.stderr, result.timed_out, result.truncated], [3, "kept b /bin nobody\n", "err\n", false, false]);
  assert.equal(await sh(["echo", "$HOME; a  b"]), "$HOME; a  b");

  const stdin = randomBytes(1_200_000);
  assert.ok((await sandbox.run("cat", { stdin })).stdout_bytes.equals(stdin));
  assert.equal((await sandbox.run("head -c 1", { stdin })).stdout_bytes.length, 1);

  // The rest of the character is printed only once its first byte has come.
  const [texts, begun] = [[], new EventTarget()];
  const go = async function* (ready) {
    await ready;
    yield "\n";
  };
  await sandbox.run(String.raw`printf '\342'; read go; printf '\202\254'`, {
    stdin: go(once(begun, "output")),
    onStdout: (text) => begun.dispatchEvent(new Event("output")) && texts.push(text),
  });
  assert.deepEqual(texts, ["", "€"]);
});

test("a command that prints without end", async () => {
  const late = await sandbox.run("yes", { timeout_seconds: 1 });
  assert.deepEqual([late.exit_code, late.timed_out], [124, true]);

  for await (const { offset } of sandbox.stream("yes")) if (offset > 256 << 10) break;
  const stop = new AbortController();
  await assert.rejects(sandbox.run("yes", { signal: stop.signal, onStdout: () => stop.abort() }), { name: "AbortError" });
  await eventually(async () => (await sandbox.run("pidof yes")).exit_code === 1);
});

test("spawn and runAgent", async () => {
  const cat = await sandbox.spawn("cat", { id: "cat", open_stdin: true });
  await cat.write("one ");
  const reader = cat.output();
  const { value: first } = await reader.next();
  await reader.return();
  assert.deepEqual([first.text, first.offset], ["one ", 4]);
  const again = await sandbox.command("cat");
  await again.write("one two", { offset: 0 });
  await again.closeStdin();
  assert.equal((await again.wait({ offset: first.offset })).stdout, "two");
  assert.equal((await cat.refresh({ wait: 1 })).info.exit.exit_code, 0);
  assert.ok((await sandbox.commands()).some(({ id }) => id === "cat"));
  await cat.delete();
  await assert.rejects(sandbox.command("cat"), sdk.CommandNotFoundError);

  for (const [end, code] of [["signal", 143], ["kill", 137]]) {
    const sleeper = await sandbox.spawn(["sleep", "999"]);
    assert.deepEqual(await all(sleeper.output({ follow: false })), []);
    await sleeper[end]();
    assert.equal((await sleeper.wait()).exit_code, code);
  }
  const terminal = await sandbox.spawn("read go; stty size", { terminal: { columns: 80, rows: 24 } });
  await terminal.resize({ columns: 100, rows: 30 });
  await terminal.write("\n");
  assert.match((await terminal.wait()).stdout, /30 100/);

  const events = await all(await sandbox.runAgent(`fix "$it"; now`));
  assert.equal(events.map(({ text }) => text ?? "").join(""), `asked: fix "$it"; now\n`);
  assert.deepEqual(events.at(-1), { type: "exit", exit: { exit_code: 0 } });
});

test("files", async () => {
  const { files } = sandbox;
  const bytes = randomBytes(300_000);
  await files.mkdir("/d/empty", { mode: 0o700 });
  await files.write("/d/é +&#?.txt", "héllo");
  await fs.writeFile("up.bin", bytes, { mode: 0o750 });
  assert.equal((await files.upload("up.bin", "/d/sub/up.bin")).size, bytes.length);
  assert.equal(await files.readText("/d/é +&#?.txt"), "héllo");
  assert.deepEqual(await files.read("/d/sub/up.bin"), bytes);
  assert.deepEqual((await files.list("/d")).map(({ name }) => name), ["empty", "sub", "é +&#?.txt"]);
  assert.equal((await files.stat("/d/empty")).mode, "0700");
  await files.download("/d/sub/up.bin", "new/down.bin");
  assert.deepEqual(await fs.readFile("new/down.bin"), bytes);

  await sh("ln -s sub/up.bin /d/link; : >/d/nothing");
  await files.downloadDirectory("/d", "tree");
  assert.deepEqual((await fs.readdir("tree")).sort(), ["empty", "link", "nothing", "sub", "é +&#?.txt"]);
  assert.deepEqual([await fs.readlink("tree/link"), await fs.readFile("tree/link"), (await fs.stat("tree/link")).mode & 0o777], ["sub/up.bin", bytes, 0o750]);

  await assert.rejects(files.write("/d", bytes), sdk.APIError);
  await assert.rejects(files.remove("/d"), sdk.APIError);
  await files.remove("/d", { recursive: true });
  await assert.rejects(files.read("/d/nothing"), sdk.GuestFileNotFoundError);
});

test("previews", async () => {
  await sh("mkdir /www; echo page >/www/index.html; httpd -p 127.0.0.1:8000 -h /www");
  const preview = await sandbox.preview(8000, { expires_in_seconds: 600 });
  assert.deepEqual([await visit(preview.url), await visit(preview.token.url)], [401, "page"]);
  assert.ok(!inspect(preview).includes(preview.token.token));

  const [listed] = await sandbox.previews();
  const second = await listed.createToken();
  await preview.revokeToken(preview.token.id);
  assert.deepEqual((await preview.tokens()).map(({ id }) => id), [second.id]);
  assert.deepEqual([await visit(preview.token.url), await visit(listed.url, { "Ingle-Preview-Token": second.token })], [401, "page"]);
  await preview.revokeAllTokens();
  assert.equal(await visit(second.url), 401);

  const open = await sandbox.preview(8000, { access: "public" });
  assert.deepEqual([open.token, await visit(open.url)], [undefined, "page"]);
  assert.deepEqual((await sandbox.preview(8000)).info, open.info);
  await open.delete();
  assert.equal(await visit(open.url), 404);
});

test("a token works on its sandbox alone", async () => {
  const token = await sandbox.createToken({ expires_in_seconds: 600 });
  const confined = await new sdk.Ingle({ apiKey: token.token }).sandboxes.connect(token.sandbox_id);
  assert.equal(await sh("hostname", confined), "ts-main");
  await assert.rejects(confined.delete(), sdk.ForbiddenError);
  await sandbox.revokeToken(token.id);
  await assert.rejects(confined.refresh(), sdk.UnauthorizedError);
});

test("a call wakes a paused sandbox, and a follower waits for that", async () => {
  const command = await sandbox.spawn("echo before; read word; echo $word", { open_stdin: true });
  const events = command.output();
  assert.equal((await events.next()).value.text, "before\n");
  assert.equal((await sandbox.pause()).state, "paused");
  assert.equal((await ingle.sandboxes.connect(sandbox.id)).state, "paused");
  await sandbox.files.write("/woken", "yes");
  assert.equal((await sandbox.refresh()).state, "running");
  await command.write("after\n");
  assert.deepEqual((await all(events)).map((event) => event.text ?? event.type), ["after\n", "exit"]);

  await sandbox.pause();
  assert.equal(await sh("cat /woken"), "yes");
  await sandbox.pause();
  assert.equal((await sandbox.resume()).state, "running");
});

test("snapshot, fork, rollback and restart", async () => {
  await sandbox.files.write("/version", "1");
  const snapshot = await sandbox.snapshot({ name: "ts-snapshot" });
  await sandbox.files.write("/version", "2");
  const fork = await sandbox.fork({ metadata });
  await sandbox.rollback(snapshot);
  assert.deepEqual([await sandbox.files.readText("/version"), await fork.files.readText("/version")], ["1", "2"]);
  await ingle.sandboxes.delete(fork.name);
  await fork.delete();
  await assert.rejects(fork.refresh(), sdk.NotFoundError);

  assert.deepEqual(await ingle.snapshots.list({ sandbox: sandbox.id }), [await ingle.snapshots.get("ts-snapshot")]);
  await ingle.snapshots.delete(snapshot.id);
  await assert.rejects(ingle.snapshots.get(snapshot.id), sdk.NotFoundError);

  await sandbox.restart();
  assert.equal(await sh("pidof httpd; cat /version"), "1");
});

test("an image in a private registry", async () => {
  const spec = { from_image: fixtures.image, registry_auth: { username: "robot", password: fixtures.password }, memory_mib: 256, disk_mib: 512, metadata };
  const made = await ingle.sandboxes.create(spec);
  assert.equal(await sh("readlink /bin/sh", made), "busybox");
  assert.ok(!inspect(made, { depth: null }).includes(fixtures.password));
  await assert.rejects(made.runAgent("hello"), { name: "InvalidError", field: "prompt" });
  await assert.rejects(ingle.sandboxes.create({ ...spec, from_image: `${fixtures.image}-missing` }), { name: "SandboxFailedError", message: /latest-missing/ });
});

test("Python, secrets and the network log", async () => {
  const python = await ingle.sandboxes.create({
    template: "code-interpreter",
    metadata,
    egress: { allow: [{ host: fixtures.host }] },
    inline_secrets: { INLINE: { hosts: [fixtures.host], auth: { type: "bearer" }, value: fixtures.inline } },
  });
  const { stdout } = await python.runPython("import os\nprint(input().upper(), os.environ['INLINE'])", { stdin: "it's\n" });
  assert.match(stdout, /^IT'S \S+\n$/);
  assert.ok(!(stdout + inspect(python, { depth: null })).includes(fixtures.inline));

  await python.attachSecret("NAMED", fixtures.secret);
  const call = (variable) => `-fsS -H "Authorization: Bearer $${variable}" https://${fixtures.host}/${variable}`;
  assert.equal(await sh(`curl ${call("INLINE")} --next ${call("NAMED")}`, python), "hellohello");
  assert.deepEqual(Object.keys((await python.detachSecret("NAMED")).info.secrets), ["INLINE"]);
  await eventually(async () => (await all(python.networkLog({ kind: "request" }))).length === 2);
  assert.deepEqual((await all(python.networkLog({ kind: "request", verdict: "allowed", limit: 1 }))).map(({ path }) => path), ["/NAMED"]);
});

test("the audit trail", async () => {
  const filter = { sandbox: sandbox.id, kind: ["file", "command"], since: new Date(0), signal: AbortSignal.timeout(60_000) };
  const past = await all(ingle.audit.export(filter));
  assert.ok(past.some(({ path }) => path === "/d/sub/up.bin"));

  const followed = ingle.audit.follow({ ...filter, kind: "file", after: past.at(-1).id });
  const first = followed.next();
  await sandbox.files.write("/audited", "x");
  const { value: written } = await first;
  await followed.return();
  assert.equal(written.path, "/audited");
  assert.deepEqual(await all(sandbox.audit({ kind: "file", limit: 1 })), [written]);
  assert.deepEqual((await all(ingle.audit.list(filter))).reverse().slice(0, past.length), past);
});
