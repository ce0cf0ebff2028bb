#!/usr/bin/node
// Calls the echo service with fetch.
for (const path of ["/moved", "/gzip"]) {
  const headers = { Authorization: `Bearer ${process.env.TOKEN}` };
  const response = await fetch(process.argv[2] + path, { method: "POST", headers, body: path });
  console.log(await response.text());
}
