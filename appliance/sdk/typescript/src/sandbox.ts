import { randomBytes } from "node:crypto";

import { Audit, type AuditFilter } from "./audit.js";
import { deferErrors } from "./bytes.js";
import { Command, type SpawnOptions } from "./command.js";
import { DownloadError, NotFoundError, SandboxFailedError } from "./errors.js";
import { type CommandLine, exec, program, type RunOptions, type StreamOptions } from "./exec.js";
import { Files } from "./files.js";
import { collect, type End, type Output, type Result } from "./output.js";
import { openPreview, Preview, type PreviewOptions } from "./preview.js";
import { conceal, type TokenOptions } from "./token.js";
import { type Call, type CallOptions, type LogOptions, segment, type Transport } from "./transport.js";
import type * as api from "./types.js";

const SETTLED = ["running", "paused", "stopped", "failed"];
const WAIT_SECONDS = 20;
/** Far more than a sandbox holds, but a guest can make its list endless. */
const MAX_COMMANDS = 10_000;
/** An update of one of these answers for the preparation. */
const WORKSPACE_FIELDS = ["files", "setup_script", "setup_version", "setup_timeout_seconds", "start_cmd", "ready_cmd", "ready_timeout_seconds", "desired_state"] as const;

/** What a fork can differ in. It inherits `env`, `secrets`, `egress` and `egress_policies` where they are left out. */
export type ForkOptions = Omit<api.SandboxSpec, "template" | "template_version" | "from_image" | "registry_auth" | "from_snapshot" | "from_sandbox"> &
  CallOptions;

export interface NetworkLogOptions extends LogOptions {
  kind?: api.NetworkKind;
  verdict?: string;
}

/** A sandbox, held by its ID. A call about its commands or files wakes it. */
export class Sandbox {
  readonly id: string;
  /** As of the last call that returned it. */
  info: api.SandboxInfo;
  readonly files: Files;
  readonly #transport: Transport;
  readonly #path: string;

  /** Get one from `Ingle.sandboxes`. */
  constructor(transport: Transport, info: api.SandboxInfo) {
    this.id = info.id;
    this.info = info;
    this.#transport = transport;
    this.#path = `/sandboxes/${segment("id", info.id)}`;
    this.files = new Files(transport, this.#path);
  }

  get name(): string {
    return this.info.name;
  }

  get state(): api.SandboxState {
    return this.info.state;
  }

  /** Runs a command to its end. An exit code other than 0 is not an error. Aborting kills it. */
  run(command: CommandLine, { onStdout, onStderr, ...options }: RunOptions = {}): Promise<Result> {
    return collect(this.stream(command, options), { onStdout, onStderr });
  }

  /** Runs code with the sandbox's `python3`, in a new process. */
  runPython(code: string, options?: RunOptions): Promise<Result> {
    return this.run(["python3", "-u", "-c", code], options);
  }

  /**
   * Yields a command's output and then its exit, and keeps none of it. The command
   * starts when the loop does, waits for a slow loop, and is killed if the loop is left.
   */
  stream(command: CommandLine, options: StreamOptions = {}): AsyncGenerator<Output | End, void> {
    deferErrors(options.stdin);
    // Only a detached command has gaps.
    return exec(this.#transport, this.#path, command, options) as AsyncGenerator<Output | End, void>;
  }

  /** Starts a command that outlasts its caller. */
  spawn(command: CommandLine, options: SpawnOptions = {}): Promise<Command> {
    return this.#detach(program(command), options);
  }

  /** Spawns the template's `agent_cmd` on a prompt. */
  runAgent(prompt: string, options: SpawnOptions = {}): Promise<Command> {
    return this.#detach({ prompt }, options);
  }

  async #detach(what: object, { signal, id, ...fields }: SpawnOptions): Promise<Command> {
    // With an ID, a request whose answer is lost can be sent again.
    const json = { ...fields, ...what, id: id || `cmd-${randomBytes(8).toString("hex")}` };
    return this.#command(await this.#transport.call({ method: "POST", path: `${this.#path}/commands`, json, signal }));
  }

  /** Returns a command that was started before. */
  async command(id: string, { signal }: CallOptions = {}): Promise<Command> {
    return this.#command(await this.#transport.call({ method: "GET", path: `${this.#path}/commands/${segment("id", id)}`, signal }));
  }

  async commands({ signal }: CallOptions = {}): Promise<Command[]> {
    const all = await this.#transport.list<api.CommandInfo>(`${this.#path}/commands`, { limit: MAX_COMMANDS + 1, signal });
    if (all.length > MAX_COMMANDS) throw new DownloadError(`the guest lists over ${MAX_COMMANDS} commands, which is more than a sandbox holds`);
    return all.map((info) => this.#command(info));
  }

  #command(info: api.CommandInfo): Command {
    return new Command(this.#transport, this.#path, info);
  }

  /** Reads `info` again, without waking the sandbox. */
  refresh({ signal }: CallOptions = {}): Promise<this> {
    return this.#load({ method: "GET", path: "", signal });
  }

  /** Waits until its state is settled and it is not being prepared. Throws a SandboxFailedError if either failed. */
  async wait({ signal }: CallOptions = {}): Promise<this> {
    do {
      await this.#load({ method: "GET", path: "", query: { wait: WAIT_SECONDS }, signal });
    } while (this.#busy());
    const { name, state, status_message, preparation } = this.info;
    if (state === "failed") throw new SandboxFailedError(`sandbox ${name} failed: ${status_message ?? ""}`, this);
    if (preparation?.state === "failed") {
      throw new SandboxFailedError(`sandbox ${name}: ${preparation.step ?? "preparation"}: ${preparation.message ?? ""}`, this, preparation.step);
    }
    return this;
  }

  #busy(): boolean {
    return !SETTLED.includes(this.state) || (this.info.preparation?.state === "running" && this.state !== "failed");
  }

  /** Makes a call, at a path under the sandbox's, that answers with the sandbox. */
  async #load(call: Call): Promise<this> {
    this.info = await this.#transport.call<api.SandboxInfo>({ ...call, path: this.#path + call.path });
    return this;
  }

  /** Changes it, and waits for any preparation that this starts. */
  async update({ signal, ...json }: api.SandboxUpdate & CallOptions): Promise<this> {
    await this.#load({ method: "PATCH", path: "", json, signal });
    return this.#busy() || WORKSPACE_FIELDS.some((field) => json[field] !== undefined) ? this.wait({ signal }) : this;
  }

  /** Takes up a preparation that failed, from the step that did, and waits for it. */
  async prepare({ signal }: CallOptions = {}): Promise<this> {
    await this.#load({ method: "POST", path: "/prepare", once: true, signal });
    return this.wait({ signal });
  }

  /** Saves its memory and ends its VMM process. */
  pause({ signal }: CallOptions = {}): Promise<this> {
    return this.#load({ method: "POST", path: "/pause", signal });
  }

  /** Continues it if it is paused, or boots it if it is stopped. */
  resume({ signal }: CallOptions = {}): Promise<this> {
    return this.#load({ method: "POST", path: "/resume", signal });
  }

  /** Ends its processes and boots it from its disk. */
  restart({ signal }: CallOptions = {}): Promise<this> {
    return this.#load({ method: "POST", path: "/restart", once: true, signal });
  }

  /** Returns once the snapshot is durable. */
  snapshot({ signal, ...fields }: { name?: string } & CallOptions = {}): Promise<api.Snapshot> {
    return this.#transport.call({ method: "POST", path: "/snapshots", json: { ...fields, sandbox: this.id }, create: true, signal });
  }

  /** Takes it back to a snapshot, discarding all since. */
  rollback(snapshot: string | api.Snapshot, { signal }: CallOptions = {}): Promise<this> {
    const json = { snapshot: typeof snapshot === "string" ? snapshot : snapshot.id };
    return this.#load({ method: "POST", path: "/rollback", json, once: true, signal });
  }

  /** Returns a new sandbox that continues this one's processes. */
  fork(options: ForkOptions = {}): Promise<Sandbox> {
    return createSandbox(this.#transport, { ...options, from_sandbox: this.id });
  }

  /** Returns once the sandbox and its disk are gone. One that is gone already is no error. */
  async delete({ signal }: CallOptions = {}): Promise<void> {
    try {
      await this.#transport.call({ method: "DELETE", path: this.#path, signal });
    } catch (error) {
      if (!(error instanceof NotFoundError)) throw error;
    }
  }

  /** Binds a secret, by name or ID, to one variable. New commands find a stand-in there. */
  async attachSecret(variable: string, secret: string, { signal }: CallOptions = {}): Promise<this> {
    return this.#load({ method: "PUT", path: `/secrets/${segment("variable", variable)}`, json: { secret }, signal });
  }

  async detachSecret(variable: string, { signal }: CallOptions = {}): Promise<this> {
    return this.#load({ method: "DELETE", path: `/secrets/${segment("variable", variable)}`, signal });
  }

  /** Returns a token that works as an `apiKey` on this sandbox alone. */
  async createToken({ signal, ...json }: TokenOptions = {}): Promise<api.Token> {
    return conceal(await this.#transport.call<api.Token>({ method: "POST", path: `${this.#path}/tokens`, json, signal }), "token");
  }

  async revokeToken(id: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#transport.call({ method: "DELETE", path: `${this.#path}/tokens/${segment("id", id)}`, signal });
  }

  /** Gives a port a preview. One that it has already keeps the settings that are left out. A private one comes with a new token. */
  preview(port: number, options: PreviewOptions = {}): Promise<Preview> {
    return openPreview(this.#transport, this.#path, port, options);
  }

  /** Returns its previews, by port, and makes no token. */
  async previews(options: CallOptions = {}): Promise<Preview[]> {
    const all = await this.#transport.list<api.PreviewInfo>(`${this.#path}/previews`, options);
    return all.map((info) => new Preview(this.#transport, this.#path, info));
  }

  /** Yields its part of the audit trail, newest first. */
  audit(options: Omit<AuditFilter, "sandbox"> & LogOptions = {}): AsyncGenerator<api.AuditEvent, void> {
    return new Audit(this.#transport).list({ ...options, sandbox: this.id });
  }

  /** Yields its network log, newest first. */
  networkLog({ signal, limit, ...filter }: NetworkLogOptions = {}): AsyncGenerator<api.NetworkEvent, void> {
    return this.#transport.items(`${this.#path}/network`, { signal, limit }, filter);
  }
}

export async function createSandbox(transport: Transport, { signal, ...json }: api.SandboxSpec & CallOptions): Promise<Sandbox> {
  const info = await transport.call<api.SandboxInfo>({ method: "POST", path: "/sandboxes", json, create: true, signal });
  return new Sandbox(transport, info).wait({ signal });
}
