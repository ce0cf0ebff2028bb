import type { IncomingMessage } from "node:http";

import { CappedBuffer } from "./bytes.js";
import { TransportError } from "./errors.js";

const MAX_LINE_BYTES = 16 << 20;
const MAX_JSON_BYTES = 256 << 20;

/** A response. Its body is read once, or else closed. */
export class Answer {
  readonly status: number;
  /** False for the answer of a proxy or of some other server. */
  readonly fromAppliance: boolean;
  readonly requestId: string | undefined;
  /** From Retry-After. */
  readonly retryAfterSeconds: number | undefined;
  readonly #message: IncomingMessage;
  readonly #signal: AbortSignal | undefined;
  readonly #release: () => void;

  constructor(message: IncomingMessage, signal: AbortSignal | undefined, release: () => void) {
    this.status = message.statusCode ?? 0;
    this.fromAppliance = Boolean(message.headers["ingle-installation"]);
    this.requestId = message.headers["x-request-id"]?.toString();
    const retryAfter = message.headers["retry-after"] ?? "";
    this.retryAfterSeconds = /^\d+$/.test(retryAfter) ? Number(retryAfter) : undefined;
    this.#message = message;
    this.#signal = signal;
    this.#release = release;
  }

  close(): void {
    this.#release();
  }

  /** Yields the body no faster than it is taken. One that is cut short throws, as does one that is silent for `silenceMs`. */
  async *chunks(silenceMs?: number): AsyncGenerator<Buffer, void> {
    const watch = (): NodeJS.Timeout | undefined => (silenceMs ? setTimeout(this.#release, silenceMs) : undefined);
    let timer = watch();
    try {
      for await (const chunk of this.#message) {
        clearTimeout(timer);
        this.#signal?.throwIfAborted();
        yield chunk as Buffer;
        timer = watch();
      }
    } catch {
      this.#signal?.throwIfAborted();
      throw new TransportError("the connection ended before the answer did");
    } finally {
      clearTimeout(timer);
      this.close();
    }
  }

  /** Returns undefined for 204. */
  async json(): Promise<unknown> {
    const body = new CappedBuffer(MAX_JSON_BYTES);
    for await (const chunk of this.chunks()) {
      body.add(chunk);
      if (body.dropped) throw new TransportError(`the answer is over ${MAX_JSON_BYTES} bytes`);
    }
    return this.status === 204 ? undefined : parse(body.bytes);
  }

  /** Yields the objects of a JSON Lines body, and undefined for an empty line. */
  async *lines<T>(silenceMs?: number): AsyncGenerator<T | undefined, void> {
    let line = new CappedBuffer(MAX_LINE_BYTES);
    for await (const chunk of this.chunks(silenceMs)) {
      for (let start = 0; start < chunk.length; ) {
        const end = chunk.indexOf("\n", start);
        line.add(chunk.subarray(start, end < 0 ? undefined : end));
        if (line.dropped) throw new TransportError(`a line of the answer is over ${MAX_LINE_BYTES} bytes`);
        if (end < 0) break;
        this.#signal?.throwIfAborted();
        yield line.bytes.length > 0 ? (parse(line.bytes) as T) : undefined;
        line = new CappedBuffer(MAX_LINE_BYTES);
        start = end + 1;
      }
    }
    if (line.bytes.length > 0) throw new TransportError("the answer ended in the middle of a line");
  }
}

function parse(bytes: Buffer): object {
  try {
    const value: unknown = JSON.parse(bytes.toString());
    if (typeof value === "object" && value !== null) return value;
  } catch {
    // The parser's message quotes its input, which may hold a token.
  }
  throw new TransportError("the answer is not a JSON object");
}
