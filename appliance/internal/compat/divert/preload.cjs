// Loaded into Node by `ingle compat run`. fetch, WebSocket and node:https all
// connect through tls.connect, so that is where the vendor's names are diverted.
"use strict";

const dns = require("node:dns");
const tls = require("node:tls");

// Without its settings it diverts nothing, and the base URL does not resolve.
const { domains = [], port, password, ca } = JSON.parse(process.env.INGLE_COMPAT_NODE || "{}");

function isDiverted(host) {
  const name = `.${String(host).toLowerCase().replace(/\.+$/, "")}`;
  return domains.some((domain) => name.endsWith(`.${domain}`));
}

const connect = tls.connect;
tls.connect = function (...args) {
  const options = { ...args.find((arg) => typeof arg === "object") };
  const host = typeof args[1] === "string" ? args[1] : options.host;
  const servername = [host, options.servername].find(isDiverted);
  if (!servername) {
    return connect.apply(this, args);
  }
  // A socket that is given has come through a proxy, and only ours has this CA's certificate.
  const route = options.socket
    ? {}
    : { host: "127.0.0.1", port, family: 4, ALPNProtocols: ["http/1.1", password] };
  const diverted = { ...options, ...route, servername, ca, secureContext: undefined, rejectUnauthorized: true };
  return connect.call(this, diverted, args.find((arg) => typeof arg === "function"));
};

const lookup = dns.lookup;
dns.lookup = function (hostname, ...rest) {
  if (!isDiverted(hostname)) {
    return lookup.call(this, hostname, ...rest);
  }
  const error = new Error(`ingle compat run keeps ${hostname} from being reached directly`);
  process.nextTick(rest.at(-1), Object.assign(error, { code: "ENOTFOUND", hostname }));
  return {};
};
// util.promisify reads the shape of its result from a symbol.
for (const symbol of Object.getOwnPropertySymbols(lookup)) {
  Object.defineProperty(dns.lookup, symbol, Object.getOwnPropertyDescriptor(lookup, symbol));
}

require("node:module").syncBuiltinESMExports();
