// A build's log, followed until the build ends.
import { chunks, route, send } from "../api.js";
import { h, patch } from "../dom.js";
import { repeat, throttled, turns } from "../tasks.js";
import { plain } from "../text.js";
import { setback } from "./live.js";
import { notice } from "./parts.js";

const MAX_CHARACTERS = 256 << 10;

/** @param {AbortSignal} parent */
export function buildLog(parent) {
  const remarks = h("div", { class: "stack" });
  const screen = h("pre", { class: "card log", tabindex: 0, role: "region", "aria-label": "Build log" });
  const node = h("div", { class: "stack", hidden: true }, remarks, screen);
  const nextLog = turns(parent);
  let shown = "";

  /** @param {string} path */
  function follow(path) {
    const signal = nextLog();
    let [text, cut, ended] = ["", false, false];
    const draw = throttled(signal, () => {
      const atEnd = screen.scrollHeight - screen.scrollTop - screen.clientHeight < 40;
      patch(remarks, cut && notice("rest", "This is the end of a long log. For all of it, run ", h("code", {}, "ingle template logs"), "."));
      patch(screen, plain(text) || (ended ? "The build printed nothing." : "Waiting for output…"));
      if (atEnd) screen.scrollTop = screen.scrollHeight;
    });
    void draw();
    repeat(signal, 2000, async (turn) => {
      const response = await send("GET", path, { signal: turn, query: { follow: true } });
      text = ""; // the API sends a log from its start
      for await (const chunk of chunks(response)) {
        cut ||= text.length + chunk.length > MAX_CHARACTERS;
        text = (text + chunk).slice(-MAX_CHARACTERS);
        void draw();
      }
      ended = true;
      void draw();
      return "done";
    }, (error) => patch(remarks, setback(error)));
  }

  return {
    node,
    /**
     * @param {string} template
     * @param {number | undefined} version
     */
    show(template, version) {
      const path = version === undefined ? "" : route`templates/${template}/builds/${version}/log`;
      node.hidden = !path;
      if (path && path !== shown) follow(path);
      shown = path;
    },
  };
}
