import { once } from "node:events";
import { type ClientRequest, type OutgoingHttpHeaders, request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import type { TLSSocket } from "node:tls";

import { Answer } from "./answer.js";
import type { Config } from "./config.js";
import { ConfigError, TransportError } from "./errors.js";

const CONNECT_MS = 30_000;
/** How long an upload waits to be invited, since not every proxy does that. */
const CONTINUE_MS = 60_000;

export interface Outgoing {
  method: string;
  /** The path and the query. */
  target: string;
  headers: OutgoingHttpHeaders;
  body: Uint8Array | undefined;
  stream: AsyncIterable<Uint8Array> | undefined;
  signal: AbortSignal | undefined;
}

/**
 * One try at a request. It uses node:http because fetch takes no CA, gives up
 * on a quiet answer after 300 seconds, and cannot tell whether a request left.
 */
export class Attempt {
  /** Whether any of the request may have left. */
  sent = false;
  /** Whether its stream has been read from, and so cannot be sent again. */
  spent = false;
  readonly #config: Config;
  readonly #outgoing: Outgoing;
  readonly #over = new AbortController();

  constructor(config: Config, outgoing: Outgoing) {
    this.#config = config;
    this.#outgoing = outgoing;
  }

  /** Rejects with a TransportError, a ConfigError, the signal's reason or the stream's own error. */
  run(): Promise<Answer> {
    const { url, ca, agent } = this.#config;
    const { method, target, headers, body, stream, signal } = this.#outgoing;
    signal?.throwIfAborted();
    const send = url.protocol === "https:" ? httpsRequest : httpRequest;
    const request = send(url, { method, path: target, headers, agent, ca, rejectUnauthorized: true });

    return new Promise((resolve, reject) => {
      const release = (): void => {
        signal?.removeEventListener("abort", abort);
        this.#over.abort();
        request.destroy(); // does nothing once the connection is back in the pool
      };
      const fail = (reason: unknown): void => {
        reject(reason);
        release();
      };
      const abort = (): void => {
        fail(signal?.reason);
      };
      signal?.addEventListener("abort", abort);
      this.#watchConnect(request);
      let answered = false;
      request.on("response", (message) => {
        answered = true;
        this.#over.abort();
        resolve(new Answer(message, signal, release));
      });
      request.on("error", (error) => {
        if (!answered) fail(this.#explain(error, request));
      });
      request.on("close", () => {
        if (!answered) fail(new TransportError(`${url.origin} closed the connection with no answer`));
      });
      if (stream) this.#upload(request, stream, fail);
      else request.end(body);
    });
  }

  #timer(ms: number, action: () => void): void {
    const timer = setTimeout(action, ms);
    this.#over.signal.addEventListener("abort", () => {
      clearTimeout(timer);
    });
  }

  #watchConnect(request: ClientRequest): void {
    request.once("socket", (socket) => {
      this.sent = !socket.connecting;
      if (this.sent) return;
      socket.prependOnceListener("encrypted" in socket ? "secureConnect" : "connect", () => (this.sent = true));
      this.#timer(CONNECT_MS, () => {
        if (!this.sent) request.destroy(new Error(`no connection after ${CONNECT_MS / 1000} seconds`));
      });
    });
  }

  /** Sends the stream once the server asks for it, so that a refusal leaves it unread. */
  #upload(request: ClientRequest, stream: AsyncIterable<Uint8Array>, fail: (reason: unknown) => void): void {
    const over = this.#over.signal;
    const pump = async (): Promise<void> => {
      for await (const chunk of stream) {
        over.throwIfAborted();
        if (!request.write(chunk)) await once(request, "drain", { signal: over });
      }
      request.end();
    };
    const start = (): void => {
      if (this.spent || over.aborted) return;
      this.spent = true;
      pump().catch((error: unknown) => {
        if (!over.aborted) fail(error);
      });
    };
    request.once("continue", start);
    this.#timer(CONTINUE_MS, start);
  }

  #explain(error: NodeJS.ErrnoException, request: ClientRequest): Error {
    const origin = this.#config.url.origin;
    if ((request.socket as TLSSocket | null)?.authorizationError) {
      return new ConfigError(`${origin}: ${error.message}; set INGLE_CA_FILE to the appliance's CA certificate, and use a host name that its certificate lists`);
    }
    if (!this.sent && (error.code === "EPROTO" || error.code?.startsWith("ERR_SSL_"))) {
      return new ConfigError(`${origin} does not speak TLS as an appliance does; check the endpoint's scheme and port`, { cause: error });
    }
    // A parser's error holds what was received, which may echo the request.
    const options = "rawPacket" in error ? undefined : { cause: error };
    return new TransportError(`${origin}: ${error.message || String(error.code)}`, options);
  }
}
