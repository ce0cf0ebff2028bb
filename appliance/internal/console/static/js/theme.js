// Chooses light or dark: the system's choice, unless the switch says otherwise.
import { h } from "./dom.js";
import { icon } from "./ui/icons.js";

const KEY = "ingle.theme";
const THEMES = /** @type {const} */ ([["system", "System theme"], ["light", "Light theme"], ["dark", "Dark theme"]]);

const chosen = () => localStorage.getItem(KEY) ?? "system";

export function applyTheme() {
  document.documentElement.dataset.theme = chosen();
}

export function themeSwitch() {
  const choices = THEMES.map(([theme, name]) => {
    const onchange = () => {
      localStorage.setItem(KEY, theme);
      applyTheme();
    };
    return h("label", { title: name }, h("input", { type: "radio", name: "theme", "aria-label": name, checked: theme === chosen(), onchange }), icon(theme));
  });
  return h("div", { class: "switch", role: "radiogroup", "aria-label": "Theme" }, choices);
}
