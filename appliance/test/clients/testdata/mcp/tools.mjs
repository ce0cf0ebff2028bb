// Usage: node tools.mjs stdio|http GIVEN, where GIVEN is JSON from mcp_test.go.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import http from "node:http";
import { setTimeout as delay } from "node:timers/promises";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const transport = process.argv[2];
const given = JSON.parse(process.argv[3]);
const { INGLE_ENDPOINT: endpoint, INGLE_API_KEY: apiKey } = process.env;
const name = `mcp-${transport}`;
const patience = 300_000;
const tiny = { memory_mib: 256, disk_mib: 512 };

// The client holds each result to the output schema that listTools gave it.
async function connect(key, ...flags) {
  const client = new Client({ name: "test", version: "1" });
  client.onerror = (error) => session.errors.push(error);
  const session = {
    client,
    errors: [],
    called: new Set(),
    async raw(tool, args = {}, options = {}) {
      const result = await client.callTool({ name: tool, arguments: args }, undefined, { timeout: patience, ...options });
      const { text } = result.content[0];
      assert.ok(Buffer.byteLength(text) < 34_000, `${tool} gave ${text.length} characters`);
      assert.ok(!text.includes(given.inlineValue), `${tool} gave a secret's value`);
      return result;
    },
    async result(tool, args, options) {
      const result = await session.raw(tool, args, options);
      assert.ok(!result.isError, `${tool}: ${result.content[0].text}`);
      assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
      session.called.add(tool);
      return result;
    },
    call: async (...args) => (await session.result(...args)).structuredContent,
    async refused(tool, args, pattern) {
      const result = await session.raw(tool, args);
      assert.ok(result.isError, `${tool} succeeded`);
      assert.match(result.content[0].text, pattern);
    },
    // on returns call for one sandbox, which a confined session does not name.
    on: (sandbox) => (tool, args, options) => session.call(tool, { sandbox, ...args }, options),
    async finish() {
      assert.deepEqual(session.tools.filter((tool) => !session.called.has(tool)), [], "tools that were not called");
      // Over stdio the Go SDK still answers a cancelled call, which a client is to ignore.
      assert.deepEqual(session.errors.filter((error) => !error.message.includes("cancelled by the peer")), []);
    },
  };
  await client.connect(
    transport === "stdio"
      ? new StdioClientTransport({ command: "ingle", args: ["mcp", ...flags], env: { ...process.env, INGLE_API_KEY: key } })
      : new StreamableHTTPClientTransport(new URL("/mcp", endpoint), { requestInit: { headers: { Authorization: `Bearer ${key}` } } }),
  );
  session.tools = (await client.listTools()).tools.map((tool) => tool.name);
  return session;
}

async function api(method, route, body) {
  const headers = { Authorization: `Bearer ${apiKey}`, "Content-Type": "application/json" };
  const response = await fetch(`${endpoint}/v1/${route}`, { method, headers, body });
  assert.ok(response.ok, `${method} ${route}: ${response.status}`);
  return response.status === 204 ? undefined : response.json();
}

// visit gets a preview from the appliance, since *.localhost may not resolve.
function visit(link) {
  const { host, pathname, search } = new URL(link);
  return new Promise((resolve, reject) => {
    http.get(endpoint + pathname + search, { headers: { host }, agent: false }, async (response) => {
      resolve({ status: response.statusCode, body: Buffer.concat(await response.toArray()).toString() });
    }).on("error", reject);
  });
}

async function eventually(what, holds) {
  for (const deadline = Date.now() + patience; !(await holds()); await delay(100)) {
    assert.ok(Date.now() < deadline, `timed out waiting until ${what}`);
  }
}

async function commands(call) {
  const ran = await call("run_command", { command: 'cat; echo "$A $PWD" >&2; exit 3', stdin: "é€😀", env: { A: "b" }, working_dir: "/tmp" });
  assert.deepEqual(ran, { exit_code: 3, stdout: "é€😀", stderr: "b /tmp\n" });
  assert.equal((await call("run_agent", { prompt: "say '$(hi)'" })).stdout, "agent: say '$(hi)'\n");

  const agent = await call("spawn_command", { prompt: "later" });
  const said = await call("read_command", { command_id: agent.command_id, wait: 60 });
  assert.deepEqual(said, { output: "agent: later\n", next_offset: 13, running: false, exit: { exit_code: 0 } });

  const { command_id } = await call("spawn_command", { command: "exec cat", open_stdin: true });
  await call("write_command", { command_id, stdin: "one\n" });
  await call("write_command", { command_id, stdin: "two\n" });
  await eventually("cat has echoed", async () => (await call("read_command", { command_id })).output === "one\ntwo\n");
  assert.equal((await call("list_commands")).items.find((item) => item.command_id === command_id).exit, undefined);
  await call("signal_command", { command_id });
  const ended = await call("read_command", { command_id, offset: 4, wait: 60 });
  assert.deepEqual(ended, { output: "two\n", next_offset: 8, running: false, exit: { exit_code: 143 } });
}

async function unrulyCommands(call) {
  const progress = [];
  const endless = await call("run_command", { command: "yes €€€", timeout_seconds: 3 }, { onprogress: (p) => progress.push(p) });
  assert.ok(endless.timed_out && endless.omitted_bytes > 0, endless.note);
  assert.match(endless.stdout, /^[€\n]+\[\.\.\. \d+ bytes left out \.\.\.\][€\n]+$/);
  assert.ok(progress.length > 0);
  assert.equal((await call("run_command", { command: "head -c 5000 /dev/urandom" })).stdout, "[5000 bytes of binary data]");

  const sleeping = async () => (await call("run_command", { command: "pidof sleep" })).exit_code === 0;
  const abort = new AbortController();
  const cancelled = assert.rejects(call("run_command", { command: "sleep 3000", timeout_seconds: 3600 }, { signal: abort.signal }), /abort/i);
  await eventually("sleep runs", sleeping);
  abort.abort();
  await cancelled;
  await eventually("the cancelled command is gone", async () => !(await sleeping()));
}

async function files(session, sandbox) {
  const call = session.on(sandbox);
  const dir = "/tmp/a dir é";
  const text = "line €\n".repeat(6000);
  assert.equal((await call("write_file", { path: `${dir}/text`, content: text, mode: "0600" })).mode, "0600");
  const first = await call("read_file", { path: `${dir}/text` });
  const rest = await call("read_file", { path: `${dir}/text`, offset: first.next_offset });
  assert.equal(first.content + rest.content, text);
  assert.equal(rest.next_offset, undefined);

  const png = Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), randomBytes(3000)]).toString("base64");
  await call("write_file", { path: `${dir}/image`, content: png, encoding: "base64" });
  const image = await session.result("read_file", { sandbox, path: `${dir}/image` });
  assert.deepEqual(image.content[1], { type: "image", mimeType: "image/png", data: png });
  assert.equal((await call("read_file", { path: `${dir}/image`, encoding: "base64" })).content, png);

  const page = await call("list_directory", { path: dir, limit: 1 });
  const next = await call("list_directory", { path: dir, cursor: page.next_cursor });
  assert.deepEqual([...page.items, ...next.items].map((item) => item.name), ["image", "text"]);

  const link = (await session.result("download_directory", { sandbox, path: dir })).content[1];
  const zip = Buffer.from((await session.client.readResource({ uri: link.uri })).contents[0].blob, "base64");
  assert.equal(zip.length, link.size);
  assert.match(zip.toString("latin1"), /^PK\x03\x04.*image.*text.*PK\x05\x06/s);

  await session.refused("delete_file", { sandbox, path: dir }, /recursive/);
  await call("delete_file", { path: dir, recursive: true });
  await session.refused("read_file", { sandbox, path: `${dir}/text` }, /^file_not_found: /);
}

async function pausing(call) {
  assert.equal((await call("pause_sandbox")).state, "paused");
  assert.equal((await call("get_sandbox")).state, "paused");
  assert.equal((await call("resume_sandbox")).state, "running");
}

async function secrets(session, call) {
  const fetched = async (variable) => (await call("run_command", { command: `wget -qO- http://broker.internal/${variable}/` })).stdout;
  assert.equal(await fetched("INLINE"), "inline");
  assert.match((await call("run_command", { command: "echo $INLINE" })).stdout, /ingle_standin_/);
  assert.deepEqual((await session.call("list_secrets")).items.filter((item) => item.name === given.secret), [{ name: given.secret }]);
  assert.equal((await call("attach_secret", { variable: "STORED", secret: given.secret })).secrets.STORED, given.secret);
  assert.equal(await fetched("STORED"), "stored");
  assert.equal((await call("detach_secret", { variable: "STORED" })).secrets.STORED, undefined);
  assert.equal(await fetched("STORED"), "");
}

async function privatePreview(call, port) {
  await call("run_command", { command: `mkdir -p /tmp/www && echo hello > /tmp/www/index.html && httpd -p 127.0.0.1:${port} -h /tmp/www` });
  const { url, access } = await call("create_preview", { port, expires_in_seconds: 600 });
  assert.equal(access, "private");
  assert.deepEqual(await visit(url), { status: 200, body: "hello\n" });
  const { origin } = new URL(url);
  assert.equal((await visit(origin)).status, 401);
  return origin;
}

async function logs(call, id) {
  await eventually("the network log has the request", async () =>
    (await call("list_network_events", { kind: "request", verdict: "allowed" })).items.some((event) => event.host === given.upstream));
  await eventually("the audit trail has the command", async () => {
    const { items } = await call("list_audit_events", { kind: ["command"] });
    assert.ok(items.every((event) => event.kind === "command" && event.sandbox_id === id));
    return items.some((event) => event.args?.join(" ").includes("httpd"));
  });
}

async function copies(session, call) {
  await call("write_file", { path: "/tmp/mark", content: name });
  const snapshot = await call("create_snapshot", { name });
  assert.deepEqual((await call("list_snapshots")).items, [snapshot]);
  for (const make of [() => call("fork_sandbox"), () => session.call("create_sandbox", { from_snapshot: name })]) {
    const copy = session.on((await make()).id);
    assert.equal((await copy("read_file", { path: "/tmp/mark" })).content, name);
    await copy("delete_sandbox");
  }
  const fromImage = session.on((await session.call("create_sandbox", { from_image: given.image, ...tiny })).id);
  await eventually("the image runs", async () => (await fromImage("get_sandbox", { wait: 60 })).state !== "creating");
  assert.equal((await fromImage("run_command", { command: "echo hi" })).stdout, "hi\n");
  await fromImage("delete_sandbox");
}

async function withKey(session) {
  const { items } = await session.call("list_templates");
  assert.ok(items.find((item) => item.name === given.template).agent_cmd);
  const { id, state } = await session.call("create_sandbox", {
    name, template: given.template, metadata: { transport },
    inline_secrets: { INLINE: { hosts: [given.upstream], auth: { type: "bearer" }, value: given.inlineValue } },
    egress: { allow: [{ host: given.upstream }] },
  });
  assert.equal(state, "running");
  await session.refused("create_sandbox", { name, template: given.template }, /^name_taken: /);
  assert.deepEqual((await session.call("list_sandboxes", { name_prefix: "mcp-", metadata: { transport } })).items.map((item) => item.id), [id]);

  const call = session.on(name);
  await commands(call);
  await unrulyCommands(call);
  await files(session, name);
  await pausing(call);
  await copies(session, call);
  await secrets(session, call);
  const origin = await privatePreview(call, 8000);
  await call("create_preview", { port: 8000, access: "public" });
  assert.equal((await visit(origin)).status, 200);
  assert.deepEqual((await call("get_sandbox")).previews, [{ port: 8000, access: "public", url: origin }]);
  await call("delete_preview", { port: 8000 });
  assert.equal((await visit(origin)).status, 404);
  await logs(call, id);

  const python = await session.on(given.python)("run_python", { code: "print(input() * 2)\n1 / 0", stdin: "é" });
  assert.deepEqual([python.exit_code, python.stdout], [1, "éé\n"]);
  assert.match(python.stderr, /ZeroDivisionError/);
  await session.finish();
  return id;
}

async function withToken(id) {
  const token = await api("POST", `sandboxes/${id}/tokens`, "{}");
  const session = await connect(token.token);
  const call = session.on(undefined);
  assert.equal((await call("get_sandbox")).id, id);
  await commands(call);
  await files(session, undefined);
  await pausing(call);
  await privatePreview(call, 8001);
  await logs(call, id);
  assert.equal((await call("run_python", { code: "pass" })).exit_code, 127, "BusyBox has no Python");
  await session.finish();

  await confined(session);
  await api("DELETE", `sandboxes/${id}/tokens/${token.id}`);
  if (transport === "stdio") {
    await session.refused("run_command", { command: "true" }, /^unauthorized: /);
  } else {
    await assert.rejects(session.raw("run_command", { command: "true" }), { code: 401 });
  }
  await session.client.close();
}

async function confined(session) {
  await session.refused("run_command", { sandbox: given.python, command: "true" }, /sandbox: is not an argument/);
  await assert.rejects(session.raw("delete_sandbox"), /unknown tool/);
  await assert.rejects(session.client.readResource({ uri: `ingle://sandboxes/${given.python}/directories/zip?path=%2Ftmp` }), /forbidden/);
}

async function withFlag(id) {
  const session = await connect(apiKey, "--sandbox", name);
  assert.equal((await session.call("run_command", { command: "hostname" })).stdout, `${name}\n`);
  await confined(session);
  await session.client.close();
  await eventually("the trail shows that the command ran by a token, which was then revoked", async () => {
    const { items } = await api("GET", `audit?sandbox=${id}&kind=call,command`);
    const used = items.find((event) => event.args?.join(" ").endsWith("hostname"))?.token_id;
    return used && items.some((event) => event.method === "DELETE" && event.path.endsWith(`/tokens/${used}`) && event.status === 204);
  });
}

const session = await connect(apiKey);
const id = await withKey(session);
await withToken(id);
if (transport === "stdio") {
  await withFlag(id);
}
await session.call("delete_sandbox", { sandbox: id });
await session.refused("get_sandbox", { sandbox: id }, /^not_found: /);
await session.client.close();
console.log(`called ${session.tools.length} tools over ${transport}`);
