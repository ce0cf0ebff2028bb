import { randomUUID } from "node:crypto";
import type { OutgoingHttpHeaders } from "node:http";
import { setTimeout as delay } from "node:timers/promises";

import type { Answer } from "./answer.js";
import { Attempt, type Outgoing } from "./attempt.js";
import type { Config } from "./config.js";
import { apiError, TransportError, type ErrorBody, invalid } from "./errors.js";

export interface CallOptions {
  /** Ends the call, which then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface LogOptions extends CallOptions {
  /** The most entries to yield. By default there is no limit. */
  limit?: number;
}

type QueryValue = string | number | boolean | Date | readonly string[] | undefined;

/** One API call. */
export interface Call extends CallOptions {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Under /v1. */
  path: string;
  query?: Record<string, QueryValue>;
  json?: object;
  /** A raw body that can be sent again. */
  bytes?: Uint8Array;
  /** A raw body that cannot, once it has been read from. */
  stream?: AsyncIterable<Uint8Array>;
  /** Carries an idempotency key. */
  create?: boolean;
  /** Must not be repeated once it may have arrived. */
  once?: boolean;
}

const RETRIES = 5;
const WAIT_FOR_ROOM_MS = 10 * 60_000;
const MAX_RETRY_AFTER_SECONDS = 60;
const MAX_PAGE_SIZE = 1000;

/** Why an attempt failed, and whether another is safe. */
interface Failure {
  error: Error;
  retry: boolean;
  /** Set if a proxy asked for a wait. */
  waitMs?: number;
  /** Set if the host has no room for now. */
  refusal?: { body: ErrorBody; requestId: string | undefined };
}

/** Sends calls, and repeats them where that is safe. */
export class Transport {
  readonly #config: Config;

  constructor(config: Config) {
    this.#config = config;
  }

  /** Returns a successful answer of the appliance, with its body unread. */
  open(call: Call): Promise<Answer> {
    return this.#send(call, (answer) => answer);
  }

  async call<T = undefined>(call: Call): Promise<T> {
    return (await this.#send(call, (answer) => answer.json())) as T;
  }

  /** `take` is part of each attempt, so an answer that is cut short in it counts as lost. */
  async #send<T>(call: Call, take: (answer: Answer) => T | Promise<T>): Promise<T> {
    const [outgoing, began] = [this.#prepare(call), Date.now()];
    let refusal: Failure["refusal"];
    try {
      for (let retries = 0, refusals = 0; ; ) {
        const outcome = await this.#try(call, outgoing, take);
        if ("taken" in outcome) return outcome.taken;
        refusal = outcome.refusal;
        if (!outcome.retry || (refusal ? Date.now() - began > WAIT_FOR_ROOM_MS : retries === RETRIES)) throw outcome.error;
        // Jitter keeps callers that were refused together from coming back together.
        const wait = refusal ? Math.min(250 * 2 ** refusals++, 4000) * (0.5 + Math.random()) : 100 * 2 ** retries++;
        await sleep(outcome.waitMs ?? wait, call.signal);
      }
    } catch (cause) {
      if (!refusal || !call.signal?.aborted || cause !== call.signal.reason) throw cause;
      throw apiError({ ...refusal.body, message: `${refusal.body.message}; the wait for room ended` }, refusal.requestId, { cause });
    }
  }

  /** Follows a list's cursors, a page at a time. */
  async *items<T>(path: string, options: LogOptions, filter: Call["query"] = {}): AsyncGenerator<T, void> {
    let cursor: string | undefined;
    let left = options.limit ?? Infinity;
    do {
      const query = { ...filter, cursor, limit: Math.min(left, MAX_PAGE_SIZE) };
      const page = await this.call<{ items: T[]; next_cursor?: string }>({ method: "GET", path, query, signal: options.signal });
      yield* page.items;
      left -= page.items.length;
      cursor = page.next_cursor;
    } while (cursor && left > 0);
  }

  async list<T>(path: string, options: LogOptions, filter?: Call["query"]): Promise<T[]> {
    const all: T[] = [];
    for await (const item of this.items<T>(path, options, filter)) all.push(item);
    return all;
  }

  #prepare(call: Call): Outgoing {
    const headers: OutgoingHttpHeaders = { Authorization: `Bearer ${this.#config.apiKey}`, "User-Agent": "ingle-typescript" };
    if (this.#config.team) headers["Ingle-Team"] = this.#config.team;
    const body = call.json ? Buffer.from(JSON.stringify(call.json)) : call.bytes;
    if (body ?? call.stream) headers["Content-Type"] = call.json ? "application/json" : "application/octet-stream";
    if (call.stream) headers.Expect = "100-continue";
    if (call.create) headers["Idempotency-Key"] = randomUUID();
    const target = `${this.#config.url.pathname.replace(/\/+$/, "")}/v1${call.path}${encodeQuery(call.query ?? {})}`;
    return { method: call.method, target, headers, body, stream: call.stream, signal: call.signal };
  }

  async #try<T>(call: Call, outgoing: Outgoing, take: (answer: Answer) => T | Promise<T>): Promise<{ taken: T } | Failure> {
    const attempt = new Attempt(this.#config, outgoing);
    try {
      const answer = await attempt.run();
      if (answer.fromAppliance && answer.status < 300) return { taken: await take(answer) };
      const failure = await this.#judge(call, answer);
      return attempt.spent ? { error: failure.error, retry: false } : failure;
    } catch (error) {
      if (!(error instanceof TransportError)) throw error;
      return { error, retry: !attempt.spent && !(call.once && attempt.sent) };
    }
  }

  async #judge(call: Call, answer: Answer): Promise<Failure> {
    const { status, requestId, retryAfterSeconds } = answer;
    const body = answer.fromAppliance ? ((await answer.json()) as { error?: ErrorBody }).error : undefined;
    if (body) {
      const refusal = body.temporary ? { body, requestId } : undefined;
      const retry = Boolean(refusal) || status === 503 || (body.code === "host_failed" && !call.once);
      return { error: apiError(body, requestId), retry, refusal };
    }
    // Its body is left out, since it may echo the request.
    answer.close();
    const message = `${this.#config.url.origin} answered ${status}, and not as an Ingle appliance does; check the endpoint and any proxy`;
    const waitMs = retryAfterSeconds && 1000 * Math.min(retryAfterSeconds, MAX_RETRY_AFTER_SECONDS);
    return { error: new TransportError(message), retry: !call.once && [429, 502, 503, 504].includes(status), waitMs };
  }
}

function encodeQuery(query: Record<string, QueryValue>): string {
  const params = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) params.set(name, value instanceof Date ? value.toISOString() : String(value));
  }
  const text = params.toString();
  return text && `?${text}`;
}

/** Makes one segment of a path from a caller's value, which then cannot name another route. */
export function segment(field: string, value: unknown): string {
  if ((typeof value !== "string" && typeof value !== "number") || value === "" || value === "." || value === "..") {
    throw invalid(field, "is missing, or is not a name or an ID");
  }
  return encodeURIComponent(value);
}

export async function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  await delay(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
}
