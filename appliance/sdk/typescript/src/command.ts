import { type Content, deferErrors, pieces } from "./bytes.js";
import { apiError } from "./errors.js";
import type { CommandOptions } from "./exec.js";
import { collect, type CommandEvent, endedEarly, type OutputHandlers, OutputReader, type Result, type WireEvent } from "./output.js";
import { Reconnector, SILENCE_MS } from "./reconnect.js";
import { type CallOptions, segment, type Transport } from "./transport.js";
import type { CommandInfo, SandboxInfo, TerminalSize } from "./types.js";

export interface SpawnOptions extends CommandOptions {
  /** Made up by default. Starting an ID that the sandbox has returns that command, and starts nothing. */
  id?: string;
  /** Keeps the input open for `write`. Otherwise it is empty. */
  open_stdin?: boolean;
}

export interface OutputOptions extends CallOptions {
  /** The `offset` of the last event that was handled; 0 by default. */
  offset?: number;
  /** False stops after the output so far. By default it goes on until the command ends. */
  follow?: boolean;
}

export interface StdinOptions extends CallOptions {
  /** Where the content starts in the whole input. What the command has already is skipped, so the write is safe to repeat. */
  offset?: number;
}

/** A command that outlasts its caller. Aborting a call here leaves it running. */
export class Command implements AsyncIterable<CommandEvent> {
  readonly id: string;
  /** As of the last `refresh` or `wait`. */
  info: CommandInfo;
  readonly #transport: Transport;
  readonly #sandbox: string;
  readonly #path: string;
  #writes: Promise<unknown> = Promise.resolve();

  /** Get one from a sandbox's `spawn`, `runAgent`, `command` or `commands`. */
  constructor(transport: Transport, sandbox: string, info: CommandInfo) {
    this.id = info.id;
    this.info = info;
    this.#transport = transport;
    this.#sandbox = sandbox;
    this.#path = `${sandbox}/commands/${segment("id", info.id)}`;
  }

  /** Reads `info` again, after waiting up to `wait` seconds (60 at most) for the command's end. */
  async refresh({ wait, signal }: { wait?: number } & CallOptions = {}): Promise<this> {
    this.info = await this.#transport.call<CommandInfo>({ method: "GET", path: this.#path, query: { wait }, signal });
    return this;
  }

  /**
   * Yields the output. Once connected, a reader that follows carries on from its
   * offset across lost connections and restarts of the appliance, and lets a pause last.
   */
  async *output({ offset = 0, follow = true, signal }: OutputOptions = {}): AsyncGenerator<CommandEvent, void> {
    const reader = new OutputReader(offset);
    const reconnector = new Reconnector();
    const seen = ({ type }: WireEvent): void => {
      if (type === "start") reconnector.connected();
      else reconnector.heard();
    };
    for (let first = true; ; first = false) {
      try {
        if (!first && (await this.#paused(signal))) {
          reconnector.heard();
        } else {
          const query = { offset: reader.offset, follow };
          const answer = await this.#transport.open({ method: "GET", path: `${this.#path}/output`, query, signal });
          const ended = yield* reader.read(answer, seen, SILENCE_MS);
          if (ended || !follow) return;
        }
      } catch (error) {
        if (!follow) throw error;
        await reconnector.after(error, signal);
        continue;
      }
      await reconnector.after(endedEarly(), signal);
    }
  }

  /** Asks without waking the sandbox, as a call about the command would. */
  async #paused(signal: AbortSignal | undefined): Promise<boolean> {
    const { state } = await this.#transport.call<SandboxInfo>({ method: "GET", path: this.#sandbox, signal });
    if (state === "stopped") throw apiError({ code: "guest_failed", message: "the command was lost when its sandbox stopped" });
    return state === "pausing" || state === "paused";
  }

  [Symbol.asyncIterator](): AsyncGenerator<CommandEvent, void> {
    return this.output();
  }

  /** Follows the output to the command's end. */
  async wait({ offset, signal, ...handlers }: Omit<OutputOptions, "follow"> & OutputHandlers = {}): Promise<Result> {
    const result = await collect(this.output({ offset, signal }), handlers);
    this.info = { ...this.info, exit: { exit_code: result.exit_code, timed_out: result.timed_out } };
    return result;
  }

  /** Adds to the input, waiting for the command to read. Writes arrive in the order of their calls. */
  write(content: Content, { offset, signal }: StdinOptions = {}): Promise<void> {
    deferErrors(content);
    return this.#inTurn(signal, async () => {
      for await (const bytes of pieces(content)) {
        await this.#transport.call({ method: "POST", path: `${this.#path}/stdin`, query: { offset }, bytes, once: offset === undefined, signal });
        if (offset !== undefined) offset += bytes.length;
      }
    });
  }

  /** Ends the input, after the writes so far. */
  closeStdin({ signal }: CallOptions = {}): Promise<void> {
    return this.#inTurn(signal, () => this.#transport.call({ method: "POST", path: `${this.#path}/stdin`, query: { close: true }, once: true, signal }));
  }

  /** The signal also ends the wait for a turn, or for content that is slow to come. */
  async #inTurn(signal: AbortSignal | undefined, write: () => Promise<void>): Promise<void> {
    signal?.throwIfAborted();
    const before = this.#writes;
    const done = new Promise<void>((resolve, reject) => {
      const abort = (): void => {
        reject(signal?.reason);
      };
      signal?.addEventListener("abort", abort);
      void before.then(write).then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
    });
    this.#writes = Promise.allSettled([before, done]).then(() => undefined);
    await done;
  }

  /** Signals the process group. It does nothing once the command has ended. */
  async signal(name = "SIGTERM", { signal }: CallOptions = {}): Promise<void> {
    await this.#transport.call({ method: "POST", path: `${this.#path}/signal`, json: { signal: name }, once: true, signal });
  }

  /** Sends SIGKILL. The output and the exit code are kept. */
  kill(options?: CallOptions): Promise<void> {
    return this.signal("SIGKILL", options);
  }

  async resize({ signal, ...size }: TerminalSize & CallOptions): Promise<void> {
    await this.#transport.call({ method: "POST", path: `${this.#path}/resize`, json: size, signal });
  }

  /** Kills it if it runs, and forgets it and its output. */
  async delete({ signal }: CallOptions = {}): Promise<void> {
    await this.#transport.call({ method: "DELETE", path: this.#path, once: true, signal });
  }
}
