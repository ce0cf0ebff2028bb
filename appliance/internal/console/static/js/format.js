// Writes numbers and times for people.

/**
 * @param {number} value
 * @param {number} [digits] the most after the point
 */
export const number = (value, digits = 0) => value.toLocaleString("en", { maximumFractionDigits: digits });

/** A cost is in the operator's currency, which the API does not name. */
export const cost = (/** @type {number} */ value) => value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: value < 1 ? 4 : 2 });

/**
 * @param {number} n
 * @param {string} one
 * @param {string} [many]
 */
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

export function bytes(value = 0) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  let unit = 0;
  for (; value >= 1024 && unit < units.length - 1; unit++) value /= 1024;
  return `${number(value, value < 100 ? 1 : 0)} ${units[unit]}`;
}

export const mib = (value = 0) => bytes(value * 2 ** 20);

/** @param {Size} shape */
export const size = (shape) => `${shape.vcpu} vCPU · ${mib(shape.memory_mib)}`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds > 0 && seconds < 1) return `${Math.ceil(seconds * 1000)} ms`;
  if (seconds < 60) return `${number(seconds, seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours === 0) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** @param {string} instant */
export function ago(instant) {
  const minutes = Math.floor((Date.now() - Date.parse(instant)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / (24 * 60))} days ago`;
}

const timeOfDay = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

/**
 * Gives the local time, with the day unless that is today.
 * @param {string} instant
 */
export function clock(instant) {
  const date = new Date(instant);
  const today = date.toDateString() === new Date().toDateString();
  return today ? timeOfDay.format(date) : `${day.format(date)} ${timeOfDay.format(date)}`;
}

/**
 * Turns one of the API's words, such as rolling_back, into a label.
 * @param {string} word
 */
export const label = (word) => word.charAt(0).toUpperCase() + word.slice(1).replaceAll("_", " ");

/** @param {NetworkEvent} event */
export function destination(event) {
  const port = event.port && event.port !== 443 ? `:${event.port}` : "";
  return `${event.method ? `${event.method} ` : ""}${event.host}${port}${event.path ?? ""}`;
}
