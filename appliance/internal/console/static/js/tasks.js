// Runs the work that keeps a page current. A browser allows six HTTP/1.1 connections to a host
// across all of its tabs, so that work ends with its view, and rests while the tab is hidden.
import { isFinal } from "./api.js";

/**
 * Waits, but not past an abort.
 * @param {number} ms
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function sleep(ms, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", wake);
  });
}

/**
 * Returns a function that gives a new signal and aborts the one that it gave before.
 * @param {AbortSignal} parent aborts them all
 */
export function turns(parent) {
  let turn = new AbortController();
  parent.addEventListener("abort", () => turn.abort(), { once: true });
  return () => {
    turn.abort();
    turn = new AbortController();
    if (parent.aborted) turn.abort();
    return turn.signal;
  };
}

/**
 * Runs a task again and again while the tab is visible, until it returns "done" or is refused for good.
 * @param {AbortSignal} parent
 * @param {number} restMs the least time between runs
 * @param {(signal: AbortSignal) => Promise<"done" | void>} task
 * @param {(error: unknown) => void} failed
 * @returns {() => void} starts it afresh, at once
 */
export function repeat(parent, restMs, task, failed) {
  const nextTurn = turns(parent);
  let done = false;
  async function run() {
    const signal = nextTurn();
    while (!signal.aborted && !document.hidden && !done) {
      try {
        if ((await task(signal)) === "done" && !signal.aborted) done = true;
      } catch (error) {
        if (signal.aborted) return;
        done = isFinal(error);
        failed(error);
      }
      await sleep(restMs, signal);
    }
  }
  document.addEventListener("visibilitychange", run, { signal: parent });
  queueMicrotask(run);
  return () => {
    done = false;
    void run();
  };
}

/**
 * Returns a function that calls draw soon, and at most five times a second.
 * @param {AbortSignal} signal
 * @param {() => void} draw
 */
export function throttled(signal, draw) {
  let [waiting, last] = [false, -Infinity];
  return async () => {
    if (waiting) return;
    waiting = true;
    await sleep(Math.max(0, last + 200 - performance.now()), signal);
    waiting = false;
    if (!signal.aborted) draw();
    last = performance.now();
  };
}
