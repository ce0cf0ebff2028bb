import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";

// The page's policy refuses these when it runs; this says so sooner.
const parsesHtml = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment", "srcdoc"];

export default defineConfig(js.configs.recommended, {
  languageOptions: { globals: globals.browser },
  rules: {
    eqeqeq: "error",
    "prefer-const": "error",
    "no-eval": "error",
    "no-implied-eval": "error",
    "no-restricted-properties": ["error", ...parsesHtml.map((property) => ({ property, message: "Build nodes with h()." }))],
  },
});
