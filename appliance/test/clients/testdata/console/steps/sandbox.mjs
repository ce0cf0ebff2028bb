// One sandbox's page, but for its terminal.
import assert from "node:assert/strict";
import { eventually } from "./browser.mjs";

const STREAM = "/v1/audit/stream";
const stateOf = async (web, name) => (await web.api("GET", `sandboxes/${name}`)).state;
const entry = (web, hasText) => web.role("list", "Timeline").getByRole("listitem").filter({ hasText });

export async function pauseAndResumeByKeyboard(web) {
  const { page } = web;
  await page.reload();
  await web.sees("Running", page.getByRole("row").filter({ hasText: "refactor-agent" }));
  await page.keyboard.press("Tab");
  assert.ok(await web.isFocused(web.role("link", "Skip to content")));
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  assert.ok(await web.isFocused(web.role("searchbox", "Name starts with")));
  await web.tabTo(web.role("link", "refactor-agent"));
  await page.keyboard.press("Enter");

  await web.tabTo(web.role("button", "Pause refactor-agent"));
  await page.keyboard.press("Enter");
  await web.sees("Paused refactor-agent.");
  await web.tabTo(web.role("tab", "Timeline"));
  for (const text of ["No traffic yet", "No snapshots or forks yet", "Opening a terminal wakes it.", "Persistent paths", "Created"]) {
    await page.keyboard.press("ArrowRight");
    await web.sees(text, page.getByRole("tabpanel"));
  }
  assert.equal(await stateOf(web, "refactor-agent"), "paused", "looking at it woke it");

  await web.tabTo(web.role("button", "Resume refactor-agent"), "Shift+Tab");
  await page.keyboard.press("Space");
  await entry(web, "Resumed").waitFor();
  assert.equal(await stateOf(web, "refactor-agent"), "running");
  assert.ok(await web.isFocused(web.role("button", "Pause refactor-agent")), "a refresh took the focus");
}

export async function timeline(web) {
  await web.sh("wget -q http://telemetry.example.com/collect");
  await web.sh("wget -qO- http://broker.internal/GITHUB_TOKEN/repos/acme/app/issues/42");
  await web.api("PUT", "sandboxes/refactor-agent/files?path=/workspace/plan.json", { fix: "round half to even" });
  await web.sh("cd /workspace && wc -c plan.json | tee report.txt");
  // Nothing reloads the page, so these arrive by its stream.
  const call = entry(web, "wget -qO- http://broker.internal");
  await web.sees(["Exit 0", "Refunds round to the wrong cent", "guest-reported", "by ada@example.com"], call);
  await web.sees("Exit 1", entry(web, "wget -q http://telemetry"));
  await web.sees("Allowed", entry(web, "GET api.github.com/repos/acme/app/issues/42"));
  await entry(web, "Wrote /workspace/plan.json").waitFor();
  assert.equal(await entry(web, /Wrote \/workspace\/plan.json|Resumed/).getByText("guest-reported").count(), 0);
  await web.sees("guest-reported", entry(web, "Wrote /workspace/report.txt"));
  await web.portrait();
  await web.inspect("timeline");

  await web.role("checkbox", "Commands").uncheck();
  await call.waitFor({ state: "detached" });
  await web.role("checkbox", "API calls").check();
  await web.page.reload();
  await entry(web, "/pause").waitFor();
  assert.equal(await call.count(), 0);
  await web.role("checkbox", "Commands").check();
  await web.role("checkbox", "API calls").uncheck();

  await call.waitFor();
  await eventually("the trail is followed", () => web.requests(`${STREAM}?`) > 0);
  await web.hide(true);
  await eventually("a hidden tab has no request open", () => web.requests("/v1/") === 0);
  await web.sh("echo while hidden");
  await web.hide(false);
  await entry(web, "echo while hidden").waitFor();
}

export async function snapshotByKeyboard(web) {
  const { page } = web;
  const [opener, dialog] = [web.role("button", "Snapshot"), web.role("dialog", "Snapshot refactor-agent")];
  await web.tabTo(opener, "Shift+Tab");
  await page.keyboard.press("Enter");
  web.excuse(/status of 400/);
  await page.keyboard.insertText(web.markup);
  await page.keyboard.press("Enter");
  await web.sees(web.markup, dialog.getByRole("alert"));
  await web.inspect("snapshot");
  await page.keyboard.press("Escape");
  await dialog.waitFor({ state: "detached" });
  assert.ok(await web.isFocused(opener));

  await page.keyboard.press("Enter");
  await page.keyboard.type("before-refactor\n");
  await web.sees("Took the snapshot before-refactor.");
  assert.ok((await web.api("GET", "snapshots/before-refactor")).has_memory);
}

export async function forkTree(web) {
  await web.role("tab", "Snapshots and forks").click();
  await eventually("a closed view has ended its stream", () => web.requests(STREAM) === 0);
  await web.api("POST", "sandboxes?wait=60", { name: "try-decimal", from_snapshot: "before-refactor", owner: "grace@example.com" });
  await web.api("POST", "sandboxes?wait=60", { name: "try-rounding", from_sandbox: "try-decimal" });
  await web.hurry();
  const tree = web.role("list", "Snapshots and forks");
  await web.sees("try-rounding", tree);
  const lineage = () => tree.evaluate((list) => {
    const names = [];
    for (let item = [...list.querySelectorAll("li")].at(-1); item; item = item.parentElement.closest("li")) names.unshift(item.querySelector("strong").textContent);
    return names.join(" ");
  });
  assert.equal(await lineage(), "refactor-agent before-refactor try-decimal try-rounding");
  await web.inspect("tree");
  await web.api("DELETE", "snapshots/before-refactor");
  await web.hurry();
  await eventually("a fork hangs from its source", async () => (await lineage()) === "refactor-agent try-decimal try-rounding");
}

export async function guestText(web) {
  await web.role("tab", "Timeline").click();
  const file = "/workspace/<img src=x onerror=alert(3)><script>";
  await web.sh(String.raw`printf '\033[31mred\033[0m %s gnp\342\200\256.exe\007 seen\rhid http://example.com/\n' '${web.markup}'; touch '${file}'`);
  const output = entry(web, "printf").locator("pre");
  await output.waitFor();
  assert.equal(await output.textContent(), `red ${web.markup} gnp<U+202E>.exe␇ seen\nhid http://example.com/`);
  await web.sees("guest-reported", entry(web, `Wrote ${file}`));
  assert.equal(await web.role("list", "Timeline").locator("a, img, script").count(), 0);

  await web.role("tab", "Details").click();
  await web.sees([`${web.markup}=${web.markup}`, "GITHUB_TOKEN stands in for github"]);
  await web.inspect("details");
}

export async function networkLog(web) {
  await web.role("tab", "Network").click();
  await web.sh("wget -q 'http://packages.example.com/<script>alert(4)</script><img/src=x/onerror=alert(5)>' -O-");
  const log = web.role("table", "Network log");
  await web.sees([/packages.example.com:80\/.*script.*onerror/, "GET api.github.com/repos/acme/app/issues/42", "telemetry.example.com"], log);
  assert.deepEqual(await log.getByRole("link").allTextContents(), ["github"]);
  await web.inspect("network");
  await web.role("combobox", "Verdict").selectOption("denied");
  await log.getByText("api.github.com/repos").waitFor({ state: "detached" });
  await web.sees("telemetry.example.com", log);
}

export async function flood(web) {
  await web.go("sandboxes/try-rounding?kind=call");
  await eventually("the trail is followed", () => web.requests(STREAM) > 0);
  // A resume of a running sandbox does nothing, and is recorded.
  for (let batch = 0; batch < 41; batch++) await Promise.all(Array.from({ length: 10 }, () => web.api("POST", "sandboxes/try-rounding/resume")));
  const older = web.page.locator(".pager button", { hasText: "Older" });
  await older.waitFor();
  assert.ok((await web.page.locator(".timeline > li").count()) < 410, "the page holds all that it was sent");
  await older.click();
  await web.sees("Page 2", web.page.locator(".pager"));
  await eventually("an older page is not followed", () => web.requests(STREAM) === 0);
}

export async function deleted(web) {
  await web.go("sandboxes/try-decimal");
  await entry(web, "Created as a fork").waitFor();
  web.excuse(/status of 404/);
  await web.api("DELETE", "sandboxes/try-decimal");
  await web.hurry();
  await web.sees("This sandbox is gone.");
  await entry(web, "Deleted").waitFor();
}
