/** The engine has no `Intl`, and its methods would silently ignore a locale or a time zone. */

/**
 * Each method, with the number of arguments that it supports.
 *
 * @type {[any, string, number][]}
 */
const LOCALE_METHODS = [
  [BigInt.prototype, "toLocaleString", 0],
  [Date.prototype, "toLocaleDateString", 0],
  [Date.prototype, "toLocaleString", 0],
  [Date.prototype, "toLocaleTimeString", 0],
  [Number.prototype, "toLocaleString", 0],
  // Packages pass a locale only to make the order the same on every machine.
  [String.prototype, "localeCompare", 2],
];

for (const [prototype, name, argumentCount] of LOCALE_METHODS) {
  const method = prototype[name];
  prototype[name] = function (/** @type {unknown[]} */ ...parameters) {
    const unsupported = parameters.slice(argumentCount).find((value) => value !== undefined);
    if (unsupported === undefined) return method.apply(this, parameters);
    const argument = JSON.stringify(unsupported);
    throw new TypeError(`${name} needs Intl for ${argument}, and a plugin lacks Intl.`);
  };
}
