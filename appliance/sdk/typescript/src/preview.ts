import { invalid, NotFoundError } from "./errors.js";
import { conceal, type TokenOptions } from "./token.js";
import { type CallOptions, segment, type Transport } from "./transport.js";
import type { PreviewInfo, PreviewSpec, PreviewToken } from "./types.js";

export interface PreviewOptions extends PreviewSpec, TokenOptions {}

/** A URL for one port of a sandbox. */
export class Preview {
  readonly port: number;
  /** The preview's origin, with no token. */
  readonly url: string;
  readonly info: PreviewInfo;
  /** What `Sandbox.preview` made for a private one. `token.url` is the link to hand out. */
  token: PreviewToken | undefined;
  readonly #transport: Transport;
  readonly #path: string;

  /** Get one from a sandbox's `preview` or `previews`. */
  constructor(transport: Transport, sandbox: string, info: PreviewInfo) {
    this.port = info.port;
    this.url = info.url;
    this.info = info;
    this.#transport = transport;
    this.#path = `${sandbox}/previews/${info.port}`;
  }

  async createToken({ signal, ...json }: TokenOptions = {}): Promise<PreviewToken> {
    return conceal(await this.#transport.call<PreviewToken>({ method: "POST", path: `${this.#path}/tokens`, json, signal }), "token", "url");
  }

  /** Describes the live tokens. */
  tokens(options: CallOptions = {}): Promise<Omit<PreviewToken, "token" | "url">[]> {
    return this.#transport.list(`${this.#path}/tokens`, options);
  }

  /** Ends one token. */
  async revokeToken(id: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#transport.call({ method: "DELETE", path: `${this.#path}/tokens/${segment("id", id)}`, signal });
  }

  /** Ends all of its tokens, whoever made them. */
  async revokeAllTokens({ signal }: CallOptions = {}): Promise<void> {
    await this.#transport.call({ method: "DELETE", path: `${this.#path}/tokens`, signal });
  }

  /** Ends the preview and its tokens. */
  async delete({ signal }: CallOptions = {}): Promise<void> {
    await this.#transport.call({ method: "DELETE", path: this.#path, signal });
  }
}

/** A preview that exists may have been declared in Terraform, so it changes only as asked. `sandbox` is the sandbox's path. */
export async function openPreview(transport: Transport, sandbox: string, port: number, options: PreviewOptions): Promise<Preview> {
  const { signal, expires_in_seconds, ...settings } = options;
  const path = `${sandbox}/previews/${segment("port", port)}`;
  let info = await transport.call<PreviewInfo>({ method: "GET", path, signal }).catch((error: unknown) => {
    if (error instanceof NotFoundError) return undefined;
    throw error;
  });
  const held: Record<string, unknown> = info ? { access: info.access ?? "private", rewrite_host: info.rewrite_host ?? false } : {};
  const changes = Object.entries<unknown>(settings).filter(([name, value]) => value !== undefined && value !== held[name]);
  const json = { ...held, ...Object.fromEntries(changes) };
  if (json.access === "public" && expires_in_seconds !== undefined) {
    throw invalid("expires_in_seconds", 'a public preview has no token and never expires; remove this, or give access: "private"');
  }
  if (!info || changes.length > 0) info = await transport.call<PreviewInfo>({ method: "PUT", path, json, signal });
  const preview = new Preview(transport, sandbox, info);
  if (info.access !== "public") preview.token = await preview.createToken({ expires_in_seconds, signal });
  return preview;
}
