// Builds and updates the page. All text passes through here, and none is ever parsed as HTML.
import { visible } from "./text.js";

const HANDLERS = /** @type {const} */ (["onclick", "onchange", "oninput", "onsubmit", "onkeydown", "onclose"]);

/** @typedef {Record<string, string | number | boolean | undefined | ((event: never) => unknown)>} Props */

/**
 * Makes an element. A prop that is a function is one of HANDLERS, and any other is an attribute.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props} [props]
 * @param {Child[]} children
 */
export function h(tag, props = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : visible(String(value)));
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/**
 * @param {Child} child
 * @returns {Node[]}
 */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  if (child === false || child === null || child === undefined || child === "") return [];
  return [document.createTextNode(visible(String(child)))];
}

/**
 * Replaces an element's children.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

/**
 * Makes an element's children look like new ones while keeping the old nodes, and so the focus,
 * the selection and what is unfolded. Children that come and go are matched by their data-key.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const unused = Map.groupBy([...parent.childNodes].reverse(), identity);
  const wanted = nodes(children).map((fresh) => {
    const old = unused.get(identity(fresh))?.pop();
    if (old) update(old, fresh);
    return old ?? fresh;
  });
  for (const group of unused.values()) for (const node of group) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node */
function identity(node) {
  return `${node.nodeName} ${node instanceof Element ? (node.getAttribute("data-key") ?? "") : ""}`;
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (fresh instanceof HTMLElement) for (const name of HANDLERS) Object.assign(old, { [name]: fresh[name] });
  patch(old, [...fresh.childNodes]);
}
