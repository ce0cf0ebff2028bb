import { mkdir, open, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { Readable } from "node:stream";

import { type Content, deferErrors, pieces } from "./bytes.js";
import { DownloadError, invalid } from "./errors.js";
import { checkDestination, replaceFile, tempName } from "./local.js";
import type { CallOptions, Transport } from "./transport.js";
import type { FileInfo } from "./types.js";
import { unzip } from "./unzip.js";

const MAX_READ_BYTES = 256 * 2 ** 20;
const MAX_DOWNLOAD_BYTES = 64 * 2 ** 30;
const MAX_ENTRIES = 100_000;

export interface ReadOptions extends CallOptions {
  /** More than this is a DownloadError. The default is 256 MiB into memory, and 64 GiB otherwise. */
  max_bytes?: number;
}

export interface ListOptions extends CallOptions {
  /** More than this is a DownloadError, since a guest can make a list endless. The default is 100,000. */
  max_entries?: number;
}

export interface ModeOptions extends CallOptions {
  /** Permission bits, as "0755" or 0o755. */
  mode?: string | number;
}

/** A sandbox's files. A relative path in it starts at its working directory. */
export class Files {
  readonly #transport: Transport;
  readonly #sandbox: string;

  constructor(transport: Transport, sandbox: string) {
    this.#transport = transport;
    this.#sandbox = sandbox;
  }

  async read(path: string, { max_bytes = MAX_READ_BYTES, signal }: ReadOptions = {}): Promise<Buffer> {
    const chunks: Buffer[] = [];
    for await (const chunk of this.readStream(path, { max_bytes, signal })) chunks.push(chunk);
    return Buffer.concat(chunks);
  }

  /** Bytes that are not UTF-8 become U+FFFD. */
  async readText(path: string, options?: ReadOptions): Promise<string> {
    return (await this.read(path, options)).toString();
  }

  /** Yields a file in constant memory. A transfer that is cut short throws. */
  readStream(path: string, options: ReadOptions = {}): AsyncGenerator<Buffer, void> {
    return this.#receive("/files", path, options);
  }

  async *#receive(route: string, path: string, { max_bytes = MAX_DOWNLOAD_BYTES, signal }: ReadOptions): AsyncGenerator<Buffer, void> {
    const answer = await this.#transport.open({ method: "GET", path: this.#sandbox + route, query: { path }, signal });
    let size = 0;
    for await (const chunk of answer.chunks()) {
      size += chunk.length;
      if (size > max_bytes) throw new DownloadError(`${JSON.stringify(path)} is over ${max_bytes} bytes; raise max_bytes`);
      yield chunk;
    }
  }

  /**
   * Replaces a file, whole or not at all, and makes its parents. Without `mode`, an
   * existing file keeps its own and a new one gets 0644. A Node stream is closed afterwards.
   */
  async write(path: string, content: Content, { mode, signal }: ModeOptions = {}): Promise<FileInfo> {
    deferErrors(content);
    try {
      const query = { path, mode: octal(mode) };
      return await this.#transport.call<FileInfo>({ method: "PUT", path: `${this.#sandbox}/files`, query, stream: pieces(content), signal });
    } finally {
      if (content instanceof Readable) content.destroy();
    }
  }

  /** Is `write` from a local file, whose permission bits are the default `mode`. */
  async upload(localPath: string, path: string, { mode, signal }: ModeOptions = {}): Promise<FileInfo> {
    const file = await open(localPath);
    try {
      const stats = await file.stat();
      if (stats.isDirectory()) throw invalid("localPath", `${localPath} is a directory; upload its files, or an archive of it`);
      return await this.write(path, file.createReadStream({ highWaterMark: 256 << 10 }), { mode: mode ?? stats.mode & 0o777, signal });
    } finally {
      await file.close();
    }
  }

  /** Copies a file here, and makes its parents. What was at `localPath` is replaced only once all has come, and lends its mode. */
  async download(path: string, localPath: string, options: ReadOptions = {}): Promise<void> {
    const existing = await checkDestination(localPath, "file");
    await mkdir(dirname(localPath), { recursive: true });
    await replaceFile(localPath, join(dirname(localPath), tempName()), existing?.mode, async (file) => {
      await writeFile(file, this.readStream(path, options));
      await file.sync();
    });
  }

  /**
   * Merges a directory's contents into a local one, which is made if need be. All is checked before
   * anything changes. Symlinks are made wherever they point, and nothing is written through one.
   */
  async downloadDirectory(path: string, localPath: string, { max_bytes = MAX_DOWNLOAD_BYTES, signal }: ReadOptions = {}): Promise<void> {
    const root = resolve(localPath);
    const existing = await checkDestination(root, "directory");
    // The archive waits on the destination's disk, since the temporary directory may be memory.
    const near = existing ? root : dirname(root);
    await mkdir(near, { recursive: true });
    const spool = join(near, tempName());
    const archive = await open(spool, "wx+", 0o600);
    try {
      await rm(spool);
      await writeFile(archive, this.#receive("/directories/zip", path, { max_bytes, signal }));
      await unzip(archive, root, max_bytes, signal);
    } finally {
      await archive.close();
    }
  }

  /** Returns a directory's entries, by name. */
  async list(path = ".", { max_entries = MAX_ENTRIES, signal }: ListOptions = {}): Promise<FileInfo[]> {
    const entries = await this.#transport.list<FileInfo>(`${this.#sandbox}/directories`, { limit: max_entries + 1, signal }, { path });
    if (entries.length > max_entries) throw new DownloadError(`${JSON.stringify(path)} has over ${max_entries} entries; raise max_entries`);
    return entries;
  }

  /** Follows symlinks. */
  stat(path: string, { signal }: CallOptions = {}): Promise<FileInfo> {
    return this.#transport.call({ method: "GET", path: `${this.#sandbox}/files/stat`, query: { path }, signal });
  }

  /** Makes a directory and its parents, unless they exist. */
  async mkdir(path: string, { mode, signal }: ModeOptions = {}): Promise<void> {
    await this.#transport.call({ method: "PUT", path: `${this.#sandbox}/directories`, query: { path, mode: octal(mode) }, signal });
  }

  /** Removes a file, a symlink or a directory. One that is not empty needs `recursive`. */
  async remove(path: string, { recursive, signal }: { recursive?: boolean } & CallOptions = {}): Promise<void> {
    await this.#transport.call({ method: "DELETE", path: `${this.#sandbox}/files`, query: { path, recursive }, once: true, signal });
  }
}

function octal(mode: string | number | undefined): string | undefined {
  return typeof mode === "number" ? mode.toString(8).padStart(4, "0") : mode;
}
