/** Installs the script's globals on top of `imports.rs`, and returns the hooks of `engine.rs`. */
(imports) => {
  /** The limit of `start-call` in `dispatcher.wit`. Further calls wait in `queuedCalls`. */
  const MAX_PENDING_CALL_COUNT = 64;
  const pendingCalls = new Map();
  const queuedCalls = [];

  /** Makes visible the values that JSON would drop, or write as `{}` or `null`. */
  function replaceValue(_key, value) {
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set || value instanceof Iterator) return [...value];
    if (value instanceof Promise) return "[Promise: add await]";
    const isNonFinite = typeof value === "number" && !Number.isFinite(value);
    const isOpaque = value instanceof Error || value instanceof RegExp;
    return isNonFinite || isOpaque || typeof value === "bigint" ? String(value) : value;
  }

  function formatValue(value) {
    const replaced = replaceValue("", value);
    return typeof replaced === "object" ? JSON.stringify(replaced, replaceValue) : String(replaced);
  }

  function writeLog(...values) {
    imports.writeLine(values.map(formatValue).join(" ").toWellFormed());
  }

  function rejectCall({ error, reject }, message) {
    reject(Object.assign(error, { message }));
  }

  function startQueuedCalls() {
    while (pendingCalls.size < MAX_PENDING_CALL_COUNT && queuedCalls.length > 0) {
      const call = queuedCalls.shift();
      try {
        pendingCalls.set(imports.startCall(call.name, call.json), call);
      } catch (error) {
        rejectCall(call, error.message);
      }
    }
  }

  function callTool(name, input = {}) {
    // Created now, so that its stack has the line of the call.
    const error = new Error();
    queuedCalls.push({ name, json: JSON.stringify(input), error, ...Promise.withResolvers() });
    const { promise } = queuedCalls.at(-1);
    startQueuedCalls();
    return promise;
  }

  /** A run that may not write has no write tools, and a similar name would be the wrong hint. */
  function explainFailure(name, message) {
    return /^(write|edit|move|delete)_file$/.test(name) && message.startsWith("There is no tool")
      ? "This run may not write files. The user can allow it with --allow-write."
      : message;
  }

  function parseResult(text) {
    try {
      // An integer that a number would round, such as an id, keeps its digits as a string.
      return JSON.parse(text, (_key, value, { source } = {}) =>
        typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source)
          ? source
          : value,
      );
    } catch {
      return text;
    }
  }

  /** A model that knows `tools.read_file({ path })` often passes the same object to a global. */
  const getArgument = (value, name) => String(value?.[name] ?? value ?? "");

  Object.assign(globalThis, {
    console: Object.fromEntries(
      ["log", "info", "warn", "error", "debug", "dir", "table"].map((level) => [level, writeLog]),
    ),
    // An unknown name reaches the dispatcher, whose error suggests the right one.
    tools: new Proxy(
      {},
      {
        get: (_target, name) =>
          typeof name === "string" && !["then", "toJSON"].includes(name)
            ? (input) => callTool(name, input)
            : undefined,
        has: (_target, name) => imports.listToolNames().includes(name),
        ownKeys: () => imports.listToolNames(),
        getOwnPropertyDescriptor: () => ({ enumerable: true, configurable: true }),
      },
    ),
    // `paths.map(readFile)` passes an index as the second argument.
    readFile: (path, encoding) =>
      imports.readFile(getArgument(path, "path"), typeof encoding === "string" ? encoding : null),
    listFiles(glob, extra) {
      const pattern = glob?.glob ?? glob ?? "";
      if (typeof pattern !== "string" || pattern.startsWith("/") || typeof extra === "string") {
        throw new TypeError('listFiles takes one relative glob, such as "src/**/*.md"');
      }
      return imports.listFiles(pattern);
    },
    searchTools: (query) => imports.searchTools(getArgument(query, "query")),
    describeTool: (name) => imports.describeTool(getArgument(name, "name")),
  });

  return {
    completeCall(id, isSuccess, text) {
      const call = pendingCalls.get(id);
      pendingCalls.delete(id);
      if (isSuccess) call.resolve(parseResult(text));
      else rejectCall(call, `tools.${call.name}: ${explainFailure(call.name, text)}`);
      startQueuedCalls();
    },

    async logResult(completion) {
      const value = await (await completion).value;
      if (value !== undefined) writeLog(value);
    },
  };
};
