import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: ["target", "editors/vscode/out"] },
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  // The page holds these files one after the other, so they share their names.
  { files: ["cli/src/report/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
];
