// The network log of a sandbox or of a secret.
import { get, namesIn } from "../api.js";
import { h } from "../dom.js";
import { bytes, clock, destination, duration, label } from "../format.js";
import { remember } from "../router.js";
import { live } from "./live.js";
import { badge, choice, empty, link, muted, time } from "./parts.js";
import { PAGE_SIZE, Pager, table } from "./table.js";

/** @type {Record<string, string>} */
const KINDS = { request: "Requests", connection: "Connections", dns: "Refused lookups" };

/**
 * @param {View} view
 * @param {string} path the log's route
 * @param {() => Child} none what to show if it is empty
 */
export function networkLog(view, path, none) {
  const pager = new Pager(["Newer", "Older"]);
  const secretNames = namesIn("secrets");
  const filters = () => ({ verdict: view.query.get("verdict"), kind: view.query.get("traffic") });
  const { node, refresh } = live(view.signal,
    /** @returns {Promise<[ApiPage<NetworkEvent>, Map<string, string>]>} */
    (signal) => Promise.all([get(path, signal, { ...filters(), limit: PAGE_SIZE, cursor: pager.cursor }), secretNames(signal)]),
    /** @returns {Child} */
    ([page, names]) => {
      const nothing = filters().verdict || filters().kind || pager.cursor ? empty("Nothing matches", "Try other filters.") : none();
      return [page.items.length > 0 ? events(page.items, names) : nothing, pager.controls(page.next_cursor, refresh)];
    });
  /** @type {(name: string) => (value: string) => void} */
  const filterBy = (name) => (value) => {
    remember(view, { [name]: value });
    pager.reset();
    refresh();
  };
  const verdicts = ["allowed", "denied", "failed"].map((verdict) => /** @type {[string, string]} */ ([verdict, label(verdict)]));
  return [
    h("div", { class: "row" },
      choice("Verdict", [["", "Any verdict"], ...verdicts], filters().verdict, filterBy("verdict")),
      choice("Traffic", [["", "All traffic"], ...Object.entries(KINDS)], filters().kind, filterBy("traffic"))),
    node,
  ];
}

/**
 * @param {NetworkEvent[]} items
 * @param {Map<string, string>} secretNames
 */
function events(items, secretNames) {
  /** @type {(ids: string[] | undefined, note: string) => Child} */
  const secrets = (ids = [], note) => ids.map((id) => {
    const name = secretNames.get(id);
    return h("div", {}, name ? link("secrets", id, name) : muted(id.slice(0, 8)), note && muted(note));
  });
  return table("Network log", [
    ["Time", (e) => muted(time(e.time, clock))],
    ["Verdict", (e) => badge(e.verdict)],
    items.some(caller) && ["From", caller],
    ["Destination", (e) => [h("code", {}, destination(e)), e.kind !== "request" && muted(e.kind === "dns" ? " lookup" : ` ${e.kind}`), e.reason && h("p", { class: "muted small" }, e.reason)], "wide"],
    ["Secret", (e) => [secrets(e.secret_ids, ""), secrets(e.refused_secret_ids, " refused")]],
    ["Status", (e) => e.status, "number"],
    ["Sent", (e) => !!e.bytes_sent && bytes(e.bytes_sent), "number"],
    ["Received", (e) => !!e.bytes_received && bytes(e.bytes_received), "number"],
    ["Took", (e) => !!e.duration_ms && duration(e.duration_ms / 1000), "number"],
  ], items, (e) => e.id);
}

/** @param {NetworkEvent} event */
function caller({ sandbox_id, sandbox_name = "", template_id, template_name = "" }) {
  if (template_id) return [muted("build of "), link("templates", template_id, template_name)];
  return sandbox_id && link("sandboxes", sandbox_id, sandbox_name);
}
