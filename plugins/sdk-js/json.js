/** JSON in which integers of any size are exact. */

/** An integer with fewer digits is always a safe one. */
const LONG_DIGIT_RUN = /\d{16}/;

// So that `JSON.stringify` accepts whatever `parseJson` returns.
Object.defineProperty(BigInt.prototype, "toJSON", {
  configurable: true,
  writable: true,
  value() {
    return JSON.rawJSON(String(this));
  },
});

/**
 * Parses `text`, with a `bigint` for each integer beyond `Number.MAX_SAFE_INTEGER`.
 *
 * @type {(text: string) => any}
 */
export const parseJson = (text) =>
  JSON.parse(text, LONG_DIGIT_RUN.test(text) ? reviveInteger : undefined);

/** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
function reviveInteger(_key, value, { source = "" } = {}) {
  return !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
}

/** @type {(value: unknown) => string} */
export const stringifyJson = (value) => JSON.stringify(value ?? null);
