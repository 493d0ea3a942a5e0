import css from "@eslint/css";
import js from "@eslint/js";
import globals from "globals";

export default [
  { ...js.configs.recommended, files: ["**/*.js"], languageOptions: { globals: globals.browser } },
  { ...css.configs.recommended, files: ["**/*.css"], language: "css/css" },
  {
    files: ["**/*.css"],
    // Both only refine the layout: a browser that lacks them still shows the whole page.
    rules: { "css/use-baseline": ["error", { allowSelectors: ["has"], allowPropertyValues: { "break-after": ["avoid"] } }] },
  },
];
