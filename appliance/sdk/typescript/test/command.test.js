import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";

import { TransportError } from "../build/index.js";
import { all, connect, cut, deferred, exit, HEADERS, output, refuse, reply, SANDBOX, send, START, tempDir } from "./appliance.js";

const EURO = Buffer.from("€");

test("output keeps its bytes and its characters, however it is cut up", async (t) => {
  const events = [
    START,
    output("\uFEFF"),
    output(EURO.subarray(0, 1)),
    output([0, 0xff, 0xe2], undefined, "stderr"),
    { type: "keepalive" },
    { type: "novel", data: "eA==" },
    output(EURO.subarray(1)),
    { type: "exit", exit: { exit_code: 124, timed_out: true, novel: 1 } },
  ];
  const { sandbox, calls } = await connect(t, (_, res) => {
    res.writeHead(200, HEADERS);
    for (const character of events.map((event) => JSON.stringify(event) + "\n").join("")) res.write(character);
    res.end();
  });
  const seen = { out: "", err: "" };
  const result = await sandbox.run(["a", "b c"], { working_dir: "/w", onStdout: (text) => (seen.out += text), onStderr: (text) => (seen.err += text) });
  assert.deepEqual(calls[0].json, { args: ["a", "b c"], working_dir: "/w", open_stdin: false });
  assert.deepEqual(result, {
    exit_code: 124,
    timed_out: true,
    stdout: "\uFEFF€",
    stderr: "\0\uFFFD\uFFFD",
    stdout_bytes: Buffer.from("\uFEFF€"),
    stderr_bytes: Buffer.from([0, 0xff, 0xe2]),
    truncated: false,
  });
  assert.deepEqual(seen, { out: result.stdout, err: result.stderr });
});

test("a stream with no exit is an error, and is not run again", async (t) => {
  for (const [end, expected] of [
    [cut, TransportError],
    [(res) => res.end(), TransportError],
    [(res) => res.end('{"type":"exit"'), TransportError],
    [(res) => res.end("null\n"), TransportError],
    [(res) => res.write(Buffer.alloc(17 << 20, "x")), { message: /line of the answer is over/ }],
    [(res) => send(res, { type: "error", error: { code: "guest_failed", message: "gone" } }), { name: "GuestFailedError", request_id: "req-1" }],
  ]) {
    const { sandbox, calls } = await connect(t, (_, res) => send(res, START, output("x")).then(() => end(res)));
    await assert.rejects(sandbox.run("x"), expected);
    assert.equal(calls.length, 1);
  }
});

test("run keeps the start of a flood, and its handler sees all of it", async (t) => {
  const piece = output(Buffer.alloc(1 << 20, "y"));
  const { sandbox } = await connect(t, (_, res) => send(res, START, ...Array(12).fill(piece), output("e", undefined, "stderr"), exit()));
  let seen = 0;
  const result = await sandbox.run("yes", { onStdout: (_, data) => (seen += data.length) });
  assert.deepEqual([result.stdout.length, result.stderr, result.truncated, seen], [8 << 20, "e", true, 12 << 20]);
});

test("a slow reader holds back a command that prints without end, and leaving hangs up", async (t) => {
  let sent = 0;
  const { sandbox, calls } = await connect(t, async (_, res) => {
    const piece = output(Buffer.alloc(64 << 10));
    for (await send(res, START); !res.destroyed && !res.socket.destroyed; sent += 64 << 10) await send(res, piece);
  });
  const events = sandbox.stream("yes");
  await events.next();
  for (let before = -1; sent !== before; await delay(200)) {
    before = sent;
    assert.ok(sent < 64 << 20, "the server is never made to wait");
  }
  const closed = new Promise((resolve) => calls[0].req.socket.on("close", resolve));
  await events.return();
  await closed;
});

test("a signal or a handler's error hangs up", async (t) => {
  let closed;
  const { sandbox } = await connect(t, (_, res) => {
    closed = once(res, "close");
    return send(res, START, output("x"));
  });
  const stop = new AbortController();
  await assert.rejects(sandbox.run("x", { signal: stop.signal, onStdout: () => void setImmediate(() => stop.abort()) }), { name: "AbortError" });
  await closed;
  await assert.rejects(sandbox.run("x", { onStdout: () => Promise.reject(new Error("mine")) }), { message: "mine" });
  await closed;
});

test("input of any size arrives once, though an answer is lost", async (t) => {
  const stdin = randomBytes(1_500_000);
  let [received, stream] = [Buffer.alloc(0)];
  const { sandbox } = await connect(t, ({ query, body }, res, n) => {
    if (n === 0) return send((stream = res), START);
    assert.ok(body.length <= 1 << 20);
    received = Buffer.concat([received, body.subarray(received.length - query.offset)]);
    if (n === 2) return cut(res);
    reply(res);
    return query.close === "true" && send(stream, exit());
  });
  await sandbox.run("cat", { stdin });
  assert.ok(received.equals(stdin));
});

test("input that is not wanted is no error, and input that fails is never closed", async (t) => {
  let stream;
  const { sandbox, calls } = await connect(t, async ({ path }, res) => {
    if (path.endsWith("/stream")) return send((stream = res), START);
    refuse(res, 409, "conflict");
    await delay(50);
    return send(stream, exit(1));
  });
  assert.equal((await sandbox.run("true", { stdin: "x" })).exit_code, 1);
  await assert.rejects(sandbox.run("cat", { stdin: createReadStream(join(await tempDir(t), "missing")) }), { code: "ENOENT" });
  assert.equal(calls.length, 3);
});

test("a spawn is repeated under one ID", async (t) => {
  const { sandbox, calls } = await connect(t, ({ json }, res, n) => (n === 0 ? cut(res) : reply(res, { id: json.id }, 201)));
  const command = await sandbox.runAgent("fix it");
  assert.deepEqual(calls.map((call) => call.json), Array(2).fill({ prompt: "fix it", id: command.id }));
});

/** Returns a command whose later requests get these answers in turn. */
async function scripted(t, ...steps) {
  const { sandbox, calls } = await connect(t, (_, res, n) => (n === 0 ? reply(res, { id: "c1" }) : steps[n - 1](res)));
  return { command: await sandbox.command("c1"), calls };
}
const state = (state) => (res) => reply(res, { ...SANDBOX, state });

test("a follower reconnects from its offset, and lets a pause last", async (t) => {
  const { command, calls } = await scripted(
    t,
    (res) => send(res, START, output([0x61, EURO[0]], 2)).then(() => res.write('{"type":"std', () => cut(res))),
    state("paused"),
    state("running"),
    (res) => send(res, START, { type: "error", error: { code: "unavailable", message: "stopping" } }),
    state("running"),
    (res) => send(res, START, output(EURO.subarray(1), 4), exit(3)),
  );
  const result = await command.wait();
  assert.deepEqual([result.stdout, result.truncated, command.info.exit.exit_code], ["a€", false, 3]);
  assert.deepEqual(calls.slice(1).map((call) => call.query.offset), ["0", undefined, undefined, "2", undefined, "2"]);
});

test("a follower notices silence, and does not take its own slowness for that", async (t) => {
  const real = globalThis.setTimeout;
  t.mock.method(globalThis, "setTimeout", (action, ms, ...args) => real(action, ms === 60_000 ? 500 : ms, ...args));
  let stream;
  const { command } = await scripted(t, (res) => send((stream = res), START, output("a", 1)), state("running"), (res) => send(res, START, exit()));
  const onStdout = (text) => text === "a" && delay(700).then(() => send(stream, output("b", 2)));
  assert.equal((await command.wait({ onStdout })).stdout, "ab");
});

test("a follower gives up on a command that is lost", async (t) => {
  const dropped = (res) => send(res, START).then(() => res.end());
  await assert.rejects((await scripted(t, dropped, state("stopped"))).command.wait(), { code: "guest_failed" });
  const forgotten = await scripted(t, dropped, state("running"), (res) => refuse(res, 404, "command_not_found"));
  await assert.rejects(forgotten.command.wait(), { name: "CommandNotFoundError" });

  const now = Date.now();
  const broken = await scripted(t, dropped, state("running"), (res) => {
    t.mock.method(Date, "now", () => now + 6 * 60_000);
    return dropped(res);
  });
  await assert.rejects(broken.command.wait(), TransportError);
});

test("a gap is reported, and joins no character", async (t) => {
  const answer = (res) => send(res, START, output(EURO.subarray(0, 1), 8), { type: "gap", offset: 90 }, output(EURO.subarray(1), 92), exit());
  const { command } = await scripted(t, answer, answer, (res) => send(res, START, output("x", 1)).then(() => res.end()));
  assert.deepEqual((await all(command)).map((event) => event.text ?? event.type), ["", "\uFFFD", "gap", "\uFFFD\uFFFD", "exit"]);
  assert.equal((await command.wait()).truncated, true);
  assert.deepEqual((await all(command.output({ follow: false }))).map((event) => event.offset), [1]);
});

test("writes take turns, and one that is aborted in the queue is not sent", async (t) => {
  const [arrived, release, stop] = [deferred(), deferred(), new AbortController()];
  const held = (res) => {
    arrived.resolve();
    return release.then(() => reply(res));
  };
  const { command, calls } = await scripted(t, held, cut, reply, reply);
  const writes = [command.write("a"), command.write("never", { signal: stop.signal }), command.write("b", { offset: 1 }), command.closeStdin()];
  await arrived;
  stop.abort();
  await assert.rejects(writes[1], { name: "AbortError" });
  assert.equal(calls.length, 2);
  release.resolve();
  await Promise.all([writes[0], writes[2], writes[3]]);
  assert.deepEqual(calls.slice(1).map(({ body, query }) => [String(body), query]), [["a", {}], ["b", { offset: "1" }], ["b", { offset: "1" }], ["", { close: "true" }]]);
});
