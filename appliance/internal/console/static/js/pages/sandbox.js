// One sandbox: its heading and its tabs.
import { get, namesIn, route, statusOf } from "../api.js";
import { fill, h, patch } from "../dom.js";
import { bytes, clock, cost, duration, size } from "../format.js";
import { powerButton, snapshotButton } from "../sandbox/actions.js";
import { details, templateOf } from "../sandbox/details.js";
import { terminalTab } from "../sandbox/terminal.js";
import { timeline } from "../sandbox/timeline.js";
import { familyTree } from "../sandbox/tree.js";
import { whyNotChange } from "../session.js";
import { repeat, turns } from "../tasks.js";
import { setback } from "../ui/live.js";
import { networkLog } from "../ui/network-log.js";
import { badge, empty, facts, heading, loading, muted, notice, section, time } from "../ui/parts.js";
import { tabs } from "../ui/tabs.js";

/** @param {View} view */
export function sandboxPage(view) {
  const head = h("div", { class: "stack" }, loading());
  const body = h("div", { class: "stack" });
  const templateNames = namesIn("templates");
  const nextBody = turns(view.signal);
  /** @type {Sandbox | undefined} */
  let shown;
  /** @type {ReturnType<typeof terminalTab> | undefined} */
  let terminal;
  let drawHead = () => /** @type {Child} */ (heading(view.ref, { section: "sandboxes" }));

  const refresh = repeat(view.signal, 2000, async (signal) => {
    /** @type {[Sandbox, Map<string, string>]} */
    const [sandbox, names] = await Promise.all([get(route`sandboxes/${shown?.id ?? view.ref}`, signal), templateNames(signal)]);
    shown = sandbox;
    drawHead = () => summary(view.caller, sandbox, names, refresh);
    patch(head, drawHead());
    if (!terminal) {
      const page = { ...view, signal: nextBody() };
      terminal = terminalTab(page, sandbox, refresh);
      fill(body, panels(page, sandbox, terminal.show));
    }
    terminal.update(sandbox);
  }, (error) => {
    if (statusOf(error) !== 404) return patch(head, drawHead(), setback(error));
    patch(head, heading(shown?.name ?? view.ref, { section: "sandboxes" }), setback(error));
    fill(body);
    void remains({ ...view, signal: nextBody() }, shown?.id ?? view.ref, head, body);
  });
  return [head, body];
}

/**
 * Shows the trail of a sandbox that has been deleted, if there is one.
 * @param {View} view
 * @param {string} ref
 * @param {HTMLElement} head
 * @param {HTMLElement} body
 */
async function remains(view, ref, head, body) {
  if (view.caller.role === "sandbox_user") return;
  /** @type {ApiPage<AuditEvent> | undefined} */
  const page = await get("audit", view.signal, { sandbox: ref, limit: 1 }).catch(() => undefined); // the page says already that it is missing
  const last = page?.items[0];
  if (!last) return;
  patch(head, heading(last.sandbox_name ?? ref, { section: "sandboxes", beside: badge("deleted"), about: "This sandbox is gone. Its audit trail is kept." }));
  fill(body, section("Timeline", timeline(view, ref)));
}

/**
 * @param {Caller} caller
 * @param {Sandbox} sandbox
 * @param {Map<string, string>} templateNames
 * @param {() => void} refresh
 */
function summary(caller, sandbox, templateNames, refresh) {
  const { usage, preparation } = sandbox;
  return [
    heading(sandbox.name, {
      section: "sandboxes",
      beside: badge(sandbox.state),
      actions: [muted(whyNotChange(caller)), powerButton(caller, sandbox, refresh), snapshotButton(caller, sandbox)],
    }),
    sandbox.host_lost && notice("bad", `Its host, ${sandbox.host_name}, is lost. This is the last that was known of it.`),
    sandbox.status_message && notice(sandbox.state === "failed" ? "bad" : "rest", sandbox.status_message),
    preparation?.state === "failed" && notice("bad", `Its preparation failed: ${preparation.message}`),
    preparation?.state === "running" && notice("busy", `It is being prepared. ${preparation.message ?? ""}`),
    sandbox.delete_at && notice("busy", "Unless it is resumed, it will be deleted at ", time(sandbox.delete_at, clock), "."),
    facts([
      ["Owner", sandbox.owner_name],
      ["Template", templateOf(sandbox, templateNames)],
      ["Host", sandbox.host_name],
      ["Size", size(sandbox)],
      ["Run time", duration(usage.run_seconds)],
      ["Stored", bytes(usage.stored_bytes)],
      usage.cost > 0 && ["Cost", cost(usage.cost)],
      ["Created", time(sandbox.created_at)],
    ]),
  ];
}

/**
 * @param {View} view
 * @param {Sandbox} sandbox
 * @param {() => Child} terminal
 */
function panels(view, { id, name }, terminal) {
  const noTraffic = () => empty("No traffic yet", "Each connection and request appears here, allowed or not. A sandbox reaches only what a rule allows.", {
    "Command line": `ingle sandbox update ${name} --allow api.github.com`,
  });
  return tabs(view, "Sandbox", [
    { id: "timeline", title: "Timeline", draw: (signal) => timeline({ ...view, signal }, id) },
    { id: "network", title: "Network", draw: (signal) => networkLog({ ...view, signal }, route`sandboxes/${id}/network`, noTraffic) },
    { id: "snapshots", title: "Snapshots and forks", draw: (signal) => familyTree(signal, id) },
    { id: "terminal", title: "Terminal", draw: terminal },
    { id: "details", title: "Details", draw: (signal) => details(signal, id) },
  ]);
}
