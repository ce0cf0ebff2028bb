// Trades an API key for a session. The key itself is kept nowhere.
import { messageOf, send } from "../api.js";
import { fill, h } from "../dom.js";
import * as session from "../session.js";
import { themeSwitch } from "../theme.js";
import { brand, notice } from "../ui/parts.js";

const SESSION_SECONDS = 12 * 60 * 60;

/** @param {string} reason why the last session ended, if one has */
export function signInPage(reason) {
  const input = h("input", { id: "key", type: "password", required: true, autocomplete: "off", spellcheck: "false", "aria-describedby": "outcome key-help" });
  const outcome = h("div", { id: "outcome" }, reason && notice("rest", reason));
  const submit = h("button", { class: "button primary" }, "Sign in");

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    const key = input.value.trim();
    input.value = "";
    submit.disabled = true;
    try {
      if (!/^[!-~]+$/.test(key)) throw new Error("That is not an API key: a key has no spaces, and only ASCII. Paste it again.");
      const response = await send("POST", "sessions", { key, json: { expires_in_seconds: SESSION_SECONDS } });
      session.begin((await response.json()).token);
    } catch (error) {
      fill(outcome, notice("bad", messageOf(error)));
      submit.disabled = false;
      input.focus();
    }
  }

  document.title = "Sign in · Ingle";
  fill(document.body, h("main", { class: "alone" },
    brand(),
    h("form", { class: "card form", onsubmit },
      h("h1", {}, "Sign in"),
      !isSecureContext && notice("busy", "This connection is not encrypted, so others on the network can read your key. Use the appliance's https address."),
      outcome,
      h("div", { class: "field" }, h("label", { for: "key" }, "API key"), input),
      submit,
      h("p", { id: "key-help", class: "muted small" }, "The key is traded for a 12-hour session in this tab, and is not stored. The first key is in the file ", h("code", {}, "api-key"), " in the appliance's data directory.")),
    themeSwitch()));
  input.focus();
}
