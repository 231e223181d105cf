/** Calls the run's other tools, for a plugin that is granted `need.tools()`. */

import * as dispatcher from "toolhost:plugin/dispatcher@0.1.1";

import { Failure, wrapHostFunction } from "./failure.js";
import { parseJson, stringifyJson } from "./json.js";

/** The host's limit. */
const MAX_PENDING_CALL_COUNT = 64;

const startCall = wrapHostFunction("callTool", dispatcher.startCall);

/**
 * The results of finished calls, by id.
 *
 * @type {Map<number, dispatcher.Outcome>}
 */
const outcomes = new Map();
let pendingCallCount = 0;

/**
 * Returns the output text of the tool `name`, or throws its error as a `Failure`. Calls that start
 * together, as in `Promise.all`, run concurrently.
 *
 * @param {string} name
 * @param {object} [input]
 */
export async function callTool(name, input = {}) {
  if (pendingCallCount === MAX_PENDING_CALL_COUNT) waitForCall();
  const id = startCall(name, stringifyJson(input));
  pendingCallCount++;
  // Waiting blocks the engine, so let the caller start its other calls first.
  await null;
  let outcome;
  while (!(outcome = outcomes.get(id))) waitForCall();
  outcomes.delete(id);
  if (outcome.tag === "err") throw new Failure(outcome.val);
  return outcome.val;
}

function waitForCall() {
  const completion = dispatcher.waitForCall();
  if (!completion) throw new Failure("The nested call was cancelled.");
  pendingCallCount--;
  outcomes.set(completion.id, completion.outcome);
}

/** Returns the tools that `callTool` can call, with their JSON Schemas. */
export const listTools = wrapHostFunction("listTools", () =>
  dispatcher.listTools().map(({ name, description, parameters }) => {
    const output = dispatcher.getOutputSchema(name);
    return {
      name,
      description,
      parameters: parseJson(parameters),
      output: output && parseJson(output),
    };
  }),
);
