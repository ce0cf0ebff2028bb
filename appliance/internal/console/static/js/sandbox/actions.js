// Pauses, resumes and snapshots a sandbox.
import { messageOf, route, send } from "../api.js";
import { fill, h } from "../dom.js";
import { label } from "../format.js";
import { whyNotChange } from "../session.js";
import { button, notice } from "../ui/parts.js";
import { toast } from "../ui/toast.js";

/** @type {Set<string>} The sandboxes that a pause or a resume from this page is waiting for. */
const waiting = new Set();

/**
 * @param {Caller} caller
 * @param {Sandbox} sandbox
 */
function whyNot(caller, { id, state }) {
  if (whyNotChange(caller)) return whyNotChange(caller);
  if (state === "failed") return "A sandbox that failed can only be deleted.";
  if (!["running", "paused", "stopped"].includes(state)) return `It is ${label(state).toLowerCase()}.`;
  return waiting.has(id) && "It is changing.";
}

/**
 * Makes the button that pauses or resumes, whichever applies.
 * @param {Caller} caller
 * @param {Sandbox} sandbox
 * @param {() => void} refresh
 */
export function powerButton(caller, sandbox, refresh) {
  const { id, name, state } = sandbox;
  const verb = ["paused", "stopped", "resuming"].includes(state) ? "resume" : "pause";
  async function act() {
    if (waiting.has(id)) return;
    waiting.add(id);
    const answer = send("POST", route`sandboxes/${id}/${verb}`);
    refresh();
    await answer.then(() => toast(`${label(verb)}d ${name}.`, "good"), (error) => toast(`Could not ${verb} ${name}: ${messageOf(error)}`, "bad"));
    waiting.delete(id);
    refresh();
  }
  return button(label(verb), act, { icon: verb, name: `${label(verb)} ${name}`, off: whyNot(caller, sandbox) });
}

/**
 * @param {Caller} caller
 * @param {Sandbox} sandbox
 */
export const snapshotButton = (caller, sandbox) => button("Snapshot", () => askSnapshot(sandbox), { icon: "snapshot", off: whyNot(caller, sandbox) });

/** @param {Sandbox} sandbox */
function askSnapshot({ id, name, state }) {
  const input = h("input", { id: "snapshot-name", autocomplete: "off", spellcheck: "false", placeholder: "before-refactor", "aria-describedby": "snapshot-help" });
  const outcome = h("div");
  const submit = h("button", { class: "button primary" }, "Take snapshot");

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    fill(outcome, h("p", { class: "muted", role: "status" }, "Saving… Closing this does not stop it."));
    try {
      const response = await send("POST", "snapshots", { json: { sandbox: id, name: input.value.trim() } });
      toast(`Took the snapshot ${(await response.json()).name}.`, "good");
      dialog.close();
    } catch (error) {
      if (!dialog.open) return toast(`Could not snapshot ${name}: ${messageOf(error)}`, "bad");
      fill(outcome, notice("bad", messageOf(error)));
      submit.disabled = false;
      input.focus();
    }
  }

  const leave = () => dialog.close();
  const onclose = () => {
    removeEventListener("hashchange", leave);
    dialog.remove();
  };
  const saved = state === "running" ? "its memory and disk from one instant. It runs on afterwards" : "it as it is, without waking it";
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { class: "card", "aria-labelledby": "snapshot-title", onclose }, h("form", { class: "form", onsubmit },
    h("h2", { id: "snapshot-title" }, `Snapshot ${name}`),
    h("p", { class: "muted" }, `This saves ${saved}. You can fork the snapshot, or roll back to it.`),
    h("div", { class: "field" }, h("label", { for: "snapshot-name" }, "Name"), input, h("p", { id: "snapshot-help", class: "muted small" }, "Leave it empty to have one made up.")),
    outcome,
    h("div", { class: "row end" }, button("Close", leave), submit)));
  addEventListener("hashchange", leave);
  document.body.append(dialog);
  dialog.showModal();
}
