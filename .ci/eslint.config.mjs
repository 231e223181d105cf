import { createRequire } from "node:module";

// `.ci/run` installs the linter's packages there, so that the checkout needs no package.json.
const require = createRequire(new URL("../target/toolchains/", import.meta.url));

export default [
  require("@eslint/js").configs.recommended,
  { languageOptions: { globals: require("globals").worker } },
  {
    files: ["plugins/sdk-js/bundler/*.js"],
    languageOptions: { globals: require("globals").nodeBuiltin },
  },
  {
    files: ["plugins/browser/**/*.js"],
    languageOptions: { sourceType: "script", globals: require("globals").browser },
    // These files are joined into one script, and `tsc` checks the names that they share.
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
];
