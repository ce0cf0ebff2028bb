export { Ingle } from "./ingle.js";
export { Command } from "./command.js";
export { Preview } from "./preview.js";
export { Sandbox } from "./sandbox.js";
export {
  APIError,
  CommandNotFoundError,
  ConfigError,
  ConflictError,
  DiskFullError,
  DownloadError,
  ForbiddenError,
  GuestFailedError,
  GuestFileNotFoundError,
  HostFailedError,
  IngleError,
  InternalError,
  InvalidError,
  NameTakenError,
  NoCapacityError,
  NotFoundError,
  QuotaExceededError,
  RouteNotFoundError,
  SandboxFailedError,
  TooLargeError,
  TransportError,
  UnauthorizedError,
  UnavailableError,
} from "./errors.js";

export type { Audit, AuditFilter, AuditStreamOptions } from "./audit.js";
export type { Content } from "./bytes.js";
export type { OutputOptions, SpawnOptions, StdinOptions } from "./command.js";
export type { IngleOptions } from "./config.js";
export type { CommandLine, CommandOptions, RunOptions, StreamOptions } from "./exec.js";
export type { Files, ListOptions, ModeOptions, ReadOptions } from "./files.js";
export type { Sandboxes, SandboxFilter, Snapshots } from "./ingle.js";
export type { CommandEvent, End, Gap, Output, OutputHandlers, Result } from "./output.js";
export type { PreviewOptions } from "./preview.js";
export type { ForkOptions, NetworkLogOptions } from "./sandbox.js";
export type { TokenOptions } from "./token.js";
export type { CallOptions, LogOptions } from "./transport.js";
export type * from "./types.js";
