// Tabs, with the keys that ARIA gives them.
import { fill, h } from "../dom.js";
import { remember } from "../router.js";
import { turns } from "../tasks.js";

/**
 * Makes tabs, whose choice is kept in the URL. A panel's signal aborts when another is chosen.
 * @param {View} view
 * @param {string} name
 * @param {{ id: string, title: string, draw: (signal: AbortSignal) => Child }[]} panels
 */
export function tabs(view, name, panels) {
  const nextTurn = turns(view.signal);
  const panel = h("div", { id: "panel", class: "stack", role: "tabpanel" });
  const buttons = panels.map(({ id, title }, i) => h("button", { type: "button", id: `tab-${id}`, role: "tab", "aria-controls": "panel", onclick: () => choose(i) }, title));
  let chosen = -1;

  /** @param {number} index */
  function choose(index) {
    const next = panels[index];
    if (!next || index === chosen) return;
    chosen = index;
    for (const [i, button] of buttons.entries()) {
      button.setAttribute("aria-selected", String(i === index));
      button.tabIndex = i === index ? 0 : -1;
    }
    panel.setAttribute("aria-labelledby", `tab-${next.id}`);
    remember(view, { tab: index ? next.id : "" });
    fill(panel, next.draw(nextTurn()));
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const target = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: -1 }[event.key];
    if (target === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    choose((target + panels.length) % panels.length);
    buttons[chosen]?.focus();
  }

  choose(Math.max(0, panels.findIndex(({ id }) => id === view.query.get("tab"))));
  return [h("div", { class: "tabs", role: "tablist", "aria-label": name, onkeydown }, buttons), panel];
}
