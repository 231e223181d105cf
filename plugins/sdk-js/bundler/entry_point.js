/** Bundles the SDK's runtime around the project's entry point. */

import { join } from "node:path";

export const SDK_DIRECTORY = join(import.meta.dirname, "..");

/** The imports that the host provides. */
const HOST_INTERFACE = /^(toolhost|wasi):/;
/** What jco's `node:fs` and `node:path` import, and would call during the build. */
const GUARDED_INTERFACE = /^wasi:(cli\/environment|filesystem\/preopens)@/;

/** @returns {import("rolldown").Plugin} */
export function wrapEntryPoint() {
  const guardPath = join(SDK_DIRECTORY, "runtime/wasi.js");
  let entryPoint = "";
  return {
    name: "toolhost-entry-point",
    options(options) {
      entryPoint = String(options.input);
      return { ...options, input: join(SDK_DIRECTORY, "runtime/main.js"), external: [] };
    },
    resolveId(specifier, importer) {
      if (specifier === "toolhost-entry-point") return entryPoint;
      if (GUARDED_INTERFACE.test(specifier) && importer?.startsWith("\0")) return guardPath;
      return HOST_INTERFACE.test(specifier) ? { id: specifier, external: true } : null;
    },
  };
}
