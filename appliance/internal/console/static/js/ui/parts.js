// The small parts that pages are made of.
import { ApiError, messageOf } from "../api.js";
import { h } from "../dom.js";
import { ago, label } from "../format.js";
import { href } from "../router.js";
import { visible } from "../text.js";
import { icon } from "./icons.js";

/** @type {Record<string, string>} */
const TONES = {
  running: "good", ready: "good", allowed: "good",
  creating: "busy", pausing: "busy", resuming: "busy", restarting: "busy", rolling_back: "busy", deleting: "busy", building: "busy", draining: "busy",
  paused: "rest", drained: "rest", lost: "bad", host_lost: "bad", failed: "bad", denied: "bad",
};

export const brand = () => h("p", { class: "brand" }, h("img", { src: "icon.svg", alt: "", width: 26, height: 26 }), "Ingle");

/**
 * Heads a page, and names the browser's tab after it.
 * @param {string} title
 * @param {{ section?: string, about?: Child, beside?: Child, actions?: Child }} [parts] section is the one that it is under
 */
export function heading(title, { section, about, beside, actions } = {}) {
  document.title = `${visible(title)} · Ingle`;
  return h("div", { class: "heading" },
    h("div", {},
      section && h("a", { class: "crumb", href: href(section) }, label(section)),
      h("div", { class: "row" }, h("h1", {}, title), beside),
      about && h("p", { class: "muted" }, about)),
    actions && h("div", { class: "row" }, actions));
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export const section = (title, ...children) => h("section", { "data-key": title }, h("h2", {}, title), children);

/**
 * Makes a button. One that cannot be used stays focusable, so that its reason can be read.
 * @param {string} text
 * @param {() => unknown} act
 * @param {{ icon?: import("./icons.js").IconName, primary?: boolean, off?: string | false, name?: string }} [options] off is the reason
 */
export function button(text, act, options = {}) {
  const { off, primary, name } = options;
  const props = { type: "button", class: primary ? "button primary" : "button", "aria-label": name, "aria-disabled": !!off && "true", title: off || undefined };
  return h("button", { ...props, onclick: () => void (off || act()) }, options.icon && icon(options.icon), text);
}

/**
 * Makes a labelled choice.
 * @param {string} name
 * @param {[value: string, text: string][]} options
 * @param {string | null} chosen
 * @param {(value: string) => void} choose
 */
export function choice(name, options, chosen, choose) {
  const onchange = (/** @type {Event} */ event) => choose(/** @type {HTMLSelectElement} */ (event.target).value);
  return h("select", { "aria-label": name, onchange }, options.map(([value, text]) => h("option", { value, selected: value === chosen, "data-key": value }, text)));
}

/**
 * Shows a state or a verdict, by word and by colour.
 * @param {string} state
 */
export const badge = (state) => h("span", { class: `badge ${TONES[state] ?? ""}` }, label(state));

/**
 * Links to one of the appliance's objects.
 * @param {string} section
 * @param {string} id
 * @param {string} name
 */
export const link = (section, id, name) => h("a", { href: href(section, id) }, name);

/**
 * @param {string} instant
 * @param {(instant: string) => string} [write]
 */
export const time = (instant, write = ago) => h("time", { datetime: instant, title: instant }, write(instant));

/** @param {Child[]} children */
export const muted = (...children) => h("span", { class: "muted" }, children);

/** @param {([name: string, value: Child] | false)[]} pairs those with no value are left out */
export function facts(pairs, style = "facts") {
  const given = pairs.filter((pair) => pair !== false).filter(([, value]) => (Array.isArray(value) ? value.length > 0 : value || value === 0));
  return h("dl", { class: `card ${style}` }, given.map(([name, value]) => h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, value))));
}

/**
 * Shows how much of something is taken.
 * @param {string} name
 * @param {number} used
 * @param {number | undefined} limit
 * @param {(value: number) => string} write
 * @param {string} [note]
 */
export function gauge(name, used, limit, write, note) {
  const share = limit ? Math.min(1, used / limit) : 0;
  const meter = { role: "meter", "aria-label": name, "aria-valuenow": Math.round(100 * share), "aria-valuetext": `${write(used)} of ${write(limit ?? 0)}` };
  return h("div", { class: "gauge" },
    h("p", { class: "muted" }, name),
    h("p", {}, h("strong", {}, write(used)), !!limit && [" ", muted(`of ${write(limit)}`)]),
    !!limit && h("div", { class: share >= 0.9 ? "bar full" : "bar", ...meter }, h("span", { style: `width: ${(100 * share).toFixed(1)}%` })),
    note && h("p", { class: "muted small" }, note));
}

/**
 * Says that there is nothing to show, and how to make the first.
 * @param {string} title
 * @param {Child} about
 * @param {Record<string, string>} [examples] code, by the name of its tool
 */
export function empty(title, about, examples = {}) {
  return h("div", { class: "card empty", "data-key": "empty" }, h("p", { class: "title" }, title), h("p", { class: "muted" }, about),
    Object.entries(examples).map(([tool, code]) => h("figure", {}, h("figcaption", {}, tool), h("pre", {}, code))));
}

export const loading = () => h("div", { class: "card loading", role: "status", "aria-label": "Loading", "data-key": "loading" }, h("span"), h("span"), h("span"));

/**
 * @param {"bad" | "busy" | "rest"} tone
 * @param {Child[]} children
 */
export const notice = (tone, ...children) => h("div", { class: `notice ${tone}`, role: tone === "bad" && "alert", "data-key": `notice ${tone}` }, icon("warning"), h("p", {}, children));

/**
 * @param {unknown} error
 * @param {string} [next] what happens now
 */
export function failure(error, next = "") {
  const request = error instanceof ApiError && error.status >= 500 && error.requestId;
  return notice("bad", messageOf(error).replace(/\.?$/, "."), request && ` The request's ID is ${request}.`, next && ` ${next}`);
}
