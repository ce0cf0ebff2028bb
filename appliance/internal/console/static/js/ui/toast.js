// Tells how an action ended, to the eye and to a screen reader.
import { h } from "../dom.js";
import { button } from "./parts.js";

let region = h("div");

/** Makes the place where they appear. */
export const toasts = () => (region = h("div", { class: "toasts", role: "status" }));

/**
 * Shows a message: for a moment, or if it is bad news until it is dismissed.
 * @param {string} message
 * @param {"good" | "bad"} tone
 */
export function toast(message, tone) {
  const node = h("div", { class: `toast ${tone}` }, h("p", {}, message));
  if (tone === "bad") node.append(button("Dismiss", () => node.remove()));
  else setTimeout(() => node.remove(), 4000);
  region.append(node);
  if (region.childElementCount > 3) region.firstElementChild?.remove();
}
