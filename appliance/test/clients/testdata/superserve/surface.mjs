// Uses all of the TypeScript SDK. The Go test names what it has prepared in the environment.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, test } from "node:test";

import { BuildError, NotFoundError, Provider, Sandbox, Secret, Template } from "@superserve/sdk";

const { TINY, IMAGE, SERVICE, DECLARED, SNAPSHOT } = process.env;
const timeoutMs = 120_000;

// The name is that of another sandbox.
const box = await Sandbox.create({ name: DECLARED, fromTemplate: TINY, metadata: { suite: "ts" }, envVars: { A: "1" } });
after(() => box.kill());

async function sh(command, sandbox = box) {
  const result = await sandbox.commands.run(command, { timeoutMs });
  assert.equal(result.exitCode, 0, result.stderr);
  return result.stdout.trim();
}

test("info, update, pause and resume", async () => {
  await box.update({ metadata: { suite: "ts", b: "2" }, timeoutSeconds: 3000 });
  await Sandbox.updateById(box.id, { autoDeleteSeconds: 900 });
  await box.pause();
  const [info, ...others] = await Sandbox.list({ metadata: { suite: "ts" } });
  assert.deepEqual(others, []);
  assert.deepEqual([info.name, info.status, info.metadata, info.timeoutSeconds], [DECLARED, "paused", { suite: "ts", b: "2" }, 3000]);
  assert.ok(info.autoDeleteAt > new Date());
  await box.resume();
  assert.equal((await box.getInfo()).status, "active");
  assert.equal(await sh("echo $A", await Sandbox.connect(box.id)), "1");
});

test("fork", async () => {
  const fork = await Sandbox.create({ name: "ts-fork", fromSnapshot: SNAPSHOT });
  assert.equal(await sh("cat /www/index.html", fork), "declared");
  await Sandbox.killById(fork.id);
  await assert.rejects(fork.getInfo(), NotFoundError);
});

test("commands", async () => {
  const result = await box.commands.run("pwd; echo $B >&2; exit 7", { cwd: "/tmp", env: { B: "2" } });
  assert.deepEqual(result, { stdout: "/tmp\n", stderr: "2\n", exitCode: 7 });
  const pieces = [];
  await box.commands.run(String.raw`printf '\342\202'; sleep 0.3; printf '\254'`, { onStdout: (text) => pieces.push(text) });
  assert.deepEqual(pieces, ["€"]);

  // As JSON this is more than the client would read.
  const flood = await box.commands.run("head -c 3000000 /dev/zero; echo last >&2; exit 3", { timeoutMs });
  assert.ok(flood.stdout.length > 1e6 && flood.stdout.length < 3e6);
  assert.match(flood.stderr, /^last\n.*was dropped/s);
  assert.equal(flood.exitCode, 3);
});

test("spawn", async () => {
  const cat = await box.commands.spawn("cat; exit 4");
  cat.stdin.write("é".repeat(40_000));
  cat.stdin.close();
  assert.deepEqual(await cat.wait(), { stdout: "é".repeat(40_000), stderr: "", exitCode: 4 });

  let onStdout;
  const ready = new Promise((resolve) => (onStdout = resolve));
  const trapped = await box.commands.spawn("trap 'touch /tmp/ended; exit' TERM; echo ready; sleep 1000 & wait", { onStdout });
  await ready;
  await trapped.close();
  await sh("until test -e /tmp/ended; do sleep 0.1; done");
});

test("files", async () => {
  const content = new Uint8Array(randomBytes(300_000));
  await box.files.write("/home/user/dir/a.bin", content);
  assert.deepEqual(await box.files.read("/home/user/dir/a.bin"), content);
  await box.files.write("/home/user/dir/empty", "");
  assert.equal(await box.files.readText("/home/user/dir/empty"), "");
  await box.files.write("/tmp/dir.zip", await box.files.downloadDir("/home/user/dir"));
  assert.equal(await sh("cd /tmp && unzip -q dir.zip && cmp dir/a.bin /home/user/dir/a.bin && ls dir"), "a.bin\nempty");
  await assert.rejects(box.files.read("/missing"), NotFoundError);
});

test("network and secrets", async () => {
  assert.ok((await Provider.list()).some((provider) => provider.name === "github"));
  const perHost = [{ hosts: [SERVICE], type: "api-key", header: "X-Key" }];
  const secret = await Secret.create({ name: "ts", value: "first", hosts: [SERVICE], auth: { perHost } });
  assert.deepEqual([secret.authType, secret.authConfig], ["per_host", { per_host: perHost }]);
  await (await Secret.get("ts")).rotate("the second");
  assert.ok((await Secret.list()).some(({ id }) => id === secret.id));
  await box.attachSecret("KEY", "ts");

  const call = "wget -qO- http://broker.internal/KEY/ || echo refused";
  await box.update({ network: { allowOut: [SERVICE], denyOut: ["0.0.0.0/0"] } });
  assert.equal(await sh(call), "a key of 10 bytes");
  await box.update({ network: { denyOut: ["0.0.0.0/0"] } });
  assert.equal(await sh(call), "refused");
  assert.equal((await box.getNetworkLog({ verdict: "blocked" })).events[0].host, SERVICE);
  assert.equal((await secret.getAudit({ status: "2xx" })).length, 1);
  assert.deepEqual((await secret.getSandboxes()).map(({ sandboxId }) => sandboxId), [box.id]);

  await box.detachSecret("KEY");
  await secret.delete();
  await Secret.deleteByName("ts");
  await assert.rejects(secret.getInfo(), NotFoundError);
});

test("a preview that was declared", async () => {
  const { id } = (await Sandbox.list()).find((info) => info.name === DECLARED && info.id !== box.id);
  const response = await fetch((await Sandbox.connect(id)).getPreviewUrl(8000));
  assert.equal(await response.text(), "declared\n");
});

test("templates", async () => {
  assert.equal((await Template.connect("superserve/base")).name, "superserve/base");
  // The name is that of a built-in template.
  const template = await Template.create({ name: "docker", from: IMAGE, memoryMib: 256, diskMib: 512, steps: [{ run: "echo oops; exit 9" }] });
  await assert.rejects(template.waitUntilReady({ pollIntervalMs: 200 }), (error) => error instanceof BuildError && error.code === "step_failed");
  const events = [];
  await template.streamBuildLogs({ onEvent: (event) => events.push(event) });
  assert.match(events.map(({ text }) => text).join(""), /^oops$/m);
  assert.equal(events.at(-1).status, "failed");
  assert.deepEqual((await Template.list({ namePrefix: "docker" })).map(({ status }) => status), ["failed"]);

  const build = await template.rebuild();
  await template.cancelBuild(build.id);
  assert.equal((await template.getBuild(build.id)).status, "cancelled");
  assert.equal((await template.listBuilds({ limit: 1 }))[0].id, build.id);
  await template.delete();
  await Template.deleteById(template.id);
  await assert.rejects(template.getInfo(), NotFoundError);
});
