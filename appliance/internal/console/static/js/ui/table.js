// Draws lists of objects, a page at a time.
import { h } from "../dom.js";
import { button, muted } from "./parts.js";

export const PAGE_SIZE = 50;

/**
 * @template T
 * @typedef {[title: string, cell: (item: T) => Child, style?: "number" | "wide" | "action"]} Column
 */

/**
 * Makes a table. In a narrow window each row becomes a card, whose cells carry their titles.
 * @template T
 * @param {string} name
 * @param {(Column<T> | false)[]} allColumns
 * @param {T[]} items
 * @param {(item: T) => string | number} key
 */
export function table(name, allColumns, items, key) {
  const columns = allColumns.filter((column) => column !== false);
  return h("div", { class: "card table", "data-key": name }, h("table", { "aria-label": name },
    h("thead", {}, h("tr", {}, columns.map(([title, , style]) => h("th", { scope: "col", class: style }, h("span", { class: style === "action" && "unseen" }, title))))),
    h("tbody", {}, items.map((item) => h("tr", { "data-key": key(item) },
      columns.map(([title, cell, style]) => h("td", { class: style, "data-title": title }, cell(item))))))));
}

/** Remembers the way through a list, since the API's cursors only lead on. */
export class Pager {
  /** @type {string[]} */
  #trail = [];

  /** @param {string[]} words on the buttons that lead back and on */
  constructor(words = ["Previous", "Next"]) {
    this.words = words;
  }

  get cursor() {
    return this.#trail.at(-1);
  }

  reset() {
    this.#trail = [];
  }

  /**
   * @param {string | undefined} next the cursor after the page that is shown
   * @param {() => void} turned
   */
  controls(next, turned) {
    const shown = this.#trail;
    const turn = (/** @type {string[]} */ trail) => () => {
      this.#trail = trail;
      turned();
    };
    const [back = "", on = ""] = this.words;
    return (shown.length > 0 || !!next) && h("div", { class: "pager", "data-key": "pager" },
      muted(`Page ${shown.length + 1}`),
      button(back, turn(shown.slice(0, -1)), { off: shown.length === 0 && "This is the first page." }),
      button(on, turn([...shown, next ?? ""]), { off: !next && "This is the last page." }));
  }
}
