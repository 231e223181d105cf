/** The values that the user sets with `llx plugin config`. */

import * as store from "wasi:config/store@0.2.0-rc.1";

import { wrapHostFunction } from "./failure.js";

/**
 * @typedef {{ name: string, description: string, isRequired: boolean, defaultValue?: string }} Key
 */

/**
 * Declares a key. Unless it has a default or `required` is false, the host fails every call while
 * it has no value.
 *
 * @param {string} name
 * @param {string} description
 * @param {{ default?: string, required?: boolean }} [options]
 * @returns {Key}
 */
export function key(name, description, { default: defaultValue, required = true } = {}) {
  return { name, description, isRequired: required && defaultValue === undefined, defaultValue };
}

/** Returns the value of a key, or else its default. */
export const get = wrapHostFunction("config.get", store.get);

/** Returns every key that has a value. */
export const getAll = wrapHostFunction("config.getAll", () => Object.fromEntries(store.getAll()));
