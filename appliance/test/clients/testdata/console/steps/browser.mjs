// A browser on the console, which notes all that it should never do.
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import axe from "axe-core";
import { chromium } from "playwright-core";

const { INGLE_ENDPOINT: origin, INGLE_API_KEY: operator, INGLE_TEST_SCREENSHOTS: pictures } = process.env;
const PATIENCE_MS = 240_000;
const WIDE = { width: 1280, height: 804 };
const NARROW = { width: 375, height: 800 };

export async function eventually(what, holds) {
  for (const deadline = Date.now() + PATIENCE_MS; !(await holds()); await sleep(50)) {
    assert.ok(Date.now() < deadline, `timed out waiting until ${what}`);
  }
}

export async function openConsole(given) {
  const browser = await chromium.launch({ executablePath: given.chromium, args: ["--disable-gpu", "--disable-quic"] });
  const context = await browser.newContext({ viewport: WIDE, colorScheme: "light", reducedMotion: "reduce", deviceScaleFactor: pictures ? 1.25 : 1 });
  context.setDefaultTimeout(PATIENCE_MS);
  return new Web(browser, context, await context.newPage(), given);
}

class Web {
  origin = origin;
  #complaints = [];
  #excused = [];
  #open = new Set();

  constructor(browser, context, page, given) {
    Object.assign(this, { context, page, markup: given.markup, keys: { ...given, operator }, close: () => browser.close() });
    context.on("request", (request) => {
      this.#open.add(request);
      if (new URL(request.url()).origin !== origin) this.#complaints.push(`a request to ${request.url()}`);
    });
    for (const end of ["requestfinished", "requestfailed"]) context.on(end, (request) => this.#open.delete(request));
    page.on("domcontentloaded", () => this.#open.clear()); // a reload can end requests without a word
    context.on("weberror", (error) => this.#complaints.push(error.error().stack));
    context.on("dialog", (dialog) => {
      this.#complaints.push(`a dialog: ${dialog.message()}`);
      return dialog.dismiss();
    });
    // A breach of the page's policy is logged as an error too.
    context.on("console", (message) => {
      if (["error", "warning"].includes(message.type())) this.#complaints.push(`${message.text()} (${message.location().url})`);
    });
  }

  /** Allows for a line that the step makes Chromium log, such as that of a request that is refused. */
  excuse(pattern) {
    this.#excused.push(pattern);
  }

  expectNoComplaint() {
    assert.deepEqual(this.#complaints.splice(0).filter((text) => !this.#excused.some((excuse) => excuse.test(text))), []);
    this.#excused = [];
  }

  /** Counts the requests in progress whose URL holds a text. */
  requests(text) {
    return [...this.#open].filter((request) => request.url().includes(text)).length;
  }

  /** Calls the API from outside the browser, by default as the team's admin. */
  async api(method, route, json, key = this.keys.team_admin) {
    const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
    const response = await fetch(`${origin}/v1/${route}`, { method, headers, body: json && JSON.stringify(json) });
    const text = await response.text();
    assert.ok(response.ok, `${method} ${route}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  }

  sh(command, sandbox = "refactor-agent") {
    return this.api("POST", `sandboxes/${sandbox}/exec`, { command });
  }

  go(place, page = this.page) {
    return page.goto(`${origin}/console/#/${place}`);
  }

  /** Has the page refresh now, as it does when its tab comes back, where a step is not about its own refreshing. */
  hurry() {
    return this.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))");
  }

  /** Tells the page that its tab is hidden or shown, since headless Chromium never hides one. */
  hide(hidden) {
    return this.page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, hidden);
  }

  role(role, name) {
    return this.page.getByRole(role, { name, exact: true });
  }

  /** Waits until the page, or a part of it, shows each text. */
  async sees(texts, within = this.page.locator("body")) {
    for (const text of [texts].flat()) await within.getByText(text).filter({ visible: true }).first().waitFor();
  }

  async signIn(role, page = this.page) {
    await page.getByLabel("API key").fill(this.keys[role]);
    await page.keyboard.press("Enter");
    await page.getByRole("navigation").waitFor();
  }

  isFocused(target) {
    return target.evaluate((element) => element === document.activeElement);
  }

  /** Presses Tab until the focus is on a control, which must then show a ring. */
  async tabTo(target, key = "Tab") {
    await target.waitFor();
    for (let presses = 0; !(await this.isFocused(target)); presses++) {
      assert.ok(presses < 40, `${key} does not reach ${target}`);
      await this.page.keyboard.press(key);
    }
    assert.equal(await target.evaluate((element) => getComputedStyle(element).outlineStyle), "solid");
  }

  async picture(name) {
    if (pictures) await this.page.screenshot({ path: join(pictures, `${name}.png`), fullPage: name.endsWith("-narrow") });
  }

  /** Takes the README's picture, once the page is at rest. */
  async portrait() {
    if (!pictures) return;
    await this.page.locator(".toast").last().waitFor({ state: "detached" });
    await this.page.getByRole("heading", { level: 1 }).click();
    await this.picture("console");
  }

  /** Checks what is shown: with axe in both themes, for markup that was obeyed, and in a narrow window. */
  async inspect(name) {
    const { page } = this;
    await page.getByRole("status", { name: "Loading" }).first().waitFor({ state: "detached" });
    assert.equal(await page.locator("body script, img[src=x], [onerror]").count(), 0);
    if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
    // Only colours differ in the dark.
    for (const [colorScheme, runOnly] of [["dark", ["color-contrast"]], ["light", undefined]]) {
      await page.emulateMedia({ colorScheme });
      await this.picture(`${name}-${colorScheme}`);
      const faults = await page.evaluate(async (options) => {
        const { violations } = await window.axe.run(options);
        return violations.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html}: ${failureSummary}`));
      }, { runOnly, preload: false, resultTypes: ["violations"] });
      assert.deepEqual(faults, [], `${name}, ${colorScheme}`);
    }
    await page.setViewportSize(NARROW);
    await this.picture(`${name}-narrow`);
    assert.ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), `${name} is wider than a narrow window`);
    await page.setViewportSize(WIDE);
  }

  async describe() {
    console.error(this.#complaints, `${this.page.url()} shows:\n${(await this.page.locator("body").innerText()).slice(0, 4000)}`);
    await this.picture("failure");
  }
}
