import { inspect } from "node:util";

import type { CallOptions } from "./transport.js";

export interface TokenOptions extends CallOptions {
  /** An hour by default, and 7 days at most. */
  expires_in_seconds?: number;
}

/** Hides fields from util.inspect, JSON.stringify and spreading. They can still be read by name. */
export function conceal<T extends object>(object: T, ...fields: (keyof T)[]): T {
  for (const field of fields) Object.defineProperty(object, field, { enumerable: false });
  const redacted = Object.fromEntries(fields.map((field) => [field, "[redacted]"]));
  return Object.defineProperty(object, inspect.custom, { value: () => ({ ...object, ...redacted }) });
}
