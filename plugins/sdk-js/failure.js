/** The error of a failed call, which the functions of the host throw too. */

import { assertInCall } from "./runtime/phase.js";

/** The error of a failed call. The model reads `{"error":"<message>"}`. */
export class Failure extends Error {
  /**
   * @param {string} message
   * @param {{ state?: string, kind?: string }} [options] `kind` is the category of a workspace
   *   error, such as `not-found`.
   */
  constructor(message, { state, kind } = {}) {
    super(message);
    this.state = state;
    this.kind = kind;
  }
}

/**
 * Wraps a function of the host, so that it throws its WIT error as a `Failure`.
 *
 * @template {unknown[]} P
 * @template R
 * @param {string} feature
 * @param {(...parameters: P) => R} hostFunction
 * @returns {(...parameters: P) => R}
 */
export function wrapHostFunction(feature, hostFunction) {
  return (...parameters) => {
    assertInCall(feature);
    try {
      return hostFunction(...parameters);
    } catch (error) {
      const { payload } = Object(error);
      if (payload === undefined) throw error;
      throw new Failure(payload.message ?? payload, { kind: payload.kind });
    }
  };
}
