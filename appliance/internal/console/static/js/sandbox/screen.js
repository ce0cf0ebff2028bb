// Wraps xterm.js, which is loaded only when a terminal is opened.
import { h } from "../dom.js";

const file = (/** @type {string} */ name) => new URL(`../../xterm/${name}`, import.meta.url).href;

/** Says whether this build has xterm.js. If that cannot be found out, opening a terminal will say why. */
export const isBundled = () => fetch(file("xterm.js"), { method: "HEAD" }).then(({ status }) => status !== 404, () => true);

/** @type {Promise<unknown> | undefined} */
let styled;

function loadStyles() {
  return (styled ??= new Promise((resolve) => {
    const link = document.head.appendChild(h("link", { rel: "stylesheet", href: file("xterm.css") }));
    link.onload = resolve;
    link.onerror = () => resolve((styled = undefined));
  }));
}

/**
 * Opens a terminal that fills an element. The guest can draw on it and no more: xterm.js has no
 * clipboard without an addon, window operations are off, and links and titles go nowhere.
 * @param {HTMLElement} element
 * @param {() => void} leave called at the keys that leave it
 */
export async function openScreen(element, leave) {
  /** @type {[typeof import("@xterm/xterm"), typeof import("@xterm/addon-fit"), unknown]} */
  const [{ Terminal }, { FitAddon }] = await Promise.all([import(file("xterm.js")), import(file("addon-fit.js")), loadStyles()]);
  const { fontFamily, color, backgroundColor } = getComputedStyle(element);
  const terminal = new Terminal({
    fontFamily, fontSize: 13, lineHeight: 1.2, scrollback: 5000, minimumContrastRatio: 4.5, windowOptions: {}, logLevel: "off",
    theme: { foreground: color, background: backgroundColor, cursor: "#fb923c", selectionBackground: "#57534e" },
  });
  terminal.parser.registerOscHandler(8, () => true); // a hyperlink's text stays, without the link
  terminal.attachCustomKeyEventHandler((event) => {
    const leaving = event.ctrlKey && !event.altKey && (event.key === "]" || event.code === "BracketRight");
    if (leaving && event.type === "keydown") {
      event.preventDefault();
      leave();
    }
    return !leaving;
  });
  const fitter = new FitAddon();
  terminal.loadAddon(fitter);
  terminal.open(element);
  terminal.textarea?.setAttribute("aria-describedby", "terminal-help");
  const fit = () => void (element.isConnected && fitter.fit());
  fit();
  const observer = new ResizeObserver(fit);
  observer.observe(element);
  return {
    terminal,
    close() {
      observer.disconnect();
      terminal.dispose();
    },
  };
}
