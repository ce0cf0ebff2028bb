// A part of a page that keeps itself current.
import { isFinal } from "../api.js";
import { h, patch } from "../dom.js";
import { repeat, sleep } from "../tasks.js";
import { failure, loading } from "./parts.js";

/**
 * Says what went wrong with a task that `repeat` runs.
 * @param {unknown} error
 */
export const setback = (error) => failure(error, isFinal(error) ? "" : "Trying again…");

/**
 * Loads and draws something every few seconds. Through a passing failure it keeps what it has, and says so.
 * @template T
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {(data: T) => Child} draw
 * @param {() => Child} [instead] goes above the reason, if there is nothing to draw
 */
export function live(signal, load, draw, instead) {
  const node = h("div", { class: "stack" }, loading());
  /** @type {{ data: T } | undefined} */
  let last;
  const refresh = repeat(signal, 2000, async (turn) => {
    const started = performance.now();
    const data = await load(turn);
    turn.throwIfAborted();
    last = { data };
    patch(node, draw(data));
    // What is costly to load is loaded less often.
    await sleep(Math.min(4 * (performance.now() - started), 15_000), turn);
  }, (error) => patch(node, last && !isFinal(error) ? [setback(error), draw(last.data)] : [instead?.(), setback(error)]));
  return { node, refresh };
}
