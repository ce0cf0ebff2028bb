// The lists, and the pages of templates, secrets and capacity.
import assert from "node:assert/strict";
import { eventually } from "./browser.mjs";

const row = (web, hasText) => web.page.getByRole("row").filter({ hasText });

/** Reads a row's figures by their columns' titles. */
const figures = (tr) => tr.evaluate(({ cells }) => Object.fromEntries([...cells].map((cell) => [cell.dataset.title, Number(cell.textContent)])));
const near = (shown, wanted, within) => assert.ok(shown > 0 && Math.abs(shown - wanted) <= within, `the page has ${shown} for ${wanted}`);
// At the prices that console_test.go sets.
const costOf = (vcpuHours, gibHours) => 0.5 * vcpuHours + 2 * gibHours;

export async function buildLog(web) {
  await web.role("link", "Templates").click();
  await web.sees("Building", row(web, "toolchain"));
  await web.sees("code-interpreter", web.role("table", "Built-in templates"));
  await web.inspect("templates");
  await web.role("link", "toolchain").click();
  const log = web.role("region", "Build log");
  await web.sees(`built ${web.markup}`, log);
  assert.doesNotMatch(await log.textContent(), /42 tests failed|␛/);
  await web.sh("wget -qO- http://packages.example.com/finish");
  await web.sees("42 tests failed", log);
  await eventually("the log has ended", () => web.requests("/log?") === 0);
  await web.hurry();
  await web.sees("42 tests failed", web.page.getByRole("alert"));
  assert.doesNotMatch(await log.textContent(), /\ufffd/);
  await web.inspect("template");
}

export async function secrets(web) {
  await web.role("link", "Secrets").click();
  await web.sees(["3 sandboxes", "api.github.com"], row(web, "github"));
  await web.inspect("secrets");
  await web.role("link", "github").click();
  await web.sees(["refactor-agent", "try-decimal", "GITHUB_TOKEN"], web.role("table", "Sandboxes that have it"));
  await web.sees(["refactor-agent", "GET api.github.com/repos/acme/app/issues/42"], web.role("table", "Network log"));
  await web.inspect("secret");
}

export async function capacity(web) {
  await web.role("link", "Capacity").click();
  await web.sees(["Ready", "3 sandboxes, 3 running", "3 of 20", "768 MiB of 4 GiB"]);
  await web.sees(["ada@example.com", "Total"], web.role("table", "Usage by owner"));
  const total = await figures(row(web, "Total"));
  near(total["GiB-hours"], total["vCPU-hours"] / 4, 0.001);
  near(total.Cost, costOf(total["vCPU-hours"], total["GiB-hours"]), 0.002);
  await web.inspect("capacity");
}

// One host cannot be lost, so the real answer is amended as a fleet's would read.
export async function lostHost(web) {
  const real = await web.api("GET", "sandboxes/try-decimal");
  const at = real.created_at;
  const json = {
    ...real, host_lost: true, failover: true, storage: { saved_here: false, uploaded: true }, recovery_point_at: at,
    last_recovery: { cause: "host_lost", at, from_host: "old", saved_at: at, lost_seconds: 42 },
  };
  await web.page.route(`**/v1/sandboxes/${real.id}`, (route) => route.fulfill({ json }));
  await web.go(`sandboxes/${real.id}`);
  await web.role("tab", "Details").click();
  await web.sees([`Its host, ${real.host_name}, is lost`, "In the bucket alone", "Failover", "Host old was lost", "losing 42 s"]);
  await web.role("link", "Capacity").click();
  await web.role("heading", "Capacity").waitFor();
  await web.page.unrouteAll({ behavior: "wait" });
}

export async function list(web) {
  const { page } = web;
  const lists = (...names) => eventually(`the list is ${names}`, async () => `${await page.locator("tbody strong").allTextContents()}` === `${names}`);
  await web.role("link", "Sandboxes").click();
  await web.sees(["grace@example.com", "busybox", "1 vCPU · 256 MiB"], row(web, "try-decimal"));
  await web.role("button", "Pause try-decimal").click();
  await web.sees("Paused", row(web, "try-decimal"));
  const hours = (await web.api("GET", "sandboxes/try-decimal")).usage.run_seconds / 3600;
  near((await figures(row(web, "try-decimal"))).Cost, costOf(hours, hours / 4), 0.0001);
  await web.inspect("sandboxes");

  await web.role("combobox", "State").selectOption("paused");
  await lists("try-decimal");
  await web.role("combobox", "State").selectOption("");
  await web.role("searchbox", "Name starts with").fill("try-");
  await lists("try-decimal", "try-rounding");
  await web.role("searchbox", "Metadata, as key=value").fill("ticket=PAY-42");
  await web.sees("No sandbox matches");
  await web.role("searchbox", "Name starts with").fill("");
  await lists("refactor-agent");

  // The real API pages three sandboxes, when it is asked for two at a time.
  await page.route(/\/v1\/sandboxes\?/, (route) => route.continue({ url: route.request().url().replace("limit=50", "limit=2") }));
  await web.role("searchbox", "Metadata, as key=value").fill("");
  await lists("refactor-agent", "try-decimal");
  await web.role("button", "Next").click();
  await lists("try-rounding");
  await web.role("button", "Previous").click();
  await lists("refactor-agent", "try-decimal");
  await page.unrouteAll({ behavior: "wait" });
}

export async function outage(web) {
  web.excuse(/ERR_INTERNET_DISCONNECTED/);
  await web.context.setOffline(true);
  await web.role("button", "Resume try-decimal").click();
  await web.sees(["The appliance cannot be reached. Trying again…", "Could not resume try-decimal", "refactor-agent"]);
  await web.picture("outage");
  await web.context.setOffline(false);
  await web.role("button", "Dismiss").click();
  await eventually("it has recovered", async () => (await web.page.locator("[role=alert]").count()) === 0);
}

export async function addresses(web) {
  web.excuse(/status of 40[04]/);
  for (const section of ["sandboxes", "templates", "secrets"]) {
    await web.go(`${section}/${web.markup}`);
    await web.role("heading", web.markup).waitFor();
    await web.page.getByRole("alert").waitFor();
  }
  await web.inspect("missing");
  for (const place of [web.markup, "constructor", "sandboxes/..", "capacity/%"]) {
    await web.go(place);
    await web.role("heading", "No such page").waitFor();
  }
}
