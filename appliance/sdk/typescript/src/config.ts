import { readFileSync } from "node:fs";
import { Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import { isIPv4 } from "node:net";

import { ConfigError } from "./errors.js";

export interface IngleOptions {
  /** The appliance's URL; INGLE_ENDPOINT by default. Plain HTTP is accepted for loopback only. */
  endpoint?: string;
  /** An API key, a session or a sandbox's token; INGLE_API_KEY by default. */
  apiKey?: string;
  /** The team to act in; INGLE_TEAM by default, or else the key's own. Only an operator can name another. */
  team?: string;
  /** PEM certificates to trust in place of Node's; INGLE_CA_FILE by default. */
  caFile?: string;
  /** Makes the connections, as for a proxy. */
  agent?: HttpAgent;
}

export interface Config {
  url: URL;
  apiKey: string;
  team: string;
  ca: string | undefined;
  agent: HttpAgent;
}

// Idle connections are dropped well before a server or a proxy would, since a
// command that meets a dead one cannot be sent again.
const POOL = { keepAlive: true, keepAliveMsecs: 15_000, timeout: 15_000, maxFreeSockets: 32 };

export function resolveConfig(options: IngleOptions): Config {
  const url = parseEndpoint((options.endpoint ?? process.env.INGLE_ENDPOINT ?? "").trim());
  const apiKey = (options.apiKey ?? process.env.INGLE_API_KEY ?? "").trim();
  if (!apiKey) {
    throw new ConfigError("no API key: set INGLE_API_KEY; the first key is in the file api-key in the appliance's data directory");
  }
  if (!/^[!-~]+$/.test(apiKey)) {
    throw new ConfigError("the API key holds a space or a character that no key has; copy it again");
  }
  const team = (options.team ?? process.env.INGLE_TEAM ?? "").trim();
  if (!/^[!-~]*$/.test(team)) {
    throw new ConfigError("the team holds a character that no name has; set INGLE_TEAM to a team's name or ID");
  }
  const caFile = options.caFile ?? process.env.INGLE_CA_FILE;
  const agent = options.agent ?? (url.protocol === "https:" ? new HttpsAgent(POOL) : new HttpAgent(POOL));
  return { url, apiKey, team, ca: caFile ? readRoots(caFile) : undefined, agent };
}

function parseEndpoint(endpoint: string): URL {
  if (!endpoint) {
    throw new ConfigError("no endpoint: set INGLE_ENDPOINT to the appliance's URL, such as https://ingle.example.com:7070");
  }
  if (endpoint.includes(",")) {
    throw new ConfigError("this SDK takes one endpoint; give one host's URL, or that of a load balancer");
  }
  const url = URL.canParse(endpoint) ? new URL(endpoint) : undefined;
  if (!url || !["http:", "https:"].includes(url.protocol) || url.username || url.password || url.search || url.hash) {
    throw new ConfigError("the endpoint is not a URL of the form https://HOST:PORT");
  }
  const host = url.hostname;
  const loopback = host === "localhost" || host === "[::1]" || (isIPv4(host) && host.startsWith("127."));
  if (url.protocol === "http:" && !loopback) {
    throw new ConfigError(`endpoint ${url.origin} would send the API key in clear text; use https://`);
  }
  return url;
}

function readRoots(file: string): string {
  let pem: string;
  try {
    pem = readFileSync(file, "utf8");
  } catch (cause) {
    throw new ConfigError(`read CA file: ${(cause as Error).message}`, { cause });
  }
  if (!pem.includes("-----BEGIN CERTIFICATE-----")) {
    throw new ConfigError(`CA file ${file} holds no PEM certificate`);
  }
  return pem.replace(/^\uFEFF/, "");
}
