// Opens a private preview of a Vite dev server as a person would.
// Usage: browse.mjs CHROMIUM SANDBOX URL LINK
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { chromium } from "playwright-core";

const [executablePath, sandbox, url, link] = process.argv.slice(2);
const ingle = (...args) => execFileSync("ingle", args, { stdio: ["ignore", "ignore", "inherit"] });
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const harnessSite = createServer((request, response) => {
  response.setHeader("Content-Type", "text/html");
  response.end(request.url === "/framed" ? `<iframe src="${link}"></iframe>` : "<p>Another site</p>");
}).listen(0, "127.0.0.1");
await once(harnessSite, "listening");
const elsewhere = `http://127.0.0.1:${harnessSite.address().port}`;

async function newPage() {
  const page = await (await browser.newContext()).newPage();
  page.setDefaultTimeout(240_000);
  return page;
}

try {
  const page = await newPage();
  assert.equal((await page.goto(url)).status(), 401);

  const connected = page.waitForEvent("console", (message) => message.text().includes("[vite] connected"));
  assert.equal((await page.goto(link)).status(), 200);
  assert.equal(page.url(), `${url}/`);
  await page.getByText("before").waitFor();
  await connected;
  assert.equal(await page.evaluate("document.cookie"), "");

  await page.evaluate("window.notReloaded = true");
  ingle("exec", sandbox, "--", "sed", "-i", "s/before/after/", "/workspace/main.js");
  await page.getByText("after").waitFor();
  assert.equal(await page.evaluate("window.notReloaded"), true);

  // The browser has the cookie now, and another site's page cannot use it.
  await page.goto(elsewhere);
  const opened = await page.evaluate(
    (address) =>
      new Promise((resolve) => {
        const socket = new globalThis.WebSocket(address, "vite-ping");
        socket.onopen = () => resolve(true);
        socket.onerror = () => resolve(false);
      }),
    url.replace("http", "ws"),
  );
  assert.equal(opened, false);

  const framing = await newPage();
  await framing.goto(`${elsewhere}/framed`);
  await framing.frameLocator("iframe").getByText("after").waitFor();
  await framing.close();

  ingle("sandbox", "pause", sandbox);
  await page.goto(url);
  await page.getByText("after").waitFor();

  await page.goto(elsewhere);
  ingle("preview", "revoke", sandbox, "5173", "--all");
  assert.equal((await page.goto(url)).status(), 401);
} finally {
  await browser.close();
  harnessSite.close();
}
