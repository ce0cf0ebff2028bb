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
  async revoke({ signal }: CallOptions = {}): Promise<void> {
    await this.#transport.call({ method: "DELETE", path: `${this.#path}/tokens`, signal });
  }

  /** Ends the preview and its tokens. */
  async delete({ signal }: CallOptions = {}): Promise<void> {
    await this.#transport.call({ method: "DELETE", path: this.#path, signal });
  }
}
