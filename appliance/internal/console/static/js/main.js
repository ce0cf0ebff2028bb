// Starts the console, and draws it anew when the session or the place changes.
import { get, statusOf } from "./api.js";
import { fill, h } from "./dom.js";
import { frame, signOut } from "./frame.js";
import { capacityPage } from "./pages/capacity.js";
import { sandboxPage } from "./pages/sandbox.js";
import { sandboxesPage } from "./pages/sandboxes.js";
import { secretPage, secretsPage } from "./pages/secrets.js";
import { signInPage } from "./pages/sign-in.js";
import { templatePage, templatesPage } from "./pages/templates.js";
import { current, href } from "./router.js";
import * as session from "./session.js";
import { repeat, turns } from "./tasks.js";
import { applyTheme } from "./theme.js";
import { button, empty, failure, heading, loading } from "./ui/parts.js";

/** @type {Map<string, ((view: View) => Child)[]>} Each section's list, and its page for one object. */
const PAGES = new Map([
  ["sandboxes", [sandboxesPage, sandboxPage]],
  ["templates", [templatesPage, templatePage]],
  ["secrets", [secretsPage, secretPage]],
  ["capacity", [capacityPage]],
]);

const nextSession = turns(new AbortController().signal);

/** @param {string} reason why the last session ended */
function start(reason) {
  const signal = nextSession();
  if (!session.token()) return signInPage(reason);
  const focused = document.activeElement?.id;
  const waiting = h("main", { class: "alone" }, loading());
  fill(document.body, waiting);
  repeat(signal, 3000, async (turn) => {
    const [caller, health] = await Promise.all([get("caller", turn), get("/health", turn)]);
    show(signal, caller, health);
    if (focused) document.getElementById(focused)?.focus(); // the team switch is drawn anew too
    return "done";
  }, (error) => {
    // The chosen team is gone, or the caller is no longer an operator.
    if (session.team() && [403, 404].includes(statusOf(error))) session.switchTeam(null);
    else fill(waiting, failure(error), button("Back to sign-in", signOut));
  });
}

/**
 * @param {AbortSignal} signal
 * @param {Caller} caller
 * @param {Health} health
 */
function show(signal, caller, health) {
  const { main, markSection } = frame(signal, caller, health);
  const nextPage = turns(signal);
  const draw = () => {
    const { section, ref, query } = current();
    // A browser would resolve dots in a route, and so ask for something else.
    const page = /^\.\.?$/.test(ref) ? undefined : PAGES.get(section)?.[ref ? 1 : 0];
    markSection(section);
    fill(main, (page ?? missingPage)({ signal: nextPage(), caller, ref, query }));
  };
  draw();
  addEventListener("hashchange", () => {
    draw();
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }, { signal });
}

function missingPage() {
  return [heading("No such page"), empty("Nothing is at this address", h("a", { href: href("sandboxes") }, "Go to the sandboxes"))];
}

try {
  applyTheme();
  session.onChange(start);
  start("");
} catch (error) {
  fill(document.body, h("main", { class: "alone" }, failure(error, "The console needs a current browser that lets this site store data.")));
}
