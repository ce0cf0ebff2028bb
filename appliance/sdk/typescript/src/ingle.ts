import { Audit } from "./audit.js";
import { type IngleOptions, resolveConfig } from "./config.js";
import { invalid } from "./errors.js";
import { createSandbox, Sandbox } from "./sandbox.js";
import { type CallOptions, segment, Transport } from "./transport.js";
import type { Caller, SandboxInfo, SandboxSpec, SandboxState, Snapshot } from "./types.js";

/** Every part that is set must match. */
export interface SandboxFilter {
  state?: SandboxState;
  template?: string;
  name_prefix?: string;
  /** A host's name or ID. */
  host?: string;
  metadata?: Record<string, string>;
}

/** A client of one appliance. It connects when it is first used, and needs no closing. */
export class Ingle {
  readonly sandboxes: Sandboxes;
  readonly snapshots: Snapshots;
  readonly audit: Audit;
  readonly #transport: Transport;

  constructor(options: IngleOptions = {}) {
    const transport = new Transport(resolveConfig(options));
    this.#transport = transport;
    this.sandboxes = new Sandboxes(transport);
    this.snapshots = new Snapshots(transport);
    this.audit = new Audit(transport);
  }

  /** Says whose the key is, with its role and the team that calls are made in. */
  caller({ signal }: CallOptions = {}): Promise<Caller> {
    return this.#transport.call({ method: "GET", path: "/caller", signal });
  }
}

export class Sandboxes {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Returns once the sandbox is ready, or throws a SandboxFailedError. Aborting ends the wait, and not the create. */
  create(spec: SandboxSpec & CallOptions = {}): Promise<Sandbox> {
    return createSandbox(this.#transport, spec);
  }

  /** Returns a sandbox by name or ID, without waking it. */
  async connect(sandbox: string, { signal }: CallOptions = {}): Promise<Sandbox> {
    const info = await this.#transport.call<SandboxInfo>({ method: "GET", path: `/sandboxes/${segment("sandbox", sandbox)}`, signal });
    return new Sandbox(this.#transport, info);
  }

  /** Returns the sandboxes that match, by name. */
  async list({ signal, metadata = {}, ...filter }: SandboxFilter & CallOptions = {}): Promise<Sandbox[]> {
    const query: Record<string, string | undefined> = filter;
    for (const [key, value] of Object.entries<unknown>(metadata)) {
      // Leaving it out would match more than was asked for.
      if (typeof value !== "string") throw invalid(`metadata[${JSON.stringify(key)}]`, "is not a string");
      query[`metadata.${key}`] = value;
    }
    const all = await this.#transport.list<SandboxInfo>("/sandboxes", { signal }, query);
    return all.map((info) => new Sandbox(this.#transport, info));
  }

  /** Deletes a sandbox by name or ID. One that does not exist is a NotFoundError. */
  async delete(sandbox: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#transport.call({ method: "DELETE", path: `/sandboxes/${segment("sandbox", sandbox)}`, once: true, signal });
  }
}

export class Snapshots {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Returns all snapshots, or one sandbox's, by name. A deleted sandbox is given by its ID. */
  list({ signal, ...filter }: { sandbox?: string } & CallOptions = {}): Promise<Snapshot[]> {
    return this.#transport.list("/snapshots", { signal }, filter);
  }

  async get(snapshot: string, { signal }: CallOptions = {}): Promise<Snapshot> {
    return this.#transport.call({ method: "GET", path: `/snapshots/${segment("snapshot", snapshot)}`, signal });
  }

  /** Its forks carry on. */
  async delete(snapshot: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#transport.call({ method: "DELETE", path: `/snapshots/${segment("snapshot", snapshot)}`, once: true, signal });
  }
}
