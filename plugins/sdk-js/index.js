/**
 * Write a toolhost plugin in JavaScript or TypeScript: a tool is a description, parameters and a
 * function. HTTP is `fetch`, files are `node:fs`, and variables are `process.env`.
 */

import { report } from "toolhost:plugin/progress@0.1.1";

import { Failure, wrapHostFunction } from "./failure.js";
import { parseJson, stringifyJson } from "./json.js";
import { formatError } from "./runtime/stack.js";
import { object } from "./schema.js";

export * as config from "./config.js";
export { decide } from "./decisions.js";
export { callTool, listTools } from "./dispatcher.js";
export * as need from "./need.js";
export * as schema from "./schema.js";
export * as workspace from "./workspace.js";
export { Failure, parseJson };

/** @import { Key } from "./config.js" */
/** @import { Need } from "./need.js" */
/** @import { Fields, Schema, Shape } from "./schema.js" */
/** @typedef {{ mediaType: string, data: Uint8Array }} Image */
/**
 * @typedef {object} Tool
 * @property {string} description
 * @property {object} parameters
 * @property {object} [output]
 * @property {(input: any) => unknown} run
 */

/** Reports the progress of a slow call to the user. The model does not see it. */
export const progress = wrapHostFunction("progress", report);

/** The origin at which every plugin can `GET` the model catalog. */
export const CATALOG = "https://catalog.invalid";

/** A result with images or state. */
export class Output {
  /**
   * @param {string} text
   * @param {{ images?: Image[], state?: string }} [options]
   */
  constructor(text, { images = [], state } = {}) {
    this.text = text;
    this.images = images;
    this.state = state;
  }
}

/**
 * Defines a tool. `run` may be async. Its argument's type follows from `parameters`, and its return
 * type from `output`, which is published as the tool's output schema.
 *
 * @template {Fields} F
 * @template [T=unknown]
 * @param {object} definition
 * @param {string} definition.description
 * @param {F} definition.parameters
 * @param {Schema<T>} [definition.output]
 * @param {(input: Shape<F>) => NoInfer<T | Promise<T>>} definition.run
 * @returns {Tool}
 */
export function tool({ description, parameters, output, run }) {
  const inputSchema = object(parameters);
  return {
    description,
    parameters: inputSchema.json,
    output: output?.json,
    run: (input) => run(inputSchema.decode?.(input, "") ?? input),
  };
}

/**
 * Creates the WIT interfaces, which the entry point exports as `tools`. With `stateful`, the
 * module's variables persist between calls.
 *
 * @param {object} definition
 * @param {string} definition.name
 * @param {string} definition.version
 * @param {Record<string, Tool>} definition.tools
 * @param {Need[]} [definition.needs]
 * @param {Key[]} [definition.config]
 * @param {boolean} [definition.stateful]
 */
export function plugin({ name, version, tools, needs = [], config = [], stateful = false }) {
  const entries = Object.entries(tools);
  const description = {
    name,
    version,
    tools: entries.map(([name, { description, parameters }]) => ({
      name,
      description,
      parameters: stringifyJson(parameters),
    })),
    needs: needs.filter(({ tag }) => tag !== "storage" && tag !== "tools"),
    stateful,
  };
  const declarations = {
    configKeys: config,
    needsStorage: needs.some(({ tag }) => tag === "storage"),
    needsTools: needs.some(({ tag }) => tag === "tools"),
    outputSchemas: entries.flatMap(([tool, { output }]) =>
      output ? [{ tool, schema: stringifyJson(allowExtraProperties(output)) }] : [],
    ),
  };
  return {
    describe: () => description,
    getDeclarations: () => declarations,

    /** @type {(name: string, input: string) => Promise<Output>} */
    async call(name, input) {
      try {
        return toOutput(await tools[name].run(parseJson(input)), tools[name]);
      } catch (error) {
        // The bindings take `payload` for the WIT error, and crash on an `Error` without one.
        throw Object.assign(new Error(), { payload: toFailure(error) });
      }
    },
  };
}

/**
 * Copies an output schema without `additionalProperties: false`, since an object that has more
 * properties still has the declared type.
 *
 * @type {(schema: any) => unknown}
 */
function allowExtraProperties(schema) {
  if (Array.isArray(schema)) return schema.map(allowExtraProperties);
  if (typeof schema !== "object" || schema === null) return schema;
  const entries = Object.entries(schema)
    .filter(([keyword, value]) => keyword !== "additionalProperties" || value !== false)
    .map(([keyword, value]) => [keyword, allowExtraProperties(value)]);
  return Object.fromEntries(entries);
}

/**
 * Returns `value` as JSON, or unchanged if it is a string and the tool has no output schema.
 *
 * @type {(value: unknown, tool: Tool) => Output}
 */
function toOutput(value, { output }) {
  if (value instanceof Output) return value;
  return new Output(typeof value === "string" && !output ? value : stringifyJson(value));
}

/** @param {unknown} error */
function toFailure(error) {
  if (error instanceof Failure) return { message: error.message, state: error.state };
  if (error instanceof Error) console.error(formatError(error));
  return { message: String(error) };
}
