import { StringDecoder } from "node:string_decoder";

import type { Answer } from "./answer.js";
import { CappedBuffer } from "./bytes.js";
import { apiError, TransportError, type ErrorBody } from "./errors.js";
import type { Exit } from "./types.js";

const MAX_OUTPUT_BYTES = 8 << 20;

/** A piece of a command's output. */
export interface Output {
  type: "stdout" | "stderr";
  data: Buffer;
  /** The same as UTF-8. A character that is split between pieces comes whole, with the later one. */
  text: string;
  /** Where to read on from. It counts the bytes of stdout and stderr together. */
  offset: number;
}

/** The output of a detached command up to `offset` has been dropped. */
export interface Gap {
  type: "gap";
  offset: number;
}

/** The last event. */
export interface End {
  type: "exit";
  exit: Exit;
}

export type CommandEvent = Output | Gap | End;

/** Output waits for a promise that one of these returns. */
export interface OutputHandlers {
  onStdout?: (text: string, data: Buffer) => unknown;
  onStderr?: (text: string, data: Buffer) => unknown;
}

/** How a command ended, with the first 8 MiB each of stdout and stderr. */
export interface Result extends Required<Exit> {
  /** Bytes that are not UTF-8 become U+FFFD. */
  stdout: string;
  stderr: string;
  stdout_bytes: Buffer;
  stderr_bytes: Buffer;
  /** Whether some output is missing here. */
  truncated: boolean;
}

export interface WireEvent {
  type: string;
  command_id?: string;
  data?: string;
  offset?: number;
  exit?: Exit;
  error?: ErrorBody;
}

/** A place in a command's output. It outlasts a connection, and so does a half-read character. */
export class OutputReader {
  offset: number;
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };

  constructor(offset: number) {
    this.offset = offset;
  }

  /** Yields one answer's events, and returns whether the command ended. `seen` gets each line, once it has been taken. */
  async *read(answer: Answer, seen: (event: WireEvent) => void, silenceMs?: number): AsyncGenerator<CommandEvent, boolean> {
    for await (const event of answer.lines<WireEvent>(silenceMs)) {
      if (!event) continue;
      const { type } = event;
      if (type === "stdout" || type === "stderr") {
        const data = Buffer.from(event.data ?? "", "base64");
        this.offset = event.offset ?? this.offset + data.length;
        yield { type, data, text: this.#decoders[type].write(data), offset: this.offset };
      } else if (type === "gap") {
        yield* this.#flush();
        this.offset = event.offset ?? this.offset;
        yield { type, offset: this.offset };
      } else if (type === "exit" && event.exit) {
        yield* this.#flush();
        yield { type, exit: event.exit };
        return true;
      } else if (type === "error" && event.error) {
        throw apiError(event.error, answer.requestId);
      }
      seen(event);
    }
    return false;
  }

  /** Gives U+FFFD for each character that will never be finished. */
  *#flush(): Generator<Output> {
    for (const type of ["stdout", "stderr"] as const) {
      const text = this.#decoders[type].end();
      if (text) yield { type, data: Buffer.alloc(0), text, offset: this.offset };
    }
  }
}

export function endedEarly(): TransportError {
  return new TransportError("the connection ended before the command did");
}

export async function collect(events: AsyncIterable<CommandEvent>, handlers: OutputHandlers): Promise<Result> {
  const stdout = new CappedBuffer(MAX_OUTPUT_BYTES);
  const stderr = new CappedBuffer(MAX_OUTPUT_BYTES);
  let gap = false;
  let exit: Exit | undefined;
  for await (const event of events) {
    if (event.type === "exit") {
      exit = event.exit;
    } else if (event.type === "gap") {
      gap = true;
    } else {
      (event.type === "stdout" ? stdout : stderr).add(event.data);
      await (event.type === "stdout" ? handlers.onStdout : handlers.onStderr)?.(event.text, event.data);
    }
  }
  if (!exit) throw endedEarly();
  return {
    exit_code: exit.exit_code,
    timed_out: exit.timed_out ?? false,
    stdout: stdout.bytes.toString(),
    stderr: stderr.bytes.toString(),
    stdout_bytes: stdout.bytes,
    stderr_bytes: stderr.bytes,
    truncated: gap || stdout.dropped || stderr.dropped,
  };
}
