import type { Sandbox } from "./sandbox.js";

/** The base of the SDK's errors. */
export class IngleError extends Error {
  constructor(message: string, options?: ErrorOptions) {
    super(message, options);
    Object.defineProperty(this, "name", { value: new.target.name, writable: true, configurable: true });
  }
}

/** The endpoint, the key or the CA file is missing or wrong. */
export class ConfigError extends IngleError {}

/** No whole answer came from the appliance. The request may have taken effect. */
export class ConnectionError extends IngleError {}

/** What a sandbox sent is damaged, unsafe, over its limit or at odds with the destination. Nothing was replaced. */
export class DownloadError extends IngleError {}

/** A sandbox, or its preparation, failed. It is kept until it is deleted. */
export class SandboxFailedError extends IngleError {
  readonly sandbox: Sandbox;
  /** The step of the preparation that failed, such as "setup_script". */
  readonly field: string | undefined;

  constructor(message: string, sandbox: Sandbox, field?: string) {
    super(message);
    this.sandbox = sandbox;
    this.field = field;
  }
}

/** An error as the API writes it. */
export interface ErrorBody {
  code: string;
  message: string;
  field?: string;
  temporary?: boolean;
}

/** A refusal or failure with one of the API's codes. A code that has no subclass comes as this class. */
export class ApiError extends IngleError {
  /** Codes are stable, and messages are not. */
  readonly code: string;
  /** The input at fault, written like `allow[0].host`. */
  readonly field: string | undefined;
  /** Also in the appliance's log. Absent if the SDK found the fault itself. */
  readonly request_id: string | undefined;

  constructor(body: ErrorBody, requestId?: string, options?: ErrorOptions) {
    super(body.field ? `${body.field}: ${body.message}` : body.message, options);
    this.code = body.code;
    this.field = body.field;
    this.request_id = requestId;
  }
}

export class InvalidError extends ApiError {}
export class UnauthorizedError extends ApiError {}
export class ForbiddenError extends ApiError {}
/** The sandbox, snapshot or preview does not exist. Files and commands have errors of their own. */
export class NotFoundError extends ApiError {}
export class FileNotFoundError extends ApiError {}
export class CommandNotFoundError extends ApiError {}
export class NameTakenError extends ApiError {}
export class ConflictError extends ApiError {}
export class TooLargeError extends ApiError {}
export class NoCapacityError extends ApiError {}
export class InternalError extends ApiError {}
export class GuestFailedError extends ApiError {}
export class UnavailableError extends ApiError {}
export class DiskFullError extends ApiError {}

const classes = new Map<string, typeof ApiError>([
  ["invalid", InvalidError],
  ["unauthorized", UnauthorizedError],
  ["forbidden", ForbiddenError],
  ["not_found", NotFoundError],
  ["file_not_found", FileNotFoundError],
  ["command_not_found", CommandNotFoundError],
  ["name_taken", NameTakenError],
  ["conflict", ConflictError],
  ["too_large", TooLargeError],
  ["no_capacity", NoCapacityError],
  ["internal", InternalError],
  ["guest_failed", GuestFailedError],
  ["unavailable", UnavailableError],
  ["disk_full", DiskFullError],
]);

export function apiError(body: ErrorBody, requestId?: string, options?: ErrorOptions): ApiError {
  return new (classes.get(body.code) ?? ApiError)(body, requestId, options);
}

export function invalid(field: string, message: string): ApiError {
  return apiError({ code: "invalid", field, message });
}
