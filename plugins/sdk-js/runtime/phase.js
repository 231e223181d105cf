/** Distinguishes the build, in which calling the host would trap, from a tool call. */

export let isBuilding = true;

export function finishBuild() {
  isBuilding = false;
}

/** @param {string} feature */
export function createBuildError(feature) {
  return new Error(`${feature} is not available to top-level code. Use it in a tool's \`run\`.`);
}

/** @param {string} feature */
export function assertInCall(feature) {
  if (isBuilding) throw createBuildError(feature);
}
