import type { Sandbox } from "./sandbox.js";

/** The base of the SDK's errors. */
export class IngleError extends Error {
  constructor(message: string, options?: ErrorOptions) {
    super(message, options);
    Object.defineProperty(this, "name", { value: new.target.name, writable: true, configurable: true });
  }
}

/** The endpoint, the key, the team or the CA file is missing or wrong. */
export class ConfigError extends IngleError {}

/** No whole answer came from the appliance. The request may have taken effect. */
export class TransportError extends IngleError {}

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
export class APIError extends IngleError {
  /** Codes are stable, and messages are not. */
  readonly code: string;
  /** The input at fault, written like `allow[0].host`. */
  readonly field: string | undefined;
  /** Also in the appliance's log. Absent if the SDK found the fault itself. */
  readonly request_id: string | undefined;
  /** Whether a lack of room is due to work that will end by itself. */
  readonly temporary: boolean;

  constructor(body: ErrorBody, requestId?: string, options?: ErrorOptions) {
    super(body.field ? `${body.field}: ${body.message}` : body.message, options);
    this.code = body.code;
    this.field = body.field;
    this.request_id = requestId;
    this.temporary = body.temporary === true;
  }
}

export class InvalidError extends APIError {}
export class UnauthorizedError extends APIError {}
export class ForbiddenError extends APIError {}
/** The sandbox, snapshot or preview does not exist, or is out of the key's reach. Files and commands have errors of their own. */
export class NotFoundError extends APIError {}
export class GuestFileNotFoundError extends APIError {}
export class CommandNotFoundError extends APIError {}
/** The appliance has no such route, so it may be older than the SDK. */
export class RouteNotFoundError extends APIError {}
export class NameTakenError extends APIError {}
export class ConflictError extends APIError {}
export class TooLargeError extends APIError {}
export class NoCapacityError extends APIError {}
export class QuotaExceededError extends APIError {}
export class InternalError extends APIError {}
export class GuestFailedError extends APIError {}
/** The sandbox's host got the call and gave no answer. It may have been carried out. */
export class HostFailedError extends APIError {}
export class UnavailableError extends APIError {}
export class DiskFullError extends APIError {}

const classes = new Map<string, typeof APIError>([
  ["invalid", InvalidError],
  ["unauthorized", UnauthorizedError],
  ["forbidden", ForbiddenError],
  ["not_found", NotFoundError],
  ["file_not_found", GuestFileNotFoundError],
  ["command_not_found", CommandNotFoundError],
  ["route_not_found", RouteNotFoundError],
  ["name_taken", NameTakenError],
  ["conflict", ConflictError],
  ["too_large", TooLargeError],
  ["no_capacity", NoCapacityError],
  ["quota_exceeded", QuotaExceededError],
  ["internal", InternalError],
  ["guest_failed", GuestFailedError],
  ["host_failed", HostFailedError],
  ["unavailable", UnavailableError],
  ["disk_full", DiskFullError],
]);

export function apiError(body: ErrorBody, requestId?: string, options?: ErrorOptions): APIError {
  return new (classes.get(body.code) ?? APIError)(body, requestId, options);
}

export function invalid(field: string, message: string): APIError {
  return apiError({ code: "invalid", field, message });
}
