import { Readable } from "node:stream";

import { invalid } from "./errors.js";

/** Text, which is sent as UTF-8, bytes, or a Node or web stream of either. */
export type Content = string | Uint8Array | AsyncIterable<string | Uint8Array>;

const PIECE_BYTES = 256 << 10;

/** Cuts content into pieces that fit in one write to a command's input. */
export async function* pieces(content: Content): AsyncGenerator<Uint8Array, void> {
  for await (const part of typeof content === "string" || content instanceof Uint8Array ? [content] : content) {
    const bytes: unknown = typeof part === "string" ? Buffer.from(part) : part;
    if (!(bytes instanceof Uint8Array)) throw invalid("content", "holds something other than strings and bytes");
    for (let start = 0; start < bytes.length; start += PIECE_BYTES) {
      yield bytes.subarray(start, start + PIECE_BYTES);
    }
  }
}

/** Keeps a Node stream that fails before it is read from crashing the process. Reading it still throws. */
export function deferErrors(content: Content | undefined): void {
  if (content instanceof Readable) content.on("error", () => undefined);
}

/** Keeps the start of what is added to it, in one allocation however small the additions are. */
export class CappedBuffer {
  dropped = false;
  readonly #limit: number;
  #store = Buffer.alloc(0);
  #length = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  add(data: Uint8Array): void {
    const kept = data.subarray(0, this.#limit - this.#length);
    this.dropped ||= kept.length < data.length;
    const length = this.#length + kept.length;
    if (length > this.#store.length) {
      this.#store = Buffer.concat([this.#store], Math.min(this.#limit, Math.max(length, 2 * this.#store.length)));
    }
    this.#store.set(kept, this.#length);
    this.#length = length;
  }

  get bytes(): Buffer {
    return this.#store.subarray(0, this.#length);
  }
}
