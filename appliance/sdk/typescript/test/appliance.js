// A stand-in for the appliance, on loopback, whose faults each test writes.
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { createServer as createTLSServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { Ingle } from "../build/index.js";

export const KEY = "ingle_key_0123456789";
export const SANDBOX = { id: "sb1", name: "agent", state: "running" };
export const HEADERS = { "Ingle-Installation": "test", "X-Request-Id": "req-1" };

/** Passes each request to `handle`, with its index in `calls`. An upload's body is left to the handler. */
export async function serve(t, handle, tls) {
  const calls = [];
  const listener = async (req, res) => {
    const url = new URL(req.url, "http://localhost");
    const call = { method: req.method, path: url.pathname, query: Object.fromEntries(url.searchParams), headers: req.headers, req };
    if (!req.headers.expect) call.body = Buffer.concat(await all(req));
    if (req.headers["content-type"] === "application/json") call.json = JSON.parse(call.body);
    if (call.path === "/v1/sandboxes/agent") return reply(res, SANDBOX);
    await handle(call, res, calls.push(call) - 1);
  };
  const server = (tls ? createTLSServer(tls, listener) : createServer(listener)).on("checkContinue", listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  const endpoint = `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}`;
  return { server, calls, endpoint, ingle: new Ingle({ endpoint, apiKey: KEY, caFile: "" }) };
}

/** Is `serve` with a sandbox. */
export async function connect(t, handle) {
  const served = await serve(t, handle);
  return { ...served, sandbox: await served.ingle.sandboxes.connect("agent") };
}

export function reply(res, body, status = 200) {
  res.writeHead(body === undefined ? 204 : status, HEADERS).end(JSON.stringify(body));
}

export function refuse(res, status, code, more) {
  reply(res, { error: { code, message: "refused", ...more } }, status);
}

/** Writes JSON Lines, and resolves once they have left. */
export function send(res, ...events) {
  if (!res.headersSent) res.writeHead(200, HEADERS);
  return new Promise((resolve) => res.write(events.map((event) => JSON.stringify(event) + "\n").join(""), resolve));
}

/** Ends the connection after what has been written, without ending the answer. */
export function cut(res) {
  res.socket.end();
}

export const START = { type: "start", command_id: "c1" };
export const exit = (exit_code = 0) => ({ type: "exit", exit: { exit_code } });
export const output = (data, offset, type = "stdout") => ({ type, data: Buffer.from(data).toString("base64"), offset });

export async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

export async function tempDir(t) {
  const dir = await mkdtemp(join(tmpdir(), "ingle-sdk-"));
  t.after(() => rm(dir, { recursive: true }));
  return dir;
}

export function deferred() {
  let resolve;
  return Object.assign(new Promise((r) => (resolve = r)), { resolve });
}
