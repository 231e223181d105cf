/** The configuration of jco's bundler, Rolldown. It runs in Node.js, in the project's directory. */

import { wrapEntryPoint } from "./bundler/entry_point.js";
import { addWasiPackages } from "./bundler/jco.js";
import { embedLineTable } from "./bundler/line_table.js";
import { reportMissingGlobals, resolveImports } from "./bundler/packages.js";

addWasiPackages("build/wit/deps");

export default {
  plugins: [wrapEntryPoint(), resolveImports(), reportMissingGlobals(), embedLineTable()],
  // A package's build for browsers uses `fetch`, where that for Node.js uses sockets.
  resolve: {
    conditionNames: ["worker", "browser"],
    mainFields: ["browser", "module", "main"],
    aliasFields: [["browser"]],
  },
  // The engine stops a script that evaluates `import.meta`, without an error.
  transform: { define: { "import.meta": JSON.stringify({ url: "file:///plugin.js" }) } },
  // jco targets ES2016, and the engine supports the later syntax that cannot be transpiled.
  checks: { eval: false, toleratedTransform: false },
  output: { sourcemap: "hidden", sourcemapExcludeSources: true },
};
