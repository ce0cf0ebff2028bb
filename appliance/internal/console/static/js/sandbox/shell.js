// Runs a login shell as an attached command, which the appliance kills when its connection closes.
// So no shell outlasts its page, however that ends.
import { ApiError, get, jsonLines, route, send } from "../api.js";
import { sleep } from "../tasks.js";

const LOGIN_SHELL = "if command -v bash >/dev/null; then exec bash -l; fi; exec /bin/sh -l";
const WRITE_BYTES = 64 << 10;
const WRITE_TRIES = 5;
// A guest can make the terminal answer it without end, and never read that.
const MAX_UNSENT_BYTES = 4 << 20;

export class Shell {
  #sandbox;
  #hangUp = new AbortController();
  #signal;
  /** The command's route, once it has started. */
  #command = "";
  #unsent = new Uint8Array();
  #offset = 0;
  #writing = false;
  #resizing = false;
  #size = { columns: 0, rows: 0 };
  #sentSize = this.#size;
  #awake = true;

  /**
   * @param {string} sandbox
   * @param {AbortSignal} signal hangs up
   */
  constructor(sandbox, signal) {
    this.#sandbox = sandbox;
    this.#signal = AbortSignal.any([signal, this.#hangUp.signal]);
  }

  /**
   * Starts the shell, waking the sandbox, and returns how it ended.
   * @param {{ columns: number, rows: number }} terminal
   * @param {{ started: () => void, output: (data: Uint8Array) => Promise<void> }} screen no more is read until output is shown
   */
  async run(terminal, screen) {
    this.#size = this.#sentSize = terminal;
    try {
      const json = { command: LOGIN_SHELL, env: { TERM: "xterm-256color" }, terminal };
      const response = await send("POST", route`sandboxes/${this.#sandbox}/exec/stream`, { json, signal: this.#signal });
      for await (const events of /** @type {AsyncGenerator<StreamEvent[]>} */ (jsonLines(response))) {
        const [first] = events;
        if (first?.type === "start") {
          this.#command = route`sandboxes/${this.#sandbox}/commands/${first.command_id ?? ""}`;
          screen.started();
          this.setAwake(true);
        }
        const data = events.map((event) => atob(event.data ?? "")).join("");
        if (data) await screen.output(Uint8Array.from(data, (character) => character.charCodeAt(0)));
        const last = events.at(-1);
        if (last?.error) throw new ApiError(0, last.error);
        if (last?.exit) return last.exit;
      }
      throw new Error("The connection to the appliance was lost.");
    } catch (error) {
      throw this.#signal.aborted ? this.#signal.reason : error;
    } finally {
      this.#hangUp.abort();
    }
  }

  /**
   * Holds input and sizes back while the sandbox does not run: a write would tie up a connection
   * until the resume, and a resize would wake it.
   * @param {boolean} awake
   */
  setAwake(awake) {
    this.#awake = awake;
    void this.#sendSize();
    void this.#write();
  }

  /** @param {Uint8Array} keys */
  type(keys) {
    if (this.#signal.aborted || this.#unsent.length > MAX_UNSENT_BYTES) return;
    const all = new Uint8Array(this.#unsent.length + keys.length);
    all.set(this.#unsent);
    all.set(keys, this.#unsent.length);
    this.#unsent = all;
    void this.#write();
  }

  /** Sends input one request at a time, so that it stays in order. Its offset makes a retry safe. */
  async #write() {
    if (this.#writing || !this.#command) return;
    this.#writing = true;
    for (let failures = 0; this.#unsent.length > 0 && this.#awake && !this.#signal.aborted; ) {
      const bytes = this.#unsent.slice(0, WRITE_BYTES);
      try {
        await send("POST", `${this.#command}/stdin`, { bytes, query: { offset: this.#offset }, signal: this.#signal });
        this.#unsent = this.#unsent.subarray(bytes.length);
        this.#offset += bytes.length;
        failures = 0;
      } catch (error) {
        // If the shell has ended, its stream says so before the tries run out.
        if (++failures === WRITE_TRIES) this.#hangUp.abort(error);
        await sleep(250 * failures, this.#signal);
      }
    }
    this.#writing = false;
  }

  /** @param {{ columns: number, rows: number }} size */
  resize(size) {
    this.#size = size;
    void this.#sendSize();
  }

  /** Sends the latest size. It looks first, as the sandbox may have paused since the page last did. */
  async #sendSize() {
    if (this.#resizing || !this.#command) return;
    this.#resizing = true;
    try {
      while (this.#awake && this.#size !== this.#sentSize) {
        /** @type {Sandbox} */
        const { state } = await get(route`sandboxes/${this.#sandbox}`, this.#signal);
        if (state !== "running") break;
        const json = this.#size;
        await send("POST", `${this.#command}/resize`, { json, signal: this.#signal });
        this.#sentSize = json;
      }
    } catch {
      // That is no reason to end the shell, and the next setAwake tries again.
    }
    this.#resizing = false;
  }
}
