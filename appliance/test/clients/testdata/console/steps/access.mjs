// Signing in and out, teams, and what each role is offered.
import assert from "node:assert/strict";

const background = (web) => web.page.evaluate("getComputedStyle(document.body).backgroundColor");
const stored = (web) => web.page.evaluate("JSON.stringify([{ ...sessionStorage }, { ...localStorage }, document.cookie])");
const sessionOf = (web) => web.page.evaluate("sessionStorage.getItem('ingle.session')");

async function expectEnded(web, token) {
  await web.role("heading", "Sign in").waitFor();
  assert.doesNotMatch(await stored(web), /ingle_session_/);
  await assert.rejects(web.api("GET", "caller", undefined, token), /401/, "the session has outlived its sign-out");
  await web.sees("You have signed out.");
}

export async function signIn(web) {
  const { page } = web;
  await page.goto(web.origin);
  assert.equal(page.url(), `${web.origin}/console/`);
  await web.role("heading", "Sign in").waitFor();
  await page.keyboard.insertText("not a kéy");
  await page.keyboard.press("Enter");
  await web.sees("That is not an API key");
  web.excuse(/status of 401/);
  await page.keyboard.insertText(`ingle_key_${"x".repeat(52)}`);
  await page.keyboard.press("Enter");
  await page.getByRole("alert").filter({ hasText: /key/, hasNotText: "That is not an API key" }).waitFor();
  await web.inspect("sign-in");

  const light = await background(web);
  await page.emulateMedia({ colorScheme: "dark" });
  const dark = await background(web);
  assert.notEqual(dark, light);
  await web.tabTo(web.role("radio", "System theme"));
  await page.keyboard.press("ArrowRight");
  assert.equal(await background(web), light);
  await page.emulateMedia({ colorScheme: "light" });
  await page.keyboard.press("ArrowRight");

  await web.signIn("operator");
  await page.reload();
  await web.sees("Operator ·");
  assert.equal(await background(web), dark);
  await web.role("radio", "System theme").check();
  const { vmm } = await (await fetch(`${web.origin}/health`)).json();
  assert.equal(await page.getByText("VMs are emulated.").count(), vmm.emulated ? 1 : 0);

  assert.match(await stored(web), /ingle_session_/);
  assert.ok(!(await stored(web)).includes(web.keys.operator) && !(await page.content()).includes(web.keys.operator));
  assert.deepEqual(await web.context.cookies(), []);
  await assert.rejects(page.evaluate("document.createElement('p').innerHTML = '<b></b>'"), /TrustedHTML/);
  web.excuse(/TrustedHTML/);
}

export async function emptyTeam(web) {
  await web.role("combobox", "Team").selectOption({ label: "research" });
  await web.sees(["No sandboxes yet", "ingle sandbox create", 'resource "ingle_sandbox"']);
  await web.inspect("empty");
  for (const [section, text] of [["Templates", "ingle template create"], ["Secrets", "ingle secret create"], ["Capacity", "Nothing has run this month"]]) {
    await web.role("link", section).click();
    await web.sees(text);
  }
}

export async function signOut(web) {
  const token = await sessionOf(web);
  web.excuse(/status of 404/);
  await web.api("DELETE", "teams/research", undefined, web.keys.operator); // the chosen team
  await web.role("button", "Sign out").click();
  await expectEnded(web, token);
}

export async function backToSignIn(web) {
  await web.go("sandboxes");
  web.excuse(/status of 503/);
  await web.page.route("**/v1/caller", (route) => route.fulfill({ status: 503 }));
  await web.page.getByLabel("API key").fill(web.keys.team_admin);
  await web.page.keyboard.press("Enter");
  await web.sees("answered with status 503");
  const token = await sessionOf(web);
  await web.role("button", "Back to sign-in").click();
  await expectEnded(web, token);
  await web.page.unrouteAll({ behavior: "wait" });
  await web.signIn("team_admin");
  assert.equal(await web.role("combobox", "Team").count(), 0);
}

export async function readOnly(web) {
  await web.role("button", "Sign out").click();
  await web.go("sandboxes/refactor-agent?tab=terminal");
  await web.signIn("read_only");
  await web.sees("Your key is read-only.");
  for (const name of ["Pause refactor-agent", "Snapshot", "Open terminal"]) {
    assert.ok(await web.role("button", name).isDisabled(), name);
    await web.role("button", name).press("Enter"); // a call would be refused, which is a complaint
  }
  assert.equal(await web.page.locator("dialog, .xterm").count(), 0);
  await web.role("tab", "Timeline").click();
  await web.role("list", "Timeline").waitFor();
  await web.role("link", "Capacity").click();
  await web.role("table", "Usage by owner").waitFor();
  await web.go("sandboxes");
  await web.role("table", "Sandboxes").waitFor();
  assert.equal(await web.page.getByRole("main").getByRole("button").count(), 0);

  web.excuse(/status of 401/);
  await web.api("DELETE", "api-keys/read_only");
  await web.hurry();
  await web.sees("Your session has ended:");
}

export async function sandboxUser(web) {
  await web.signIn("sandbox_user");
  await web.role("link", "try-decimal").click();
  await web.sees("Created as a fork");
  await web.role("tab", "Snapshots and forks").click();
  await web.sees("Deleted, or not yours to see");
  await web.role("tab", "Details").click();
  await web.sees("Persistent paths");
  await web.role("link", "Capacity").click();
  await web.sees("A sandbox user cannot see the team's usage.");
  await web.api("POST", "grants", { principal: "grace@example.com", secret: "github" });
  await web.go("secrets/github");
  await web.sees("Only its owner");
  await web.role("button", "Sign out").click();
  await web.signIn("team_admin");
}
