// Draws what surrounds every page: the navigation, the team, the caller and the appliance's warnings.
import { getAll, messageOf, send, statusOf } from "./api.js";
import { fill, h } from "./dom.js";
import { label } from "./format.js";
import { current, href } from "./router.js";
import * as session from "./session.js";
import { repeat } from "./tasks.js";
import { themeSwitch } from "./theme.js";
import { icon } from "./ui/icons.js";
import { brand, button } from "./ui/parts.js";
import { toasts } from "./ui/toast.js";

const SECTIONS = /** @type {const} */ (["sandboxes", "templates", "secrets", "capacity"]);

/**
 * @param {AbortSignal} signal
 * @param {Caller} caller
 * @param {Health} health
 */
export function frame(signal, caller, health) {
  const main = h("main", { id: "main", tabindex: -1 });
  const links = SECTIONS.map((section) => h("a", { href: href(section) }, icon(section), label(section)));
  const skip = (/** @type {Event} */ event) => {
    event.preventDefault(); // the hash is the router's
    main.focus();
  };
  fill(document.body, h("div", { class: "frame" },
    h("header", { class: "side" },
      h("a", { class: "skip button", href: "#main", onclick: skip }, "Skip to content"),
      brand(),
      teamSwitch(signal, caller),
      h("nav", { "aria-label": "Sections" }, links),
      h("div", { class: "account" },
        h("p", { class: "who" }, h("strong", { title: caller.name }, caller.name), h("span", { class: "muted" }, `${label(caller.role)} · Ingle ${health.version}`)),
        themeSwitch(),
        button("Sign out", signOut))),
    h("div", { class: "content" }, warnings(health), main)), toasts());
  return {
    main,
    markSection: (/** @type {string} */ shown) => links.forEach((link, i) => link.setAttribute("aria-current", SECTIONS[i] === shown ? "page" : "false")),
  };
}

/** @param {Health} health */
function warnings({ vmm, warnings = [] }) {
  const others = warnings.filter((warning) => !(vmm.emulated && /emulat/i.test(warning)));
  return (vmm.emulated || others.length > 0) && h("aside", { class: "banner", "aria-label": "Warnings" },
    vmm.emulated && h("p", {}, icon("warning"), h("span", {}, h("strong", {}, "VMs are emulated."), " They are slow, and are not a security boundary. Use Firecracker on a KVM host for real work.")),
    others.map((warning) => h("p", {}, icon("warning"), h("span", {}, warning))));
}

/**
 * Names the team, and lets an operator choose another.
 * @param {AbortSignal} signal
 * @param {Caller} caller
 */
function teamSwitch(signal, caller) {
  if (caller.role !== "operator") return h("p", { class: "team" }, h("span", {}, "Team"), h("strong", {}, caller.team_name));
  const onchange = () => {
    history.replaceState(null, "", href(current().section)); // an object of one team is in no other
    session.switchTeam(select.value);
  };
  const select = h("select", { id: "team", onchange }, h("option", { value: caller.team_id }, caller.team_name));
  repeat(signal, 5000, async (turn) => {
    /** @type {ApiPage<Team>} */
    const teams = await getAll("teams", turn);
    fill(select, teams.items.map((team) => h("option", { value: team.id, selected: team.id === caller.team_id }, team.name)));
    return "done";
  }, () => {}); // it offers the one team meanwhile, and the page says what is wrong
  return h("div", { class: "team" }, h("label", { for: "team" }, "Team"), select);
}

export async function signOut() {
  try {
    await send("DELETE", "sessions/current", { signal: AbortSignal.timeout(5000) });
    session.end("You have signed out.");
  } catch (error) {
    if (statusOf(error) !== 401) session.end(`This tab has forgotten your session, but could not end it, so it lasts until it expires. ${messageOf(error)}`);
  }
}
