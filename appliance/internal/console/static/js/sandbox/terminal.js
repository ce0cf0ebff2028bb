// The terminal tab. Its shell lasts as long as the sandbox's page, so the other tabs can be read meanwhile.
import { messageOf } from "../api.js";
import { h, patch } from "../dom.js";
import { whyNotChange } from "../session.js";
import { throttled, turns } from "../tasks.js";
import { button, empty, muted, notice } from "../ui/parts.js";
import { isBundled, openScreen } from "./screen.js";
import { Shell } from "./shell.js";

// Each holds one of the browser's six connections to the appliance, even while its tab is hidden.
const MAX_TERMINALS = 3;

/**
 * @param {View} view
 * @param {Sandbox} sandbox
 * @param {() => void} refresh has the page read the sandbox's state again
 */
export function terminalTab(view, sandbox, refresh) {
  const bar = h("div", { class: "stack" });
  const glass = h("div", { class: "glass" });
  const pane = h("div", { class: "pane", hidden: true }, glass);
  const nextShell = turns(view.signal);
  /** @type {"closed" | "opening" | "open" | "missing"} */
  let phase = "closed";
  /** @type {Child} */
  let outcome;
  /** @type {Awaited<ReturnType<typeof openScreen>> | undefined} */
  let screen;
  /** @type {Shell | undefined} */
  let shell;
  view.signal.addEventListener("abort", () => screen?.close());

  const draw = () => patch(bar, phase === "missing" ? missing() : controls(view.caller, sandbox, phase, outcome, phase === "closed" ? open : nextShell));
  const leave = () => bar.querySelector("button")?.focus();

  async function open() {
    const signal = nextShell();
    [phase, outcome] = ["opening", undefined];
    draw();
    try {
      const exit = await inSlot(async () => {
        screen?.close();
        pane.hidden = false;
        screen = await openScreen(glass, leave);
        shell = new Shell(sandbox.id, signal);
        return attach(screen.terminal, shell, signal, () => {
          [phase, sandbox] = ["open", { ...sandbox, state: "running" }];
          draw();
          refresh();
        });
      });
      outcome = `The shell exited with code ${exit.exit_code}.`;
    } catch (error) {
      outcome = signal.aborted ? "The terminal is closed." : h("span", { class: "error" }, messageOf(error));
    }
    phase = "closed";
    if (view.signal.aborted) return screen?.close();
    draw();
    if (glass.contains(document.activeElement)) leave();
  }

  return {
    show() {
      void isBundled().then((bundled) => {
        if (!bundled) phase = "missing";
        draw();
      });
      return [bar, pane];
    },
    /** @param {Sandbox} now */
    update(now) {
      sandbox = now;
      shell?.setAwake(now.state === "running");
      draw();
    },
  };
}

/**
 * Runs a shell on a terminal, and returns how it ended.
 * @param {import("@xterm/xterm").Terminal} terminal
 * @param {Shell} shell
 * @param {AbortSignal} signal
 * @param {() => void} started
 */
function attach(terminal, shell, signal, started) {
  const size = () => ({ columns: terminal.cols, rows: terminal.rows });
  terminal.onResize(throttled(signal, () => shell.resize(size())));
  terminal.onData((keys) => shell.type(new TextEncoder().encode(keys)));
  terminal.onBinary((keys) => shell.type(Uint8Array.from(keys, (key) => key.charCodeAt(0))));
  terminal.focus();

  /** @type {(data: Uint8Array) => Promise<void>} */
  const output = (data) => new Promise((shown) => {
    // A terminal that has been closed never calls back.
    const done = () => {
      signal.removeEventListener("abort", done);
      shown();
    };
    signal.addEventListener("abort", done);
    terminal.write(data, done);
  });
  return shell.run(size(), { started, output });
}

/**
 * Does work while holding one of the slots that all of the browser's tabs share.
 * @template T
 * @param {() => Promise<T>} work
 * @returns {Promise<T>}
 */
async function inSlot(work) {
  if (!isSecureContext) return work(); // it has no locks
  for (let slot = 0; slot < MAX_TERMINALS; slot++) {
    const held = await navigator.locks.request(`ingle.terminal.${slot}`, { ifAvailable: true }, async (lock) => lock && { result: await work() });
    if (held) return held.result;
  }
  throw new Error(`This browser has ${MAX_TERMINALS} terminals open already. Close one, or use ingle shell.`);
}

/**
 * @param {Caller} caller
 * @param {Sandbox} sandbox
 * @param {"closed" | "opening" | "open"} phase
 * @param {Child} outcome how the last shell ended
 * @param {() => unknown} act opens or closes it
 */
function controls(caller, { state }, phase, outcome, act) {
  const off = whyNotChange(caller) || (state === "failed" && "A sandbox that failed can only be deleted.");
  const asleep = state === "paused" || state === "stopped";
  const help = {
    closed: off || [outcome, " ", asleep ? `The sandbox is ${state}. Opening a terminal wakes it.` : "This starts a login shell, which ends when you leave this sandbox's page.", " What it prints goes into the audit trail."],
    opening: asleep ? "Waking the sandbox…" : "Starting a shell…",
    open: ["Press ", h("kbd", {}, "Ctrl"), " + ", h("kbd", {}, "]"), " to move the focus out of the terminal."],
  }[phase];
  return [
    h("div", { class: "row" },
      phase === "closed" ? button(asleep ? "Wake and open terminal" : "Open terminal", act, { icon: "command", primary: true, off }) : button("Close terminal", act),
      h("p", { id: "terminal-help", class: "help", role: "status" }, muted(help))),
    phase === "open" && asleep && notice("rest", `The sandbox is ${state}. What you type waits until it is resumed.`),
  ];
}

function missing() {
  return empty("This build has no terminal", "It was compiled without xterm.js, which make build fetches and a plain go build does not. The command line opens the same shell.", {
    "Command line": "ingle shell SANDBOX",
  });
}
