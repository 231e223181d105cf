/** Provides the granted variables to `process.env`, which reads the global `__env__`. */

import { createBuildError, isBuilding } from "./phase.js";
import { getEnvironment } from "./wasi.js";

/** @type {Set<string | symbol>} */
const namesReadInBuild = new Set();

/** Packages read variables such as `DEBUG` as they load, so that alone is no error. */
const buildVariables = new Proxy(/** @type {Record<string, string>} */ ({}), {
  get(target, name) {
    namesReadInBuild.add(name);
    return Reflect.get(target, name);
  },
});

/** @type {Record<string, string> | undefined} */
let variables;

Object.defineProperty(globalThis, "__env__", {
  get() {
    if (isBuilding) return buildVariables;
    return (variables ??= { ...buildVariables, ...Object.fromEntries(getEnvironment()) });
  },
});

/**
 * Throws if top-level code has read a requested variable, since every call would then see
 * `undefined` in place of its value.
 *
 * @param {import("../need.js").Need[]} needs
 */
export function assertVariablesUnread(needs) {
  const need = needs.find(({ tag, val }) => tag === "env" && namesReadInBuild.has(String(val)));
  if (need) throw createBuildError(`process.env.${need.val}`);
}
