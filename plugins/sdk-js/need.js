/** Permissions that a plugin requests. Only the user can grant them. */

/** @typedef {{ tag: string, val?: unknown }} Need */

/**
 * Requests to an origin, such as `https://api.example.com`. `{name}` in an origin stands for the
 * value of that configuration key.
 *
 * @type {(origin: string) => Need}
 */
export const http = (origin) => ({ tag: "http", val: origin });

/**
 * A credential that the host adds to requests, as a bearer token or in `header`.
 *
 * @type {(variable: string, origin: string, header?: string) => Need}
 */
export const secret = (variable, origin, header) => ({
  tag: "secret",
  val: { variable, origin, header },
});

/**
 * Reading below a directory, with `node:fs`.
 *
 * @type {(directory: string) => Need}
 */
export const read = (directory) => ({ tag: "read", val: directory });

/**
 * Reading and writing below a directory, with `node:fs`.
 *
 * @type {(directory: string) => Need}
 */
export const write = (directory) => ({ tag: "write", val: directory });

/**
 * The value of an environment variable, in `process.env`.
 *
 * @type {(variable: string) => Need}
 */
export const env = (variable) => ({ tag: "env", val: variable });

/**
 * Querying the decision model with `decide`, at the user's expense.
 *
 * @type {() => Need}
 */
export const decisions = () => ({ tag: "decisions" });

/**
 * The files of the task's workspace, through `workspace`.
 *
 * @type {() => Need}
 */
export const workspace = () => ({ tag: "workspace" });

/**
 * Driving a browser, through the WIT interface `browser`.
 *
 * @type {() => Need}
 */
export const browser = () => ({ tag: "browser" });

/**
 * `/data`, a private directory that persists between runs.
 *
 * @type {() => Need}
 */
export const storage = () => ({ tag: "storage" });

/**
 * Calling the run's other tools with `callTool`.
 *
 * @type {() => Need}
 */
export const tools = () => ({ tag: "tools" });
