// Reads zip and zip64 archives, and trusts no length or offset in them.
import { constants } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { pipeline, Readable } from "node:stream";
import { createInflateRaw } from "node:zlib";

import { DownloadError } from "./errors.js";

const MAX_INDEX_BYTES = 128 << 20;
const CHUNK_BYTES = 64 << 10;

const LOCAL_HEADER = { signature: 0x04034b50, bytes: 30 };
const INDEX_HEADER = { signature: 0x02014b50, bytes: 46 };
const END = { signature: 0x06054b50, bytes: 22 };
const END64 = { signature: 0x06064b50, bytes: 56 };
const END64_LOCATOR = { signature: 0x07064b50, bytes: 20 };
/** Stands for a number that is in the zip64 extra field. */
const IN_ZIP64 = 0xffffffff;
const STORED = 0;
const DEFLATED = 8;
const MADE_ON_UNIX = 3;

export interface Member {
  /** Its bytes, one to a character, since a name need not be UTF-8. */
  name: string;
  /** The type and the permission bits. */
  mode: number;
  size: number;
  packedSize: number;
  headerOffset: number;
  method: number;
  crc: number;
}

function damaged(what: string): DownloadError {
  return new DownloadError(`the archive is damaged: ${what}`);
}

async function readAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  if (position < 0 || !Number.isSafeInteger(position + length)) throw damaged("an offset is out of range");
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position);
  if (bytesRead < length) throw damaged("it ends early");
  return buffer;
}

async function readRecord(file: FileHandle, position: number, kind: typeof END): Promise<Buffer> {
  const record = await readAt(file, position, kind.bytes);
  if (record.readUInt32LE() !== kind.signature) throw damaged("a record is missing");
  return record;
}

function uint64(bytes: Buffer, at: number): number {
  return Number(bytes.readBigUInt64LE(at));
}

/** Returns the central directory. A guest writes no comment after it. */
async function readIndex(file: FileHandle): Promise<Buffer> {
  const endAt = (await file.stat()).size - END.bytes;
  const end = await readRecord(file, endAt, END);
  let [length, start] = [end.readUInt32LE(12), end.readUInt32LE(16)];
  if (length === IN_ZIP64 || start === IN_ZIP64) {
    const locator = await readRecord(file, endAt - END64_LOCATOR.bytes, END64_LOCATOR);
    const end64 = await readRecord(file, uint64(locator, 8), END64);
    [length, start] = [uint64(end64, 40), uint64(end64, 48)];
  }
  if (length > MAX_INDEX_BYTES) throw new DownloadError(`the archive's list of names is over ${MAX_INDEX_BYTES} bytes; download a smaller directory`);
  return readAt(file, start, length);
}

export async function* members(file: FileHandle): AsyncGenerator<Member, void> {
  for (let rest = await readIndex(file); rest.length > 0; ) {
    if (rest.length < INDEX_HEADER.bytes || rest.readUInt32LE() !== INDEX_HEADER.signature) throw damaged("a record is missing");
    const nameEnd = INDEX_HEADER.bytes + rest.readUInt16LE(28);
    const extraEnd = nameEnd + rest.readUInt16LE(30);
    const recordEnd = extraEnd + rest.readUInt16LE(32);
    if (recordEnd > rest.length) throw damaged("it ends early");

    const name = rest.toString("latin1", INDEX_HEADER.bytes, nameEnd);
    const isDirectory = name.endsWith("/");
    let mode = rest[5] === MADE_ON_UNIX ? rest.readUInt16LE(40) : isDirectory ? 0o755 : 0o644;
    if ((mode & constants.S_IFMT) === 0) mode |= isDirectory ? constants.S_IFDIR : constants.S_IFREG;
    const member = {
      name,
      mode,
      size: rest.readUInt32LE(24),
      packedSize: rest.readUInt32LE(20),
      headerOffset: rest.readUInt32LE(42),
      method: rest.readUInt16LE(10),
      crc: rest.readUInt32LE(16),
    };
    widen(member, rest.subarray(nameEnd, extraEnd));
    yield member;
    rest = rest.subarray(recordEnd);
  }
}

/** Fills in the numbers that did not fit in 32 bits. */
function widen(member: Member, extra: Buffer): void {
  while (extra.length >= 4 && extra.readUInt16LE() !== 1) extra = extra.subarray(4 + extra.readUInt16LE(2));
  let at = 4;
  for (const field of ["size", "packedSize", "headerOffset"] as const) {
    if (member[field] !== IN_ZIP64) continue;
    if (at + 8 > extra.length) throw damaged("a size is missing");
    member[field] = uint64(extra, at);
    at += 8;
  }
}

async function* packedBytes(file: FileHandle, member: Member): AsyncGenerator<Buffer, void> {
  const header = await readRecord(file, member.headerOffset, LOCAL_HEADER);
  const start = member.headerOffset + LOCAL_HEADER.bytes + header.readUInt16LE(26) + header.readUInt16LE(28);
  for (let done = 0; done < member.packedSize; done += CHUNK_BYTES) {
    yield await readAt(file, start + done, Math.min(CHUNK_BYTES, member.packedSize - done));
  }
}

async function* inflate(packed: AsyncIterable<Buffer>): AsyncGenerator<Buffer, void> {
  try {
    // A failure comes out of the stream that is read.
    yield* pipeline(Readable.from(packed, { objectMode: false }), createInflateRaw({ chunkSize: CHUNK_BYTES }), () => undefined);
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code?.startsWith("Z_") ? damaged((error as Error).message) : error;
  }
}

/** Yields a member's content, and never more than its size. It throws at the end if the checksum is wrong. */
export async function* content(file: FileHandle, member: Member, signal: AbortSignal | undefined): AsyncGenerator<Buffer, void> {
  if (member.method !== STORED && member.method !== DEFLATED) throw damaged(`it uses the compression method ${member.method}`);
  const packed = packedBytes(file, member);
  let [size, crc] = [0, 0];
  for await (const chunk of member.method === DEFLATED ? inflate(packed) : packed) {
    signal?.throwIfAborted();
    size += chunk.length;
    if (size > member.size) throw damaged("a file is larger than it says");
    crc = crc32(chunk, crc);
    yield chunk;
  }
  if (size !== member.size || crc !== member.crc) throw damaged("a file does not match its checksum");
}

export async function verify(file: FileHandle, member: Member, signal: AbortSignal | undefined): Promise<void> {
  const chunks = content(file, member, signal);
  while (!(await chunks.next()).done);
}

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

/** zlib has this only from Node 20.15. */
function crc32(data: Buffer, before: number): number {
  let crc = ~before;
  for (let i = 0; i < data.length; i++) crc = (CRC_TABLE[(crc ^ (data[i] ?? 0)) & 0xff] ?? 0) ^ (crc >>> 8);
  return ~crc >>> 0;
}
