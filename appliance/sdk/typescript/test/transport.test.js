import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { getEventListeners, once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { Agent } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { inspect } from "node:util";

import * as sdk from "../build/index.js";
import { all, connect, cut, exit, HEADERS, KEY, refuse, reply, SANDBOX, send, serve, START, tempDir } from "./appliance.js";

const { Ingle } = sdk;

test("a wrong configuration is refused, and never echoed", async (t) => {
  const notPEM = join(await tempDir(t), "ca.pem");
  writeFileSync(notPEM, "text");
  for (const [options, message] of [
    [{ endpoint: "" }, /set INGLE_ENDPOINT/],
    [{ endpoint: "ingle.example.com:7070" }, /https:\/\/HOST:PORT/],
    [{ endpoint: "https://me:hunter2@ingle.example.com" }, /https:\/\/HOST:PORT/],
    [{ endpoint: "https://a.example.com,https://b.example.com" }, /takes one endpoint/],
    [{ endpoint: "http://ingle.example.com" }, /clear text/],
    [{ endpoint: "http://127.0.0.1.example.com" }, /clear text/],
    [{ apiKey: " " }, /set INGLE_API_KEY/],
    [{ apiKey: "hunter2\nX: y" }, /copy it again/],
    [{ team: "hunter2\nX: y" }, /set INGLE_TEAM/],
    [{ caFile: notPEM }, /no PEM certificate/],
    [{ caFile: notPEM + ".missing" }, /read CA file/],
  ]) {
    assert.throws(
      () => new Ingle({ endpoint: "https://localhost", apiKey: KEY, caFile: "", ...options }),
      (error) => error instanceof sdk.ConfigError && message.test(error.message) && !inspect(error).includes("hunter2"),
    );
  }
  for (const endpoint of ["http://LOCALHOST:1", "http://[::1]:1", "http://127.1.2.3/"]) assert.ok(new Ingle({ endpoint, apiKey: KEY, caFile: "" }));
});

test("TLS trusts INGLE_CA_FILE, and nothing is sent without it", async (t) => {
  const dir = await tempDir(t);
  const [key, cert] = [join(dir, "key.pem"), join(dir, "cert.pem")];
  const args = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split(" ");
  execFileSync("openssl", [...args, "-keyout", key, "-out", cert], { stdio: "pipe" });
  const { ingle, endpoint, calls } = await serve(t, (_, res) => reply(res, { items: [] }), { key: readFileSync(key), cert: readFileSync(cert) });
  await assert.rejects(ingle.sandboxes.list(), { name: "ConfigError", message: /INGLE_CA_FILE/ });
  const misnamed = new Ingle({ endpoint: endpoint.replace("127.0.0.1", "localhost"), apiKey: KEY, caFile: cert });
  await assert.rejects(misnamed.sandboxes.list(), { name: "ConfigError", message: /does not match/ });
  assert.equal(calls.length, 0);

  Object.assign(process.env, { INGLE_ENDPOINT: `${endpoint}/behind/`, INGLE_API_KEY: `${KEY}\n`, INGLE_CA_FILE: cert });
  assert.deepEqual(await new Ingle().sandboxes.list(), []);
  assert.deepEqual([calls[0].path, calls[0].headers.authorization], ["/behind/v1/sandboxes", `Bearer ${KEY}`]);

  const plain = await serve(t, () => {});
  await assert.rejects(new Ingle({ endpoint: plain.endpoint.replace("http", "https") }).sandboxes.list(), { name: "ConfigError", message: /TLS/ });
});

test("the team is sent, and a quota that will have room is waited for", async (t) => {
  const caller = { name: "ada", role: "operator" };
  const { endpoint, calls } = await serve(t, (_, res, n) => (n === 0 ? refuse(res, 429, "quota_exceeded", { temporary: true }) : reply(res, caller)));
  process.env.INGLE_TEAM = "web\n";
  t.after(() => delete process.env.INGLE_TEAM);
  for (const team of [undefined, "data", ""]) assert.deepEqual(await new Ingle({ endpoint, apiKey: KEY, caFile: "", team }).caller(), caller);
  assert.equal(calls[0].path, "/v1/caller");
  assert.deepEqual(calls.map((call) => call.headers["ingle-team"]), ["web", "web", "data", undefined]);
});

test("a caller's agent makes the connections", async (t) => {
  const { endpoint } = await serve(t, (_, res) => reply(res, { items: [] }));
  const agent = new Agent();
  const connects = t.mock.method(agent, "createConnection");
  await new Ingle({ endpoint, apiKey: KEY, caFile: "", agent }).snapshots.list();
  assert.equal(connects.mock.callCount(), 1);
});

test("errors are typed by code, and not repeated", async (t) => {
  const { ingle, calls } = await serve(t, ({ path }, res) => refuse(res, 400, path.split("/").pop(), { field: "name", novel: 1 }));
  const classes = { invalid: "InvalidError", not_found: "NotFoundError", no_capacity: "NoCapacityError", quota_exceeded: "QuotaExceededError", route_not_found: "RouteNotFoundError", constructor: "APIError" };
  for (const [code, name] of Object.entries(classes)) {
    const error = await ingle.snapshots.get(code).catch((error) => error);
    assert.ok(error instanceof sdk[name] && error instanceof sdk.IngleError);
    assert.deepEqual([error.name, error.message, { ...error }], [name, "name: refused", { code, field: "name", request_id: "req-1", temporary: false }]);
  }
  assert.equal(calls.length, 6);
});

test("a create is repeated under one idempotency key, and waits until it is ready", async (t) => {
  const steps = [
    cut,
    (res) => res.writeHead(502).end(),
    (res) => refuse(res, 429, "no_capacity", { temporary: true }),
    (res) => reply(res, { ...SANDBOX, state: "creating" }, 201),
    (res) => reply(res, { ...SANDBOX, state: "a_new_state" }),
    (res) => reply(res, { ...SANDBOX, preparation: { state: "running" } }),
    (res) => reply(res, { ...SANDBOX, preparation: { state: "ready" }, novel: true }),
  ];
  const { ingle, calls } = await serve(t, (_, res, n) => steps[n](res));
  const spec = { memory_mib: 512, env: { camelCase: "1", snake_case: "2" } };
  const { signal } = new AbortController();
  const sandbox = await ingle.sandboxes.create({ ...spec, signal });
  assert.equal(sandbox.info.novel, true);
  for (const call of calls.slice(0, 4)) {
    assert.deepEqual(call.json, spec);
    assert.equal(call.headers["idempotency-key"].length, 36);
    assert.equal(call.headers["idempotency-key"], calls[0].headers["idempotency-key"]);
  }
  assert.equal(calls[6].req.socket, calls[2].req.socket, "the connection is reused");
  assert.equal(getEventListeners(signal, "abort").length, 0);
});

test("a create that fails gives the cause and the sandbox", async (t) => {
  for (const [status, message, field] of [
    [{ state: "failed", status_message: "no such image", preparation: { state: "running" } }, /no such image/, undefined],
    [{ preparation: { state: "failed", step: "setup_script", message: "exit 3" } }, /setup_script: exit 3/, "setup_script"],
  ]) {
    const { ingle } = await serve(t, (_, res) => reply(res, { ...SANDBOX, ...status }));
    const error = await ingle.sandboxes.create().catch((error) => error);
    assert.match(error.message, message);
    assert.deepEqual([error.name, error.field, error.sandbox.id], ["SandboxFailedError", field, "sb1"]);
  }
});

test("what may have arrived is not repeated, unless that is safe", async (t) => {
  for (const fault of [cut, (res) => res.writeHead(503).end(), (res) => res.writeHead(504).end()]) {
    const { ingle, sandbox, calls } = await connect(t, ({ method }, res) => (method === "GET" ? reply(res, { id: "c1" }) : fault(res)));
    const command = await sandbox.command("c1");
    for (const call of [
      ...[() => sandbox.run("x"), () => sandbox.restart(), () => sandbox.rollback("s"), () => sandbox.prepare(), () => command.kill(), () => command.write("x")],
      ...[() => ingle.sandboxes.delete("s"), () => ingle.snapshots.delete("s"), () => command.delete(), () => sandbox.files.remove("f")],
    ]) {
      calls.length = 0;
      await assert.rejects(call, sdk.TransportError);
      assert.equal(calls.length, 1);
    }
  }
});

test("a command is sent again if it never left, or the appliance did nothing", async (t) => {
  const { sandbox, server, calls } = await connect(t, (_, res, n) => (n === 0 ? refuse(res, 503, "unavailable") : send(res, START, exit(4))));
  // Once the client has closed its end too, its pool holds no dead connection.
  const { port } = server.address();
  await once(server.close(), "close");
  await new Promise((resolve) => setTimeout(resolve, 20));
  setTimeout(() => server.listen(port, "127.0.0.1"), 150);
  assert.equal((await sandbox.run("x")).exit_code, 4);
  assert.equal(calls.length, 2);
});

test("only what is safe is repeated after a host fails", async (t) => {
  const { sandbox, calls } = await connect(t, (_, res, n) => (n === 1 ? reply(res, SANDBOX) : refuse(res, 502, "host_failed")));
  await sandbox.pause();
  await assert.rejects(sandbox.restart(), sdk.HostFailedError);
  assert.equal(calls.length, 3);
});

test("retries end", async (t) => {
  const { ingle, calls } = await serve(t, (_, res) => refuse(res, 503, "unavailable"));
  await assert.rejects(ingle.sandboxes.list(), sdk.UnavailableError);
  assert.equal(calls.length, 6);
});

test("a safe call is repeated after half an answer, and when a proxy says", async (t) => {
  const steps = [(res) => res.writeHead(200, HEADERS).write('{"id":', () => cut(res)), (res) => res.writeHead(429, { "Retry-After": "1" }).end(), (res) => reply(res, SANDBOX)];
  const { sandbox, calls } = await connect(t, (_, res, n) => steps[n](res));
  const began = performance.now();
  await sandbox.refresh();
  assert.equal(calls.length, 3);
  assert.ok(performance.now() - began > 1000);
});

test("the wait for room ends after 10 minutes", async (t) => {
  let now = 0;
  t.mock.method(Date, "now", () => now);
  const { ingle, calls } = await serve(t, (_, res) => {
    now += 6 * 60_000;
    refuse(res, 429, "no_capacity", { temporary: true });
  });
  await assert.rejects(ingle.sandboxes.create(), { name: "NoCapacityError", temporary: true });
  assert.equal(calls.length, 2);
});

test("an update reports a failed preparation only if it is about that", async (t) => {
  const { sandbox } = await connect(t, (_, res) => reply(res, { ...SANDBOX, preparation: { state: "failed" } }));
  await sandbox.update({ metadata: {} });
  await assert.rejects(sandbox.update({ setup_version: 2 }), sdk.SandboxFailedError);
});

test("a guest cannot make a list endless", async (t) => {
  const { sandbox } = await connect(t, ({ query }, res) => reply(res, { items: Array(Number(query.limit)).fill({ id: "c" }), next_cursor: "more" }));
  await assert.rejects(sandbox.files.list(), { name: "DownloadError", message: /over 100000 entries/ });
  await assert.rejects(sandbox.files.list("d", { max_entries: 3 }), { message: /over 3 entries/ });
  await assert.rejects(sandbox.commands(), { name: "DownloadError", message: /over 10000 commands/ });
});

test("a preview keeps the settings that are left out", async (t) => {
  let held;
  const { sandbox, calls } = await connect(t, ({ method, json }, res) => {
    if (method === "PUT") held = json;
    if (held) reply(res, { port: 80, ...held });
    else refuse(res, 404, "not_found");
  });
  for (const [before, asked, put] of [
    [undefined, {}, {}],
    [undefined, { access: "public" }, { access: "public" }],
    [{ access: "public", rewrite_host: true }, { access: undefined }],
    [{ rewrite_host: true }, { expires_in_seconds: 5 }],
    [{}, { access: "private", rewrite_host: false }],
    [{ rewrite_host: true }, { access: "public" }, { access: "public", rewrite_host: true }],
    [{ access: "public", rewrite_host: true }, { rewrite_host: false }, { access: "public", rewrite_host: false }],
    [{}, { misspelt: true }, { access: "private", rewrite_host: false, misspelt: true }],
  ]) {
    [held, calls.length] = [before, 0];
    const preview = await sandbox.preview(80, asked);
    assert.deepEqual(calls.find(({ method }) => method === "PUT")?.json, put);
    assert.equal(preview.token === undefined, held.access === "public");
  }
  held = { access: "public" };
  await assert.rejects(sandbox.preview(80, { expires_in_seconds: 60 }), { name: "InvalidError", field: "expires_in_seconds" });
});

test("another server's answer does not pass for the appliance's", async (t) => {
  for (const status of [200, 204, 307, 404]) {
    const { sandbox, calls } = await connect(t, ({ headers }, res) =>
      res.writeHead(status, { Location: "/elsewhere" }).end(JSON.stringify({ error: { code: "not_found", message: headers.authorization } })),
    );
    await assert.rejects(sandbox.delete(), (error) => error instanceof sdk.TransportError && !inspect(error).includes(KEY));
    assert.equal(calls.length, 1);
  }
  const { sandbox } = await connect(t, (_, res) => res.writeHead(101, { Connection: "upgrade", Upgrade: "other" }).end());
  await assert.rejects(sandbox.restart(), sdk.TransportError);
});

test("a signal ends a call, and says if it was waiting for room", async (t) => {
  const [silent, full] = [new AbortController(), new AbortController()];
  const { ingle, calls } = await serve(t, ({ method }, res, n) => {
    if (method === "GET") silent.abort(new Error("enough"));
    else if (n === 1) refuse(res, 429, "no_capacity", { temporary: true });
    else full.abort("late");
  });
  await assert.rejects(ingle.sandboxes.list({ signal: silent.signal }), { message: "enough" });
  await assert.rejects(ingle.sandboxes.create({ signal: silent.signal }), { message: "enough" });
  assert.equal(calls.length, 1);
  await assert.rejects(ingle.sandboxes.create({ signal: full.signal }), { name: "NoCapacityError", cause: "late" });
});

test("names and filters stay text", async (t) => {
  const { ingle, sandbox, calls } = await connect(t, ({ query }, res) => reply(res, { items: [SANDBOX], next_cursor: query.cursor ? undefined : "a&b" }));
  for (const name of ["", ".", "..", undefined]) await assert.rejects(sandbox.detachSecret(name), { code: "invalid", field: "variable" });
  await assert.rejects(ingle.sandboxes.list({ metadata: { owner: undefined } }), { field: 'metadata["owner"]' });
  assert.equal((await ingle.sandboxes.list({ name_prefix: "a+b", metadata: { "my Key": "x&y=z" } })).length, 2);
  assert.deepEqual(calls[1].query, { name_prefix: "a+b", "metadata.my Key": "x&y=z", cursor: "a&b", limit: "1000" });
  await ingle.snapshots.get("../x?y");
  assert.equal(calls[2].req.url, "/v1/snapshots/..%2Fx%3Fy");
});

test("keys and tokens are not shown", async (t) => {
  const { ingle, sandbox } = await connect(t, ({ path, json }, res) => {
    if (json?.expires_in_seconds) res.writeHead(201, HEADERS).end('{"token": hunter2}');
    else if (path.endsWith("/80/tokens")) reply(res, { id: "t", token: "hunter2", url: "http://p.localhost/?t=hunter2" });
    else if (path.endsWith("/tokens")) reply(res, { id: "t", token: "hunter2" });
    else reply(res, { port: 80, url: "http://p.localhost" });
  });
  const [token, preview] = [await sandbox.createToken(), await sandbox.preview(80)];
  assert.deepEqual([token.token, preview.token.url], ["hunter2", "http://p.localhost/?t=hunter2"]);
  const values = [ingle, sandbox, token, preview, { ...token }, await sandbox.createToken({ expires_in_seconds: 1 }).catch((error) => error)];
  for (const shown of [inspect(values, { depth: null, showHidden: true, getters: true }), inspect(values, { depth: null, customInspect: false }), JSON.stringify(values)]) {
    assert.doesNotMatch(shown, new RegExp(`hunter2|${KEY}`));
  }
});

test("the audit trail is paged on demand, and followed across cuts", async (t) => {
  const { ingle, calls } = await serve(t, async ({ path, query }, res) => {
    if (path === "/v1/audit") return reply(res, { items: [{ id: 2 }, { id: 1 }].slice(0, query.limit), next_cursor: "more" });
    await send(res, { id: Number(query.after ?? 0) + 1 });
    res.write('\n{"id":', () => cut(res));
  });
  assert.equal((await all(ingle.audit.list({ limit: 3, kind: ["file", "call"], since: new Date(0) }))).length, 3);
  assert.deepEqual(calls[1].query, { kind: "file,call", since: "1970-01-01T00:00:00.000Z", cursor: "more", limit: "1" });
  await assert.rejects(all(ingle.audit.export()), sdk.TransportError);
  const ids = [];
  for await (const { id } of ingle.audit.follow({ after: 4 })) if (ids.push(id) === 3) break;
  assert.deepEqual(ids, [5, 6, 7]);
});
