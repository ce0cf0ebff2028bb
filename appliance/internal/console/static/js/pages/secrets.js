// The list of secrets, and one secret with its use. The API never returns a value.
import { MAX_LISTED, get, getAll, route } from "../api.js";
import { fill, h } from "../dom.js";
import { count, label, number } from "../format.js";
import { live } from "../ui/live.js";
import { networkLog } from "../ui/network-log.js";
import { badge, empty, facts, heading, link, muted, notice, section, time } from "../ui/parts.js";
import { PAGE_SIZE, Pager, table } from "../ui/table.js";

const MAX_BINDINGS = 200;

/**
 * @param {Secret} secret
 * @param {Sandbox[]} sandboxes
 */
function bindings(secret, sandboxes) {
  return sandboxes.flatMap((sandbox) => {
    const variables = Object.entries(sandbox.secret_bindings ?? {}).filter(([, bound]) => bound.id === secret.id && !bound.revoked);
    return variables.length > 0 ? { sandbox, variables: variables.map(([variable]) => variable) } : [];
  });
}

/** @param {Secret} secret */
const sentTo = ({ hosts, preset }) => hosts?.join(", ") ?? `The hosts of the ${preset} preset`;

/** @param {ApiPage<Sandbox>} sandboxes */
const partial = (sandboxes) => !!sandboxes.next_cursor && notice("rest", `Only the first ${number(MAX_LISTED)} sandboxes by name are counted.`);

/** @param {View} view */
export function secretsPage(view) {
  const pager = new Pager();
  /** @type {(signal: AbortSignal) => Promise<[ApiPage<Secret>, ApiPage<Sandbox>]>} */
  const load = (signal) => Promise.all([get("secrets", signal, { limit: PAGE_SIZE, cursor: pager.cursor }), getAll("sandboxes", signal)]);
  const list = live(view.signal, load, /** @returns {Child} */ ([page, sandboxes]) => [
    partial(sandboxes),
    page.items.length === 0 ? none() : table("Secrets", [
      ["Name", (secret) => [h("strong", {}, link("secrets", secret.id, secret.name)), h("p", { class: "muted small" }, sentTo(secret))], "wide"],
      ["Owner", (secret) => secret.owner_name],
      ["Bound to", (secret) => count(bindings(secret, sandboxes.items).length, "sandbox", "sandboxes")],
      ["Revision", (secret) => secret.revision, "number"],
      ["Changed", (secret) => time(secret.updated_at), "number"],
    ], page.items, (secret) => secret.id),
    pager.controls(page.next_cursor, list.refresh),
  ]);
  return [heading("Secrets", { about: "Sandboxes hold stand-ins. The host puts the real value into requests, and never shows it." }), list.node];
}

function none() {
  return empty("No secrets yet", "A secret lets a sandbox call a service without ever holding the credential.", {
    "Command line": "gh auth token | ingle secret create github --preset github",
    Terraform: 'resource "ingle_secret" "github" {\n  name             = "github"\n  preset           = "github"\n  value_wo         = var.github_token\n  value_wo_version = 1\n}',
  });
}

/** @param {View} view */
export function secretPage(view) {
  const requests = h("div");
  /** @type {(signal: AbortSignal) => Promise<[Secret, ApiPage<Sandbox>]>} */
  const load = (signal) => Promise.all([get(route`secrets/${view.ref}`, signal), getAll("sandboxes", signal)]);
  const page = live(view.signal, load, ([secret, sandboxes]) => {
    if (!requests.hasChildNodes()) fill(requests, section("Requests", requestLog(view, secret)));
    return [
      heading(secret.name, { section: "secrets" }),
      facts([
        ["Owner", secret.owner_name],
        ["Sent only to", sentTo(secret)],
        ["Form", secret.auth?.type ?? (secret.preset ? `${secret.preset} preset` : "By host")],
        ...Object.entries(secret.scope ?? {}).map(([part, value]) => /** @type {[string, string]} */ ([label(part), [value].flat().join(", ")])),
        ["Revision", secret.revision],
        ["Changed", time(secret.updated_at)],
      ]),
      section("Bound to", partial(sandboxes), boundTo(secret, sandboxes.items)),
    ];
  }, () => heading(view.ref, { section: "secrets" }));
  return [page.node, requests];
}

/**
 * @param {Secret} secret
 * @param {Sandbox[]} sandboxes
 */
function boundTo(secret, sandboxes) {
  const all = bindings(secret, sandboxes);
  if (all.length === 0) return empty("No sandbox has it", "Bind it to a variable, which then holds a stand-in.", { "Command line": `ingle secret attach SANDBOX TOKEN=${secret.name}` });
  return [
    table("Sandboxes that have it", [
      ["Sandbox", ({ sandbox }) => h("strong", {}, link("sandboxes", sandbox.id, sandbox.name)), "wide"],
      ["State", ({ sandbox }) => badge(sandbox.state)],
      ["Owner", ({ sandbox }) => sandbox.owner_name],
      ["Variable", ({ variables }) => h("code", {}, variables.join(", "))],
    ], all.slice(0, MAX_BINDINGS), ({ sandbox }) => sandbox.id),
    all.length > MAX_BINDINGS && muted(`and ${count(all.length - MAX_BINDINGS, "other")}`),
  ];
}

/**
 * @param {View} view
 * @param {Secret} secret
 */
function requestLog(view, secret) {
  const { role, principal_id: self } = view.caller;
  if (role === "sandbox_user" && secret.owner_id !== self) return notice("rest", "Only its owner and the team's admins and readers can see the requests that used it.");
  return networkLog(view, route`secrets/${secret.id}/network`, () => empty("Not used yet", "Each request that uses it, or is refused it, appears here."));
}
