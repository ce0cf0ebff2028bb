import { chmod, type FileHandle, lstat, mkdir, symlink, writeFile } from "node:fs/promises";
import { posix } from "node:path";

import { DownloadError } from "./errors.js";
import { ifExists, type Kind, kindOf, moveIntoPlace, replaceFile, tempName } from "./local.js";
import { content, type Member, members, verify } from "./zip.js";

/** Linux's, which bound a name, one part of it, and a symlink's target. */
const MAX_PATH_BYTES = 4095;
const MAX_PART_BYTES = 255;
const MAX_ENTRIES = 1_000_000;

/** What Windows takes for a separator, a stream, a device or another name. */
const SPECIAL_ON_WINDOWS = /[\\:]|[. ]$|^(con|conin\$|conout\$|prn|aux|nul|(com|lpt)(\d|\xc2[\xb2\xb3\xb9])) *(\.|$)/i;

/** One thing to make in the destination. */
interface Entry {
  /** Relative and clean, in the form of a member's name. */
  name: string;
  kind: Kind;
  mode: number;
  /** Absent for a directory, which the archive may only imply. */
  member?: Member;
  /** True for a directory that is there already. It keeps its mode. */
  exists?: boolean;
}

/**
 * Merges an untrusted archive into a directory. It keeps permission bits, but not setuid,
 * setgid or sticky ones, and makes symlinks wherever they point, but writes through none.
 *
 * The whole archive is checked first, so one that is damaged, hostile or at odds with the
 * destination changes nothing. A local failure after that leaves each file as it was, or complete.
 */
export async function unzip(archive: FileHandle, root: string, maxBytes: number, signal: AbortSignal | undefined): Promise<void> {
  const local = (name: string): Buffer => Buffer.concat([Buffer.from(`${root}/`), Buffer.from(name, "latin1")]);
  const entries = await listEntries(archive, maxBytes);
  for (const entry of entries) {
    signal?.throwIfAborted();
    const existing = await ifExists(lstat(local(entry.name)));
    if (existing && existing.isDirectory() !== (entry.kind === "directory")) {
      throw new DownloadError(`${quote(entry.name)}: cannot replace a ${kindOf(existing.mode)} with a ${entry.kind}`);
    }
    entry.exists = existing?.isDirectory();
    if (entry.member && entry.kind === "symlink") await linkTarget(archive, entry.member, signal);
    else if (entry.member) await verify(archive, entry.member, signal);
  }

  // Directories come first. Where a file system takes two names for one, as by
  // their case, a symlink then cannot get the place of a directory that is written to.
  await mkdir(root, { recursive: true });
  const made = entries.filter((entry) => entry.kind === "directory" && !entry.exists);
  for (const { name } of made) await mkdir(local(name), 0o700);
  for (const { name, kind, mode, member } of entries) {
    signal?.throwIfAborted();
    if (!member) continue;
    const temp = local(`${posix.dirname(name)}/${tempName()}`);
    if (kind === "file") await replaceFile(local(name), temp, mode, (file) => writeFile(file, content(archive, member, signal)));
    else await moveIntoPlace(temp, local(name), async () => symlink(await linkTarget(archive, member, signal), temp));
  }
  // Modes come last, children first, since a directory's may forbid writing to it.
  for (const { name, mode } of made.reverse()) await chmod(local(name), mode & 0o777);
}

/** Returns what an archive holds and implies, parents first. It refuses one that does not describe one plain tree. */
async function listEntries(archive: FileHandle, maxBytes: number): Promise<Entry[]> {
  const byName = new Map<string, Entry>();
  const add = (entry: Entry): void => {
    if (byName.set(entry.name, entry).size > MAX_ENTRIES) throw new DownloadError(`the archive has over ${MAX_ENTRIES} entries; download a smaller directory`);
  };
  let [size, packedSize] = [0, 0];
  for await (const member of members(archive)) {
    const [name, kind] = [member.name.replace(/\/$/, ""), kindOf(member.mode)];
    if (name === "." && kind === "directory") continue;
    if (!isPlainPath(name)) throw new DownloadError(`the archive has the unsafe name ${quote(member.name)}`);
    if (byName.has(name)) throw new DownloadError(`the archive has ${quote(name)} twice`);
    if (kind === "special file") throw new DownloadError(`the archive has the special file ${quote(name)}`);
    add({ name, kind, mode: member.mode, member: kind === "directory" ? undefined : member });
    size += member.size;
    packedSize += member.packedSize;
  }
  if (size > maxBytes) throw new DownloadError(`the directory holds ${size} bytes, which is over ${maxBytes}; raise max_bytes`);
  if (packedSize > (await archive.stat()).size) throw new DownloadError("the archive is damaged: its files take more room than it has");

  // The loop also visits the directories that it adds.
  for (const name of byName.keys()) {
    const dir = posix.dirname(name);
    if (dir === ".") continue;
    const parent = byName.get(dir);
    if (!parent) add({ name: dir, kind: "directory", mode: 0o755 });
    else if (parent.kind !== "directory") throw new DownloadError(`the archive has ${quote(name)} inside a ${parent.kind}`);
  }
  // A path sorts after every prefix of it.
  return [...byName.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** Reports whether a name means the same on this system, and is below the directory that it is relative to. */
function isPlainPath(name: string): boolean {
  const isPlain = (part: string): boolean =>
    !["", ".", ".."].includes(part) && part.length <= MAX_PART_BYTES && !(process.platform === "win32" && SPECIAL_ON_WINDOWS.test(part));
  return name.length <= MAX_PATH_BYTES && !name.includes("\0") && name.split("/").every(isPlain);
}

async function linkTarget(archive: FileHandle, member: Member, signal: AbortSignal | undefined): Promise<Buffer> {
  const chunks: Buffer[] = [];
  if (member.size <= MAX_PATH_BYTES) for await (const chunk of content(archive, member, signal)) chunks.push(chunk);
  const target = Buffer.concat(chunks);
  if (target.length === 0 || target.includes(0)) throw new DownloadError(`the symlink ${quote(member.name)} has an impossible target`);
  return target;
}

/** Makes a guest's name short, and safe for a terminal. */
function quote(name: string): string {
  return JSON.stringify(Buffer.from(name.slice(0, 200), "latin1").toString()).replace(/\p{C}/gu, "\uFFFD");
}
