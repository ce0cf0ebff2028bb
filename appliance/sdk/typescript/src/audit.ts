import { TransportError } from "./errors.js";
import { Reconnector, SILENCE_MS } from "./reconnect.js";
import type { CallOptions, LogOptions, Transport } from "./transport.js";
import type { AuditEvent, AuditKind } from "./types.js";

/** Every part that is set must match. */
export interface AuditFilter {
  /** A name or an ID. A name that no sandbox has now stands for the last that had it. */
  sandbox?: string;
  /** One kind, or any of several. */
  kind?: AuditKind | readonly AuditKind[];
  actor?: string;
  /** Inclusive. */
  since?: Date | string;
  /** Exclusive. */
  until?: Date | string;
}

export interface AuditStreamOptions extends AuditFilter, CallOptions {
  /** Starts after the entry with this ID. */
  after?: number;
}

/** The team's audit trail. */
export class Audit {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Yields entries, newest first. */
  list({ signal, limit, ...filter }: AuditFilter & LogOptions = {}): AsyncGenerator<AuditEvent, void> {
    return this.#transport.items("/audit", { signal, limit }, filter);
  }

  /** Yields the entries so far, oldest first. An export that is cut short throws. */
  async *export({ signal, ...query }: AuditStreamOptions = {}): AsyncGenerator<AuditEvent, void> {
    const answer = await this.#transport.open({ method: "GET", path: "/audit/stream", query, signal });
    for await (const event of answer.lines<AuditEvent>()) {
      if (event) yield event;
    }
  }

  /** Is `export` that goes on with new entries, and reconnects without loss or repeat. */
  async *follow({ signal, after, ...filter }: Omit<AuditStreamOptions, "until"> = {}): AsyncGenerator<AuditEvent, void> {
    for (const reconnector = new Reconnector(); ; ) {
      try {
        const answer = await this.#transport.open({ method: "GET", path: "/audit/stream", query: { ...filter, after, follow: true }, signal });
        reconnector.connected();
        for await (const event of answer.lines<AuditEvent>(SILENCE_MS)) {
          if (event) {
            after = event.id;
            yield event;
          }
          reconnector.heard();
        }
        throw new TransportError("the connection to the audit trail ended");
      } catch (error) {
        await reconnector.after(error, signal);
      }
    }
  }
}
