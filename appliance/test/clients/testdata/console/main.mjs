// Goes through the console in one browser. Each step starts where the last one ended.
// Its input is JSON from console_test.go.
import { json } from "node:stream/consumers";
import { openConsole } from "./steps/browser.mjs";
import * as access from "./steps/access.mjs";
import * as pages from "./steps/pages.mjs";
import * as sandbox from "./steps/sandbox.mjs";
import * as terminal from "./steps/terminal.mjs";

const steps = [
  access.signIn, access.emptyTeam, access.signOut, access.backToSignIn,
  sandbox.pauseAndResumeByKeyboard, sandbox.timeline, sandbox.snapshotByKeyboard, sandbox.forkTree, sandbox.guestText, sandbox.networkLog,
  terminal.typing, terminal.pausedUnderIt, terminal.escapes, terminal.hangUp,
  pages.buildLog, pages.secrets, pages.capacity, pages.lostHost, pages.list, pages.outage, pages.addresses,
  sandbox.flood, access.readOnly, access.sandboxUser, sandbox.deleted,
];

const web = await openConsole(await json(process.stdin));
try {
  for (const step of steps) {
    const started = Date.now();
    await step(web);
    web.expectNoComplaint();
    console.log(`${step.name}: ${Date.now() - started} ms`);
  }
} catch (error) {
  await web.describe();
  throw error;
} finally {
  await web.close();
}
