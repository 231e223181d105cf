/** Makes `error.stack` name the source files and lines, in the format of Node.js. */

/**
 * `rows` has one row for each line of the bundle, separated by `;`. A row lists segments, separated
 * by spaces, of the form `column,index in paths,source line`. A path is null if its frames are
 * omitted.
 *
 * @typedef {{ paths: (string | null)[], rows: string }} LineTable
 */

const BUNDLE_FRAME = /@plugin\.js:(\d+):(\d+)$/gm;
const MAX_CAUSE_COUNT = 8;

/** @type {LineTable} */
const table = Reflect.get(globalThis, "toolhostLineTable");
/** @type {string[] | undefined} */
let rows;

const nativeStack = Object.getOwnPropertyDescriptor(Error.prototype, "stack");
Object.defineProperty(Error.prototype, "stack", {
  ...nativeStack,
  get() {
    const frames = String(nativeStack?.get?.call(this)).matchAll(BUNDLE_FRAME);
    const locations = Array.from(frames, ([, line, column]) => findLocation(+line, +column));
    return [this, ...locations.filter(Boolean)].join("\n    at ");
  },
});

/** @type {(line: number, column: number) => string | undefined} */
function findLocation(line, column) {
  rows ??= table.rows.split(";");
  const segments = rows[line - 1].split(" ").map((segment) => segment.split(",").map(Number));
  const [, index, sourceLine] = segments.findLast(([start]) => start <= column) ?? segments[0];
  return table.paths[index] ? `${table.paths[index]}:${sourceLine}` : undefined;
}

/**
 * Returns the stack of `error`, followed by those of its causes.
 *
 * @param {unknown} error
 */
export function formatError(error) {
  const stacks = [];
  while (error !== undefined && stacks.length <= MAX_CAUSE_COUNT) {
    stacks.push(error instanceof Error ? error.stack : String(error));
    error = error instanceof Error ? error.cause : undefined;
  }
  return stacks.join("\nCaused by: ");
}
