// Calls the appliance's public API.
import * as session from "./session.js";

/** The most objects that the console reads to work something out from a whole list. */
export const MAX_LISTED = 5000;

export class ApiError extends Error {
  /**
   * @param {number} status zero if there was no answer
   * @param {ApiFault} fault
   * @param {string | null} [requestId]
   */
  constructor(status, fault, requestId) {
    super(fault.field ? `${fault.field}: ${fault.message}` : fault.message);
    this.status = status;
    this.requestId = requestId;
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export const statusOf = (error) => (error instanceof ApiError ? error.status : 0);

/**
 * Says whether asking again would get the same refusal.
 * @param {unknown} error
 */
export const isFinal = (error) => [400, 401, 403, 404].includes(statusOf(error));

/**
 * Tags a route, so that each value in it stays one segment.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} values
 */
export const route = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/**
 * @typedef {object} Options
 * @property {Record<string, string | number | boolean | null | undefined>} [query] empty values are left out
 * @property {object} [json]
 * @property {Uint8Array<ArrayBuffer>} [bytes]
 * @property {AbortSignal} [signal]
 * @property {string} [key] sent in place of the session
 */

/**
 * Sends a request, and throws an ApiError unless it succeeds. A 401 ends the session.
 * @param {string} method
 * @param {string} path under /v1, or from the root if it starts with a slash
 * @param {Options} [options]
 */
export async function send(method, path, { query = {}, json, bytes, signal, key } = {}) {
  const url = new URL(path.startsWith("/") ? `..${path}` : `../v1/${path}`, location.href);
  for (const [name, value] of Object.entries(query)) if (value || value === 0) url.searchParams.set(name, String(value));
  const [bearer, team, headers] = [key ?? session.token(), session.team(), new Headers()];
  if (bearer) headers.set("Authorization", `Bearer ${bearer}`);
  // A session is in no chosen team, and must end even if that team has been deleted.
  if (team && !path.startsWith("sessions")) headers.set("Ingle-Team", team);
  if (json) headers.set("Content-Type", "application/json");
  const body = json ? JSON.stringify(json) : bytes;

  const response = await fetch(url, { method, headers, body, signal, credentials: "omit", cache: "no-store", redirect: "error" }).catch(() => {
    signal?.throwIfAborted();
    throw new ApiError(0, { code: "", message: "The appliance cannot be reached." });
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => null);
  const fault = answer?.error?.message ? answer.error : { code: "", message: `Something before the appliance answered with status ${response.status}.` };
  if (response.status === 401 && !key && bearer === session.token()) session.end(`Your session has ended: ${fault.message}`);
  throw new ApiError(response.status, fault, response.headers.get("X-Request-Id"));
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @param {Options["query"]} [query]
 */
export const get = async (path, signal, query) => (await send("GET", path, { signal, query })).json();

/**
 * Reads a list from its start, up to MAX_LISTED objects. next_cursor is set if there are more.
 * @template T
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<ApiPage<T>>}
 */
export async function getAll(path, signal) {
  /** @type {ApiPage<T>} */
  const all = { items: [] };
  do {
    /** @type {ApiPage<T>} */
    const page = await get(path, signal, { limit: 1000, cursor: all.next_cursor });
    all.items.push(...page.items);
    all.next_cursor = page.next_cursor;
  } while (all.next_cursor && all.items.length < MAX_LISTED);
  return all;
}

/**
 * Returns a function that gives a list's names by ID. It reads the list again at most twice a minute.
 * @param {string} path
 */
export function namesIn(path) {
  /** @type {Map<string, string>} */
  let names = new Map();
  let readAt = -Infinity;
  return async (/** @type {AbortSignal} */ signal) => {
    if (performance.now() - readAt > 30_000) {
      /** @type {ApiPage<Named>} */
      const all = await getAll(path, signal);
      [names, readAt] = [new Map(all.items.map(({ id, name }) => [id, name])), performance.now()];
    }
    return names;
  };
}

/**
 * Yields a response's text as it arrives.
 * @param {Response} response
 */
export async function* chunks(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  if (!reader) return;
  try {
    for (let read; !(read = await reader.read()).done; ) yield read.value;
  } catch {
    throw new ApiError(0, { code: "", message: "The connection to the appliance was lost." });
  } finally {
    reader.cancel().catch(() => {}); // it fails if the stream has
  }
}

/**
 * Yields the values of a JSON Lines response, as many at once as have arrived.
 * @template T
 * @param {Response} response
 * @returns {AsyncGenerator<T[]>}
 */
export async function* jsonLines(response) {
  let partial = "";
  for await (const chunk of chunks(response)) {
    const lines = (partial + chunk).split("\n");
    partial = lines.pop() ?? "";
    yield lines.filter(Boolean).map((line) => JSON.parse(line));
  }
}
