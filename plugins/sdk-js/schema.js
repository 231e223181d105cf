/** Declares a value once, for both the model's JSON Schema and the type checker. */

import { Failure } from "./failure.js";

/**
 * `decode` converts a valid argument from `parseJson` to `T`; `path` names the argument in an
 * error. `type` is never set: it carries `T` to the type checker.
 *
 * @template T
 * @typedef {object} Schema
 * @property {object} json
 * @property {(value: any, path: string) => T} [decode]
 * @property {boolean} [isOptional]
 * @property {[T]} [type]
 */
/** @typedef {Record<string, Schema<unknown>>} Fields */
/**
 * @template S
 * @typedef {S extends Schema<infer T> ? T : never} Infer
 */
/**
 * @template {Fields} F
 * @typedef {{ [K in keyof F as undefined extends Infer<F[K]> ? never : K]: Infer<F[K]> }
 *   & { [K in keyof F as undefined extends Infer<F[K]> ? K : never]?: Infer<F[K]> }} Shape
 */
/**
 * `keywords` holds additional JSON Schema keywords, such as `{ minimum: 1 }`.
 *
 * @template T
 * @typedef {(description?: string, keywords?: object) => Schema<T>} Scalar
 */

/** @type {<T>(type: string, decode?: Schema<T>["decode"]) => Scalar<T>} */
const createScalar = (type, decode) => (description, keywords) => ({
  json: { type, description, ...keywords },
  decode,
});

/** @type {<T>(schema: Schema<T> | undefined, value: any, path: string) => T} */
const decodeValue = (schema, value, path) =>
  schema?.decode && value !== null ? schema.decode(value, path) : value;

/** @type {(value: object, path: string, getSchema: (name: string) => Schema<unknown>) => any} */
const decodeProperties = (value, path, getSchema) =>
  Object.fromEntries(
    Object.entries(value).map(([name, item]) => [
      name,
      decodeValue(getSchema(name), item, path ? `${path}.${name}` : name),
    ]),
  );

/** @type {Scalar<string>} */
export const string = createScalar("string");

/** @type {Scalar<number>} */
export const number = createScalar("number", (value) => Number(value));

/**
 * An integer that a `number` represents exactly. A larger argument fails the call.
 *
 * @type {Scalar<number>}
 */
export const integer = createScalar("integer", (value, path) => {
  if (Number.isSafeInteger(value)) return value;
  throw new Failure(`${path} is ${value}, beyond the limit of ±${Number.MAX_SAFE_INTEGER}.`);
});

/**
 * An integer of any size.
 *
 * @type {Scalar<bigint>}
 */
export const bigint = createScalar("integer", (value, path) => {
  if (typeof value === "bigint" || Number.isSafeInteger(value)) return BigInt(value);
  throw new Failure(`${path} must be written without an exponent or a decimal point.`);
});

/** @type {Scalar<boolean>} */
export const boolean = createScalar("boolean");

/** @type {<const T extends string>(values: T[], description?: string) => Schema<T>} */
export const choice = (values, description) => ({
  json: { type: "string", description, enum: values },
});

/** @type {<T>(item: Schema<T>, description?: string) => Schema<T[]>} */
export const array = (item, description) => ({
  json: { type: "array", description, items: item.json },
  decode: (/** @type {unknown[]} */ values, path) =>
    values.map((value, index) => decodeValue(item, value, `${path}[${index}]`)),
});

/** @type {<T>(field: Schema<T>) => Schema<T | undefined>} */
export const optional = (field) => ({ ...field, isOptional: true });

/** @type {<T>(field: Schema<T>) => Schema<T | null>} */
export const nullable = (field) => ({ ...field, json: { anyOf: [field.json, { type: "null" }] } });

/**
 * An object with any keys, whose values are all of one type.
 *
 * @type {<T>(item: Schema<T>, description?: string) => Schema<Record<string, T>>}
 */
export const record = (item, description) => ({
  json: { type: "object", description, additionalProperties: item.json },
  decode: (value, path) => decodeProperties(value, path, () => item),
});

/** @type {<F extends Fields>(fields: F, description?: string) => Schema<Shape<F>>} */
export const object = (fields, description) => ({
  json: {
    type: "object",
    description,
    properties: Object.fromEntries(Object.entries(fields).map(([name, { json }]) => [name, json])),
    required: Object.keys(fields).filter((name) => !fields[name].isOptional),
    additionalProperties: false,
  },
  decode: (value, path) => decodeProperties(value, path, (name) => fields[name]),
});
