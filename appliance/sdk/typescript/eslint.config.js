// Covers the project's JavaScript and TypeScript, but for the console, which has its own. Paths start at the project's root.
import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["bin/", "dist/", "**/.*/", "appliance/sdk/typescript/build/", "appliance/internal/console/"]),
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: "error", "prefer-const": "error" } },
  // These also hold code that runs in a page.
  { files: ["appliance/test/clients/testdata/**", "examples/**"], languageOptions: { globals: globals.browser } },
  // Tests match binary output on purpose.
  { files: ["appliance/test/**"], rules: { "no-control-regex": "off" } },
  { files: ["**/*.{ts,mts,cts}"], extends: [typescript.configs.strict] },
  {
    files: ["appliance/sdk/typescript/src/**/*.ts"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      // An AbortSignal's reason can be anything.
      "@typescript-eslint/prefer-promise-reject-errors": ["error", { allowThrowingAny: true, allowThrowingUnknown: true }],
    },
  },
);
