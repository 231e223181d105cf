/**
 * The files of the task's workspace, for a plugin that is granted `need.workspace()`. The
 * `workspace` interface in `wit/deps/plugin/plugin.wit` has the contract of each function.
 */

import * as host from "toolhost:plugin/workspace@0.1.1";

import { wrapHostFunction } from "./failure.js";

/**
 * @template {unknown[]} P
 * @template R
 * @param {(...parameters: P) => R} hostFunction
 */
const wrap = (hostFunction) => wrapHostFunction("The workspace", hostFunction);

/** Returns a directory's entries, in no order. */
export const listDirectory = wrap(host.listFolder);

/** Returns a file's bytes, or `undefined` if it does not exist. It then counts as read. */
export const read = wrap(host.read);

/** Returns a file's bytes for sending elsewhere, and fails if a token in it would be masked. */
export const readExact = wrap(host.readExact);

/** Decodes a file. It does not count as read until `markRead` is called. */
export const readText = wrap(host.readText);

/** Records that the model has seen all or a part of a version of a file. */
export const markRead = wrap(host.markRead);

/** Creates a file, or replaces one that has not changed since it was last read or written. */
export const write = wrap(host.write);

/** Creates a file that does not exist. */
export const create = wrap(host.create);

/** Moves a file to a path that does not exist. */
export const rename = wrap(host.rename);

/**
 * What an existing file must be for a change to proceed: the `version` that `readText` returned,
 * anything with `overwrite`, and by default the version that the run has completely read.
 *
 * @typedef {{ version?: bigint, overwrite?: boolean }} Precondition
 */

/**
 * Creates or replaces a text file.
 *
 * @type {(path: string, contents: string, options?: Precondition & { encoding?: string }) => void}
 */
export const writeText = wrap((path, contents, options = {}) =>
  host.writeText(path, contents, options.encoding, toPrecondition(options)),
);

/**
 * Deletes a file.
 *
 * @type {(path: string, options?: Precondition) => void}
 */
export const remove = wrap((path, options = {}) => host.delete(path, toPrecondition(options)));

/** Yields the entries below `path`, in Git's order and under its ignore rules. */
export function* walk(path = ".") {
  const walker = wrap(() => host.Walk.start(path))();
  try {
    for (let batch; (batch = walker.nextBatch()); ) yield* batch;
  } finally {
    walker[Symbol.dispose]();
  }
}

/** @type {(options: Precondition) => host.Precondition} */
function toPrecondition({ version, overwrite }) {
  if (version !== undefined) return { tag: "version", val: version };
  return { tag: overwrite ? "overwrite" : "read" };
}
