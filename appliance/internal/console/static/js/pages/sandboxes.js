// The list of sandboxes.
import { get, namesIn, route } from "../api.js";
import { h } from "../dom.js";
import { bytes, cost, duration, label, mib, number, size } from "../format.js";
import { remember } from "../router.js";
import { powerButton } from "../sandbox/actions.js";
import { templateOf } from "../sandbox/details.js";
import { whyNotChange } from "../session.js";
import { throttled } from "../tasks.js";
import { live } from "../ui/live.js";
import { badge, choice, empty, gauge, heading, link } from "../ui/parts.js";
import { PAGE_SIZE, Pager, table } from "../ui/table.js";

const STATES = ["running", "paused", "stopped", "failed", "creating", "pausing", "resuming", "restarting", "rolling_back", "deleting"];

/** @param {View} view */
export function sandboxesPage(view) {
  const pager = new Pager();
  const templateNames = namesIn("templates");
  const mine = view.caller.role === "sandbox_user";
  const sums = mine ? undefined : totals(view);
  const changed = () => {
    list.refresh();
    sums?.refresh();
  };
  const list = live(view.signal,
    /** @returns {Promise<[ApiPage<Sandbox>, Map<string, string>]>} */
    (signal) => Promise.all([get("sandboxes", signal, { ...filters(view), limit: PAGE_SIZE, cursor: pager.cursor }), templateNames(signal)]),
    /** @returns {Child} */
    ([page, names]) => [page.items.length > 0 ? rows(view, page.items, names, changed) : none(view), pager.controls(page.next_cursor, list.refresh)]);

  const reload = throttled(view.signal, list.refresh);
  /** @type {(name: string, value: string) => void} */
  const filterBy = (name, value) => {
    remember(view, { [name]: value });
    pager.reset();
    void reload();
  };
  /** @type {(name: string, text: string) => Child} */
  const search = (name, text) => h("input", {
    type: "search", "aria-label": text, placeholder: text, value: view.query.get(name) ?? "", spellcheck: "false",
    oninput: (/** @type {Event} */ event) => filterBy(name, /** @type {HTMLInputElement} */ (event.target).value.trim()),
  });
  const states = STATES.map((state) => /** @type {[string, string]} */ ([state, label(state)]));
  return [
    heading("Sandboxes", { about: mine ? "Those that you own or have been granted." : "Looking at a sandbox never wakes it." }),
    sums?.node,
    h("div", { class: "row", role: "search" },
      search("name", "Name starts with"),
      search("metadata", "Metadata, as key=value"),
      choice("State", [["", "Any state"], ...states], view.query.get("state"), (state) => filterBy("state", state))),
    list.node,
  ];
}

/** @param {View} view */
function filters({ query }) {
  const [, key, value] = /^([^=]+)=(.+)$/s.exec(query.get("metadata") ?? "") ?? [];
  return { name_prefix: query.get("name"), state: query.get("state"), [`metadata.${key}`]: value };
}

/** @param {View} view */
function totals({ signal, caller }) {
  const sums = live(signal, (turn) => /** @type {Promise<Team>} */ (get(route`teams/${caller.team_id}`, turn)), ({ used, quota = {} }) =>
    h("div", { class: "card gauges" },
      gauge("Sandboxes", used.sandboxes ?? 0, quota.sandboxes, number),
      gauge("Running", used.running_sandboxes ?? 0, quota.running_sandboxes, number),
      gauge("vCPUs in use", used.vcpu ?? 0, quota.vcpu, number),
      gauge("Memory in use", used.memory_mib ?? 0, quota.memory_mib, mib)));
  sums.node.classList.add("quiet"); // the list below says what is wrong
  return sums;
}

/**
 * @param {View} view
 * @param {Sandbox[]} sandboxes
 * @param {Map<string, string>} templateNames
 * @param {() => void} refresh
 */
function rows({ caller }, sandboxes, templateNames, refresh) {
  return table("Sandboxes", [
    ["Name", (sb) => [h("strong", {}, link("sandboxes", sb.id, sb.name)), sb.parent_id && h("span", { class: "tag" }, "fork")], "wide"],
    ["State", (sb) => badge(sb.host_lost ? "host_lost" : sb.state)],
    new Set(sandboxes.map((sb) => sb.host_id)).size > 1 && ["Host", (sb) => sb.host_name],
    ["Owner", (sb) => sb.owner_name],
    ["Template", (sb) => templateOf(sb, templateNames)],
    ["Size", size],
    ["Run time", (sb) => duration(sb.usage.run_seconds), "number"],
    ["Stored", (sb) => bytes(sb.usage.stored_bytes), "number"],
    sandboxes.some((sb) => sb.usage.cost > 0) && ["Cost", (sb) => cost(sb.usage.cost), "number"],
    !whyNotChange(caller) && ["Action", (sb) => powerButton(caller, sb, refresh), "action"],
  ], sandboxes, (sb) => sb.id);
}

/** @param {View} view */
function none(view) {
  if (Object.values(filters(view)).some(Boolean)) return empty("No sandbox matches", "Try other filters.");
  return empty("No sandboxes yet", "A sandbox is a long-lived microVM for an agent. Make the first, and it appears here.", {
    "Command line": "ingle sandbox create agent --template code-interpreter",
    Terraform: 'resource "ingle_sandbox" "agent" {\n  name     = "agent"\n  template = "code-interpreter"\n}',
  });
}
