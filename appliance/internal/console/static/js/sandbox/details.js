// The rest of a sandbox's description. Its environment is left out, as it can hold what should not be on a screen.
import { get, namesIn, route } from "../api.js";
import { h } from "../dom.js";
import { clock, cost, duration, label, mib, number } from "../format.js";
import { live } from "../ui/live.js";
import { facts, link, muted, time } from "../ui/parts.js";

/**
 * @param {Sandbox} sandbox
 * @param {Map<string, string>} templateNames
 */
export function templateOf({ template_id, template_version, from_image }, templateNames) {
  const name = from_image ?? templateNames.get(template_id);
  return [link("templates", template_id, name ?? template_id.slice(0, 8)), !!template_version && muted(` v${template_version}`)];
}

/**
 * @param {AbortSignal} signal
 * @param {string} id
 */
export function details(signal, id) {
  const [secretNames, policyNames] = [namesIn("secrets"), namesIn("egress-policies")];
  /** @type {(turn: AbortSignal) => Promise<[Sandbox, Map<string, string>, Map<string, string>]>} */
  const load = (turn) => Promise.all([get(route`sandboxes/${id}`, turn), secretNames(turn), policyNames(turn)]);
  return live(signal, load, ([sb, secrets, policies]) => facts([
    ["ID", h("code", {}, sb.id)],
    ["Disk", mib(sb.disk_mib)],
    ["Persistent paths", sb.persistent_paths?.map((path) => h("div", {}, h("code", {}, path)))],
    (sb.latest_template_version ?? 0) > (sb.template_version ?? 0) && ["Newer template", `Version ${sb.latest_template_version} is available`],
    ["Metadata", pairs(sb.metadata)],
    ["Host labels", pairs(sb.host_labels)],
    ["Secrets", Object.entries(sb.secret_bindings ?? {}).map(([variable, bound]) => {
      const name = secrets.get(bound.id);
      return h("div", {}, h("code", {}, variable), " stands in for ", name ? link("secrets", bound.id, name) : bound.id, bound.revoked && muted(" (revoked)"));
    })],
    ["Egress policies", sb.egress_bindings?.map((bound) => h("div", {}, policies.get(bound.id) ?? bound.id, bound.revoked && muted(" (revoked)")))],
    ["vCPU time", duration(sb.usage.vcpu_seconds)],
    ["Memory time", `${number(sb.usage.gib_seconds / 3600, 3)} GiB-hours`],
    ["Pauses after", timer(sb.pause_after_seconds)],
    ["Pauses when idle for", timer(sb.pause_when_idle_seconds)],
    ["Checkpoints every", timer(sb.checkpoint_every_seconds)],
    sb.storage.uploaded && ["Storage", sb.storage.saved_here ? "On its host, and in the bucket" : "In the bucket alone"],
    !!sb.failover && ["Failover", sb.recovery_point_at ? "On" : "On, once its first checkpoint is uploaded"],
    ["Recovery point", sb.recovery_point_at && time(sb.recovery_point_at)],
    ["Last recovery", sb.last_recovery && recovery(sb.last_recovery)],
    ["Run time cap", timer(sb.max_run_seconds)],
    ["Cost cap", !!sb.max_cost && cost(sb.max_cost)],
    ["Deletion protection", sb.deletion_protection ? "On" : "Off"],
  ], "sheet")).node;
}

const timer = (seconds = 0) => seconds > 0 && duration(seconds);

/** @param {Record<string, string>} [map] */
const pairs = (map = {}) => Object.entries(map).map(([key, value]) => h("div", {}, h("code", {}, `${key}=${value}`)));

/** @param {Recovery} last */
function recovery({ cause, at, from_host: host, saved_at: saved, lost_seconds: lost, kept_snapshot_id: kept }) {
  const why = { host_lost: `Host ${host} was lost`, damaged: "Its newest upload was damaged" }[cause] ?? label(cause);
  return [
    h("div", {}, `${why}. At `, time(at, clock), " it went back to ", time(saved, clock), `, losing ${duration(lost)}.`),
    kept && h("div", {}, "The newer state is in the snapshot ", h("code", {}, kept), "."),
  ];
}
