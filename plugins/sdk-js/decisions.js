/** The user's decision model, for a plugin that is granted `need.decisions()`. */

import * as decisions from "toolhost:plugin/decisions@0.1.1";

import { wrapHostFunction } from "./failure.js";
import { stringifyJson } from "./json.js";

/**
 * Asks all `questions` about `state` in one request, and returns the answers in the same order.
 * `options` maps each key to its meaning.
 *
 * @type {(
 *   state: unknown,
 *   questions: { id: string, instructions: string, options: Record<string, string> }[],
 * ) => decisions.Answer[]}
 */
export const decide = wrapHostFunction("decide", (state, questions) =>
  decisions.decide(
    stringifyJson(state),
    questions.map((question) => ({ ...question, options: Object.entries(question.options) })),
  ),
);
