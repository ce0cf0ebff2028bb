// Sends large.bin to a sandbox, removes it, fetches it back, and reports the cost.
import { readFile, rm } from "node:fs/promises";

import { Ingle } from "@ingle-sh/sdk";

async function seconds(work) {
  const start = performance.now();
  await work();
  return Math.round((performance.now() - start) / 1000);
}

const { files } = await new Ingle().sandboxes.connect(process.argv[2]);
const upSeconds = await seconds(() => files.upload("large.bin", "/large.bin"));
await rm("large.bin");
const downSeconds = await seconds(() => files.download("/large.bin", "large.bin"));
const { size } = await files.stat("/large.bin");
// getrusage would count the parent's memory from before the exec.
const peakKiB = /VmHWM:\s*(\d+)/.exec(await readFile("/proc/self/status", "utf8"))[1];
console.log(JSON.stringify({ size, upSeconds, downSeconds, peakMiB: Math.ceil(peakKiB / 1024) }));
