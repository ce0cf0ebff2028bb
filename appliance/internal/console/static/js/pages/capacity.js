// The hosts' capacity, and the team's quota and usage.
import { get, getAll, route } from "../api.js";
import { h } from "../dom.js";
import { cost, count, duration, mib, number } from "../format.js";
import { live } from "../ui/live.js";
import { badge, empty, gauge, heading, muted, notice, section, time } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @type {[keyof Quota, string, (value: number) => string][]} */
const QUOTA = [
  ["sandboxes", "Sandboxes", number], ["running_sandboxes", "Running", number], ["vcpu", "vCPUs", number], ["memory_mib", "Memory", mib],
  ["disk_mib", "Disk", mib], ["snapshots", "Snapshots", number], ["templates", "Templates", number],
];

/** @param {View} view */
export function capacityPage({ signal, caller }) {
  /** @type {(turn: AbortSignal) => Promise<[ApiPage<Host>, Team, UsageReport | false]>} */
  const load = (turn) => Promise.all([getAll("hosts", turn), get(route`teams/${caller.team_id}`, turn), caller.role !== "sandbox_user" && get("usage", turn)]);
  const page = live(signal, load, ([hosts, { name, used, quota = {} }, report]) => [
    section("Hosts", hosts.items.map(host)),
    section(`Quota of the team ${name}`, h("div", { class: "card gauges" },
      QUOTA.map(([part, title, write]) => gauge(title, used[part] ?? 0, quota[part], write, quota[part] ? "" : "No limit")))),
    section("Usage this month", report ? usage(report) : notice("rest", "A sandbox user cannot see the team's usage. Each sandbox's page has its own.")),
  ]);
  return [heading("Capacity", { about: "What the hosts have, and what the team may use and has used." }), page.node];
}

/** @param {Host} host */
function host({ id, name, state, status_message: status, labels = {}, last_seen_at: seen, vmm, vcpu, memory_mib: memory, disk_mib: disk, sandboxes, running_sandboxes: running }) {
  /** @type {(title: string, capacity: Capacity, write: (value: number) => string) => Child} */
  const resource = (title, { used, limit, total }, write) =>
    gauge(title, used, limit ?? total, write, limit === undefined ? "No admission limit" : `allowed, on a host with ${write(total)}`);
  return h("div", { class: "card", "data-key": id },
    h("div", { class: "row spread host" },
      h("div", { class: "row" }, h("h3", {}, name), badge(state), muted(`${vmm.name} ${vmm.version}`), vmm.emulated && h("span", { class: "badge busy" }, "Emulated"),
        Object.entries(labels).map(([key, value]) => h("code", {}, `${key}=${value}`))),
      muted(`${count(sandboxes, "sandbox", "sandboxes")}, ${number(running)} running`)),
    state === "lost" && h("p", { class: "host" }, "Last seen ", time(seen), ". These figures are from then."),
    status && h("p", { class: "host" }, status),
    h("div", { class: "gauges" }, resource("vCPUs", vcpu, number), resource("Memory", memory, mib), resource("Disk", disk, mib)));
}

/** @param {UsageReport} report */
function usage({ since, until, teams: [team] }) {
  if (!team?.owners.length) return empty("Nothing has run this month", "Running time is metered by owner.", { "Command line": `ingle usage --since ${since.slice(0, 4)}-01-01` });
  const total = { ...team, owner_id: "", owner_name: "" };
  return [
    table("Usage by owner", [
      ["Owner", (row) => (row === total ? h("strong", {}, "Total") : row.owner_name), "wide"],
      ["Run time", (row) => duration(row.run_seconds), "number"],
      ["vCPU-hours", (row) => number(row.vcpu_seconds / 3600, 3), "number"],
      ["GiB-hours", (row) => number(row.gib_seconds / 3600, 3), "number"],
      team.cost > 0 && ["Cost", (row) => cost(row.cost), "number"],
    ], [...team.owners, total], (row) => row.owner_id),
    h("p", { class: "muted small" }, `From ${since} to ${until} in UTC, deleted sandboxes included.`),
  ];
}
