// Keeps the session, and the team that an operator has chosen, for as long as the browser's tab.

const TOKEN = "ingle.session";
const TEAM = "ingle.team";

/** @type {(reason: string) => void} Told of each change, with the reason if the session has ended. */
let changed = () => {};

/** @param {(reason: string) => void} listener */
export function onChange(listener) {
  changed = listener;
}

export const token = () => sessionStorage.getItem(TOKEN);
export const team = () => sessionStorage.getItem(TEAM);

/** @param {string} value */
export function begin(value) {
  sessionStorage.setItem(TOKEN, value);
  changed("");
}

/** @param {string} reason */
export function end(reason) {
  sessionStorage.removeItem(TOKEN);
  sessionStorage.removeItem(TEAM);
  changed(reason);
}

/** @param {string | null} id null for the caller's own team */
export function switchTeam(id) {
  if (id) sessionStorage.setItem(TEAM, id);
  else sessionStorage.removeItem(TEAM);
  changed("");
}

/**
 * Says why a caller cannot pause, resume, snapshot or enter a sandbox, or nothing if it can.
 * @param {Caller} caller
 */
export const whyNotChange = (caller) => (caller.role === "read_only" ? "Your key is read-only." : "");
