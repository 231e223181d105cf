/** Locates files in the installation of jco, which is the running program. */

import { cpSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

const JCO_PATH = realpathSync(process.argv[1]);

/** Returns the path of a module in one of jco's dependencies. */
export const resolveJcoDependency = createRequire(JCO_PATH).resolve;

/** @param {string} outputDirectory */
export function addWasiPackages(outputDirectory) {
  cpSync(join(JCO_PATH, "../../lib/wit/builtin/0.2.12"), outputDirectory, { recursive: true });
}
