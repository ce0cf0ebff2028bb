// A sandbox's audit trail, newest first, followed as it grows.
import { get, jsonLines, send } from "../api.js";
import { h, patch } from "../dom.js";
import { remember } from "../router.js";
import { repeat, throttled } from "../tasks.js";
import { setback } from "../ui/live.js";
import { empty, loading } from "../ui/parts.js";
import { Pager } from "../ui/table.js";
import { entries, guestMark } from "./entries.js";

const PAGE_ENTRIES = 200;
// Once this much has been added to the first page, it is loaded afresh. That bounds what a guest can make the browser hold.
const MAX_ADDED_ENTRIES = 400;
const MAX_ADDED_CHARACTERS = 1 << 20;

/** The filters, each with the kinds that it stands for. */
const FILTERS = [
  { title: "Commands", kinds: ["command", "output"], usual: true },
  { title: "Files", kinds: ["file"], usual: true },
  { title: "Network", kinds: ["network"], usual: true },
  { title: "Lifecycle", kinds: ["lifecycle"], usual: true },
  { title: "Logs", kinds: ["log"], usual: true },
  { title: "API calls", kinds: ["call"], usual: false },
  { title: "Kernel console", kinds: ["console"], usual: false },
];

/**
 * @param {string} text
 * @param {boolean} checked
 * @param {(checked: boolean) => void} toggled
 */
function toggle(text, checked, toggled) {
  const onchange = (/** @type {Event} */ event) => toggled(/** @type {HTMLInputElement} */ (event.target).checked);
  return h("label", { class: "chip" }, h("input", { type: "checkbox", checked, onchange }), text);
}

/**
 * @param {View} view
 * @param {string} sandbox
 */
export function timeline(view, sandbox) {
  const asked = view.query.get("kind")?.split(",");
  const chosen = new Set(FILTERS.filter(({ kinds, usual }) => (asked ? kinds.some((kind) => asked.includes(kind)) : usual)));
  const kinds = () => [...chosen].flatMap((filter) => filter.kinds).join(",");
  const trail = follow(view.signal, sandbox, kinds);
  const filters = FILTERS.map((filter) => toggle(filter.title, chosen.has(filter), (checked) => {
    if (checked) chosen.add(filter);
    else chosen.delete(filter);
    remember(view, { kind: kinds() || "none" });
    trail.refilter();
  }));
  return [
    h("div", { class: "row spread" }, h("div", { class: "row tight", role: "group", "aria-label": "Kinds of entry" }, filters), toggle("Follow live", true, trail.setFollowing)),
    trail.node,
    h("p", { class: "muted small" }, "The host observed all that is not marked ", guestMark(), ". Root in the sandbox can forge or withhold what is."),
  ];
}

/**
 * @param {AbortSignal} signal
 * @param {string} sandbox
 * @param {() => string} kinds
 */
function follow(signal, sandbox, kinds) {
  const node = h("div", { class: "stack" }, loading());
  const pager = new Pager(["Newer", "Older"]);
  /** @type {ApiPage<AuditEvent> | undefined} Oldest first. */
  let page;
  /** @type {Child} */
  let trouble;
  let following = true;

  const draw = throttled(signal, () => patch(node, trouble, page && [
    page.items.length > 0 ? entries(page.items) : empty("No entries of these kinds", "Commands, file writes, network calls and pauses appear here as they happen."),
    pager.controls(page.next_cursor, restart),
  ]));

  const restart = repeat(signal, 1000, async (turn) => {
    const query = { sandbox, kind: kinds() };
    /** @type {ApiPage<AuditEvent>} */
    const loaded = query.kind ? await get("audit", turn, { ...query, limit: PAGE_ENTRIES, cursor: pager.cursor }) : { items: [] };
    turn.throwIfAborted();
    loaded.items.reverse();
    [page, trouble] = [loaded, undefined];
    void draw();
    if (!following || !query.kind || pager.cursor) return "done";

    const response = await send("GET", "audit/stream", { signal: turn, query: { ...query, after: loaded.items.at(-1)?.id, follow: true } });
    let [added, characters] = [0, 0];
    for await (const events of /** @type {AsyncGenerator<AuditEvent[]>} */ (jsonLines(response))) {
      added += events.length;
      characters += JSON.stringify(events).length;
      if (added > MAX_ADDED_ENTRIES || characters > MAX_ADDED_CHARACTERS) break;
      loaded.items.push(...events);
      if (events.length > 0) void draw();
    }
    return undefined;
  }, (error) => {
    trouble = setback(error);
    void draw();
  });

  return {
    node,
    refilter() {
      pager.reset();
      restart();
    },
    setFollowing(/** @type {boolean} */ on) {
      following = on;
      if (on) pager.reset();
      restart();
    },
  };
}
