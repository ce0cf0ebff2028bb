import { randomBytes } from "node:crypto";
import { constants, type PathLike, type Stats } from "node:fs";
import { type FileHandle, lstat, open, rename, rm } from "node:fs/promises";

import { DownloadError } from "./errors.js";

export type Kind = "file" | "directory" | "symlink" | "special file";

export function kindOf(mode: number): Kind {
  const type = mode & constants.S_IFMT;
  if (type === constants.S_IFREG) return "file";
  if (type === constants.S_IFDIR) return "directory";
  return type === constants.S_IFLNK ? "symlink" : "special file";
}

/** Refuses a path that holds another kind of thing. An earlier download may have planted a symlink there, so none is followed. */
export async function checkDestination(path: string, wanted: Kind): Promise<Stats | undefined> {
  const existing = await ifExists(lstat(path));
  if (existing && kindOf(existing.mode) !== wanted) {
    throw new DownloadError(`${JSON.stringify(path)} is a ${kindOf(existing.mode)}; remove it or choose another destination`);
  }
  return existing;
}

export function tempName(): string {
  return `.ingle-${randomBytes(12).toString("hex")}`;
}

/** Turns "no such file" into undefined. */
export async function ifExists<T>(found: Promise<T>): Promise<T | undefined> {
  try {
    return await found;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

/**
 * Gives a path the content that `write` produces, whole or not at all, by way of `temp` beside it. A
 * symlink at the path is replaced, not followed. Only a mode's permission bits count; with none, the umask decides.
 */
export async function replaceFile(path: PathLike, temp: PathLike, mode: number | undefined, write: (file: FileHandle) => Promise<void>): Promise<void> {
  const file = await open(temp, "wx", mode === undefined ? 0o666 : 0o600);
  await moveIntoPlace(temp, path, async () => {
    try {
      await write(file);
      if (mode !== undefined) await file.chmod(mode & 0o777);
    } finally {
      await file.close();
    }
  });
}

/** Renames `temp` once `make` has made it, and leaves none behind. */
export async function moveIntoPlace(temp: PathLike, path: PathLike, make: () => Promise<void>): Promise<void> {
  try {
    await make();
    await rename(temp, path);
  } catch (error) {
    await rm(temp, { force: true });
    throw error;
  }
}
