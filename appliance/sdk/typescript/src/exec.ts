import { type Content, pieces } from "./bytes.js";
import { CommandNotFoundError, ConflictError } from "./errors.js";
import { type CommandEvent, endedEarly, type OutputHandlers, OutputReader } from "./output.js";
import { type CallOptions, segment, type Transport } from "./transport.js";
import type { TerminalSize } from "./types.js";

/** A string is run by /bin/sh -c. A list is a program and its arguments, which no shell touches. */
export type CommandLine = string | readonly string[];

export interface CommandOptions extends CallOptions {
  /** Adds to the sandbox's environment. */
  env?: Record<string, string>;
  working_dir?: string;
  user?: string;
  /** Kills the process group after that much running time. */
  timeout_seconds?: number;
  /** Runs it on a pseudo-terminal, whose input is open and whose output is all stdout. */
  terminal?: TerminalSize;
}

export interface StreamOptions extends CommandOptions {
  /** The whole input, of any size. */
  stdin?: Content;
}

export interface RunOptions extends StreamOptions, OutputHandlers {}

export function program(command: CommandLine): { command: string } | { args: readonly string[] } {
  return typeof command === "string" ? { command } : { args: command };
}

/** Runs a command that is killed when its caller leaves. `sandbox` is the sandbox's path. */
export async function* exec(transport: Transport, sandbox: string, command: CommandLine, options: StreamOptions): AsyncGenerator<CommandEvent, void> {
  const { signal, stdin, ...fields } = options;
  signal?.throwIfAborted();
  // Stops the output and the input together, with the reason of whichever failed.
  const stop = new AbortController();
  const abort = (): void => {
    stop.abort(signal?.reason);
  };
  signal?.addEventListener("abort", abort);
  try {
    const json = { ...fields, ...program(command), open_stdin: stdin !== undefined };
    const answer = await transport.open({ method: "POST", path: `${sandbox}/exec/stream`, json, once: true, signal: stop.signal });
    const ended = yield* new OutputReader(0).read(answer, (event) => {
      if (event.type !== "start" || stdin === undefined) return;
      feed(transport, `${sandbox}/commands/${segment("command_id", event.command_id)}/stdin`, stdin, stop.signal).catch((error: unknown) => {
        stop.abort(error);
      });
    });
    if (!ended) throw endedEarly();
  } finally {
    signal?.removeEventListener("abort", abort);
    stop.abort();
  }
}

/** Sends all of the input and closes it, unless the command ends or closes it first. */
async function feed(transport: Transport, path: string, stdin: Content, signal: AbortSignal): Promise<void> {
  let offset = 0;
  const write = async (bytes: Uint8Array, close: boolean): Promise<boolean> => {
    try {
      await transport.call({ method: "POST", path, query: { offset, close }, bytes, signal });
    } catch (error) {
      if (error instanceof CommandNotFoundError || error instanceof ConflictError) return false;
      throw error;
    }
    offset += bytes.length;
    return true;
  };
  for await (const piece of pieces(stdin)) {
    if (!(await write(piece, false))) return;
  }
  await write(new Uint8Array(), true);
}
