// The terminal.
import assert from "node:assert/strict";
import { eventually } from "./browser.mjs";

const screen = (page) => page.locator(".xterm-rows");
const shells = async (web) => (await web.api("GET", "sandboxes/refactor-agent/commands")).items.filter((command) => !command.exit).length;

export async function typing(web) {
  const { page } = web;
  await web.api("POST", "sandboxes/refactor-agent/pause");
  await web.hurry();
  await web.role("tab", "Terminal").click();
  await web.tabTo(web.role("button", "Wake and open terminal"));
  await page.keyboard.press("Enter");
  await web.sees("to move the focus out of the terminal");
  await web.sees("#", screen(page));

  // The first write is accepted but its answer is lost, and the keys behind it wait.
  web.excuse(/ERR_FAILED/);
  await page.route(/\/stdin\?/, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await page.keyboard.type("echo abcxyz-$((6*7))-é $TERM\n");
  await web.sees("abcxyz-42-é xterm-256color", screen(page));

  await page.keyboard.press("Control+]");
  assert.ok(await web.isFocused(web.role("button", "Close terminal")));
  await web.role("tab", "Details").click();
  await web.role("tab", "Terminal").click();
  await web.sees("xyz-42", screen(page));
}

export async function pausedUnderIt(web) {
  const { page } = web;
  const rows = () => screen(page).locator("> div").count();
  const before = await rows();
  // The window is resized before the page has learnt of the pause, as when its tab comes back.
  await web.hide(true);
  await web.api("POST", "sandboxes/refactor-agent/pause");
  const answered = page.waitForResponse(/\/v1\/sandboxes\/[^/]+(\/commands\/[^/]+\/resize)?$/);
  await page.setViewportSize({ width: 1000, height: 900 });
  await answered;
  assert.equal((await web.api("GET", "sandboxes/refactor-agent")).state, "paused", "a new size woke it");
  await web.hide(false);
  await web.sees("What you type waits");
  await page.setViewportSize({ width: 1280, height: 1000 });
  await eventually("the terminal has grown", async () => (await rows()) > before);
  await page.locator(".xterm").click();
  await page.keyboard.type("echo held-$((2+3))\n");
  assert.equal((await web.api("GET", "sandboxes/refactor-agent")).state, "paused", "a new size woke it");
  await web.role("button", "Resume refactor-agent").click();
  await web.sees("held-5", screen(page));
  await eventually("the guest has the new size", async () => (await web.sh("stty -F /dev/pts/0 size")).stdout.startsWith(`${await rows()} `));
}

export async function escapes(web) {
  const { page } = web;
  await web.context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.locator(".xterm").click();
  const sequences = String.raw`\033]0;owned\007\033]52;c;b3duZWQ=\007\033[8;5;5t\033]8;;${web.origin}/health\007link-%s\033]8;;\007 \033[38;2;90;200;120m%s\033[0m\n`;
  const pasted = `clear; printf '${sequences}' text '${web.markup}'`;
  await page.evaluate((text) => navigator.clipboard.writeText(text), pasted);
  await page.keyboard.press("Control+Shift+V");
  await page.keyboard.press("Enter");
  await web.sees(`link-text ${web.markup}`, screen(page));
  const { x, y, height } = await screen(page).locator("> div", { hasText: "link-text" }).boundingBox(); // a redraw replaces all within a row
  await page.mouse.move(x + 10, y + height / 2);
  await page.mouse.click(x + 12, y + height / 2); // a link would ask in a dialog
  assert.equal(await page.title(), "refactor-agent · Ingle");
  assert.equal(await page.evaluate("navigator.clipboard.readText()"), pasted);
  assert.equal(web.context.pages().length, 1);
  await web.inspect("terminal");

  web.excuse(/status of 409.*\/resize\)$/); // the size that inspect put back may arrive after the shell has gone
  await page.keyboard.type("exit 7\n");
  await web.sees("The shell exited with code 7.");
  assert.ok(await web.isFocused(web.role("button", "Open terminal")));
}

export async function hangUp(web) {
  await web.page.keyboard.press("Enter");
  await web.sees("to move the focus out of the terminal");
  const other = await web.context.newPage();
  await web.go("sandboxes/refactor-agent?tab=terminal", other);
  await web.signIn("team_admin", other);
  await other.getByRole("button", { name: "Open terminal" }).click();
  await web.sees("#", screen(other));
  assert.equal(await shells(web), 2);
  await other.close();
  await eventually("a closed tab's shell has ended", async () => (await shells(web)) === 1);
  await web.role("link", "Templates").click();
  await eventually("a page that was left has no shell", async () => (await shells(web)) === 0);

  // Other tabs' terminals would hold these.
  await web.page.evaluate(() => [0, 1, 2].forEach((slot) => navigator.locks.request(`ingle.terminal.${slot}`, () => new Promise(() => {}))));
  await web.go("sandboxes/refactor-agent?tab=terminal");
  await web.role("button", "Open terminal").click();
  await web.sees("3 terminals open already");
  await web.role("tab", "Details").click();

  // What a build without xterm.js serves.
  web.excuse(/status of 404/);
  await web.page.route("**/console/xterm/*", (route) => route.fulfill({ status: 404 }), { times: 1 });
  await web.role("tab", "Terminal").click();
  await web.sees("This build has no terminal");
}
