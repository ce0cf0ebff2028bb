// Draws the entries of an audit trail, with each command's start, output and end together.
import { h } from "../dom.js";
import { bytes, clock, destination, duration, label } from "../format.js";
import { commandLine, plain } from "../text.js";
import { icon } from "../ui/icons.js";
import { badge, muted, time } from "../ui/parts.js";

const TAIL_LINES = 8;
const TAIL_CHARACTERS = 1500;

/** @type {Record<string, import("../ui/icons.js").IconName>} */
const ICONS = { command: "command", output: "command", file: "file", network: "network", lifecycle: "lifecycle", call: "call" };

/** @type {Record<string, string>} */
const DEEDS = {
  write: "Wrote", remove: "Removed", move: "Moved a directory to", unpack: "Unpacked into", mkdir: "Made the directory", symlink: "Linked",
  create: "Created", restore: "Created as a fork", pause: "Paused", resume: "Resumed", snapshot: "Snapshot taken", rollback: "Rolled back",
  restart: "Restarted", stop: "Stopped", crash: "Crashed", delete: "Deleted", drop: "Entries were dropped here",
};

/** @typedef {[AuditEvent, ...AuditEvent[]]} Group */

export const guestMark = () => h("span", { class: "tag guest", title: "The guest reported this. The host did not observe it." }, "guest-reported");

/** @param {AuditEvent} event */
const mark = (event) => event.source !== "host" && guestMark();

/** @param {AuditEvent} event */
const isOutput = (event) => !event.action && ["output", "console", "log"].includes(event.kind);

/** @param {AuditEvent[]} events oldest first */
export function entries(events) {
  return h("ol", { class: "card timeline", "aria-label": "Timeline" }, group(events).reverse().map(entry));
}

/**
 * Gathers each command's entries, and each run of pieces of one log.
 * @param {AuditEvent[]} events
 */
function group(events) {
  /** @type {Group[]} */
  const groups = [];
  /** @type {Map<string, Group>} */
  const commands = new Map();
  for (const event of events) {
    const command = ["command", "output"].includes(event.kind) && event.command_id;
    const last = groups.at(-1);
    const sameLog = isOutput(event) && last && isOutput(last[0]) && last[0].kind === event.kind && last[0].path === event.path;
    // A detached command's ID can be used again, so a start always begins a group.
    const open = command ? event.action !== "start" && commands.get(command) : sameLog && last;
    if (open) {
      open.push(event);
      continue;
    }
    /** @type {Group} */
    const begun = [event];
    groups.push(begun);
    if (command) commands.set(command, begun);
  }
  return groups;
}

/** @param {Group} events */
function entry(events) {
  const [first] = events;
  const told = events.filter((event) => !isOutput(event));
  return h("li", { "data-key": first.id },
    time(first.time, clock),
    h("span", { class: "kind", role: "img", "aria-label": label(first.kind), title: label(first.kind) }, icon(ICONS[first.kind] ?? "log")),
    h("div", { class: "what" },
      h("div", { class: "line" },
        h("div", { class: "said" }, subject(first), !isOutput(first) && !first.exit && mark(first)),
        h("div", { class: "said small" }, muted(particulars(first)), told.filter((event) => event.exit).map(ending))),
      told.map(remark),
      output(events.filter(isOutput))));
}

/**
 * @param {AuditEvent} event
 * @returns {Child}
 */
function subject(event) {
  const { kind, action = "", network, path } = event;
  const deed = DEEDS[action] ?? label(action || kind);
  if (action === "drop") return h("strong", {}, deed);
  if (action === "start") return h("code", { class: "command" }, commandLine(event.args ?? []), event.truncated && "…");
  if (kind === "command" || kind === "output") return muted("A command that started earlier");
  if (kind === "console") return "Kernel console";
  if (kind === "log") return path ? h("code", {}, path) : "Start command";
  if (network) return [h("code", {}, destination(network)), badge(network.verdict)];
  if (kind === "call") return [h("code", {}, `${event.method} ${path}`), event.target && muted(event.target)];
  if (kind === "file") return [h("span", {}, `${deed} `, h("code", {}, path)), event.target && muted(action === "move" ? "from " : "to ", h("code", {}, event.target))];
  return [h("strong", {}, deed), event.state && !expected(event) && badge(event.state)];
}

/**
 * Says whether a change left its sandbox in the state that its name implies.
 * @param {AuditEvent} event
 */
const expected = ({ action, state }) => action === "snapshot" || action === "delete" || state === (action === "pause" ? "paused" : "running");

/** @param {AuditEvent} event */
function particulars(event) {
  const { network, size, sha256, exit } = event;
  const took = event.duration_ms ?? network?.duration_ms;
  return [
    network && network.kind !== "request" && (network.kind === "dns" ? "lookup" : network.kind),
    event.status ?? network?.status,
    event.error_code,
    network?.secret_ids && "used a secret",
    (size || sha256) && bytes(size),
    sha256 && `sha256 ${sha256.slice(0, 12)}`,
    !exit && took && duration(took / 1000),
    event.user && `as ${event.user}`,
    event.working_dir && `in ${event.working_dir}`,
    event.actor && `by ${event.actor}`,
  ].filter(Boolean).join(" · ");
}

/** @param {AuditEvent} event */
function ending(event) {
  const { exit_code: code, timed_out: timedOut } = event.exit ?? {};
  return [
    h("span", { class: `badge ${code === 0 ? "good" : "bad"}` }, timedOut ? "Timed out" : `Exit ${code}`),
    !!event.duration_ms && muted(duration(event.duration_ms / 1000)),
    mark(event),
  ];
}

/**
 * @param {AuditEvent} event
 * @param {number} index
 */
function remark(event, index) {
  const text = event.text ?? event.network?.reason;
  const preface = event.action === "abandon" ? "Not followed to its end: " : index > 0 && event.action === "drop" && `${DEEDS.drop}. `;
  return (text || preface) && h("p", { class: "muted small remark" }, preface, text, " ", index > 0 && mark(event));
}

/**
 * Shows the end of some output, with the rest folded above it.
 * @param {AuditEvent[]} pieces
 */
function output(pieces) {
  const text = plain(pieces.map((piece) => piece.text ?? "").join("")).trimEnd();
  const cut = pieces.some((piece) => piece.truncated);
  if (!text && !cut) return false;
  const tail = text.slice(-TAIL_CHARACTERS).split("\n").slice(-TAIL_LINES).join("\n");
  const earlier = text.slice(0, text.length - tail.length);
  return h("div", { class: "output" },
    pieces[0] && mark(pieces[0]),
    earlier && h("details", {}, h("summary", {}, "Earlier output"), h("pre", {}, earlier)),
    h("pre", {}, tail),
    cut && h("p", { class: "muted small" }, "The trail's limit kept the rest from being recorded."));
}
