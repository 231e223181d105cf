/** Handles the random numbers of top-level code, which runs before the host can provide any. */

import { assertInCall, isBuilding } from "./phase.js";

const getHostRandom = Math.random;
let state = 1;

// Packages call it as they load, to make unique keys. This is the MINSTD generator.
Math.random = () => {
  if (!isBuilding) return getHostRandom();
  state = (state * 48271) % 0x7fffffff;
  return state / 0x7fffffff;
};

// A value in the snapshot would be the same in every call, and readable in the component's file.
for (const name of /** @type {const} */ (["getRandomValues", "randomUUID"])) {
  const method = crypto[name];
  crypto[name] = (/** @type {unknown[]} */ ...parameters) => {
    assertInCall(`crypto.${name}`);
    return Reflect.apply(method, crypto, parameters);
  };
}
