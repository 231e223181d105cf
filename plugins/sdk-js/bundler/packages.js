/** Adapts npm packages to the engine, and reports what they need and it lacks. */

import { existsSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { isAbsolute, join, relative } from "node:path";

import { SDK_DIRECTORY } from "./entry_point.js";
import { resolveJcoDependency } from "./jco.js";

/** The built-in modules that jco implements with JavaScript and WASI alone. */
const JCO_MODULES = new Set([
  ...["assert", "async_hooks", "buffer", "crypto", "diagnostics_channel", "domain", "events"],
  ...["fs", "module", "path", "perf_hooks", "querystring", "readline", "stream"],
  ...["string_decoder", "timers", "util", "vm"],
]);

/** Those that come from unenv, because jco's need a Node.js host or replace the global `URL`. */
const UNENV_MODULES = new Set([
  ...["console", "constants", "os", "process", "punycode", "stream/web", "tty", "url"],
]);

/** @type {[RegExp, string][]} */
const UNAVAILABLE_REASONS = [
  [/^(dgram|dns|http|net|tls)/, "a plugin has no sockets; use fetch, or a package that uses it"],
  [/^(child_process|cluster|worker_threads)/, "a plugin cannot start a process or a thread"],
  [/^zlib/, "it is native code; use DecompressionStream, fflate or pako"],
];

const MISSING_GLOBALS = /\b(Intl|WebAssembly)\.[A-Za-z]/g;

/** The prefix of a virtual module's id, which the error message follows. */
const UNAVAILABLE_PREFIX = "\0unavailable:";

/**
 * Resolves an unavailable import to a module that throws. Top-level code runs during the build, so
 * the build fails unless the importer catches the error or loads the module lazily.
 *
 * @returns {import("rolldown").Plugin}
 */
export function resolveImports() {
  return {
    name: "toolhost-imports",
    async resolveId(specifier, importer, { kind }) {
      if (!importer || specifier.startsWith("\0")) return null;
      const resolve = (/** @type {string} */ id) => this.resolve(id, importer, { kind });
      const reject = (/** @type {string} */ reason) =>
        `${UNAVAILABLE_PREFIX}${describeModule(importer)} imports ${specifier}, but ${reason}.`;

      if (specifier.endsWith(".node")) return reject("a plugin cannot load a native addon");
      if (specifier.startsWith(".") || isAbsolute(specifier)) return null;
      if (specifier === "node-fetch") return join(SDK_DIRECTORY, "runtime/node_fetch.js");
      if (!isBuiltin(specifier)) {
        const module = await resolve(specifier);
        if (!module) return reject("it is not installed; run npm install");
        return isNativeAddon(module.id) ? reject("a plugin cannot load a native addon") : module;
      }

      const name = specifier.replace(/^node:/, "");
      if (UNENV_MODULES.has(name)) return resolveJcoDependency(`unenv/node/${name}`);
      if (JCO_MODULES.has(name.split("/")[0])) {
        // jco's own dependencies need its special cases for unprefixed names.
        return isPolyfill(importer) ? null : resolve(`node:${name}`);
      }
      if (name === specifier && hasBrowserReplacement(importer, name)) return resolve(specifier);
      const reason = UNAVAILABLE_REASONS.find(([pattern]) => pattern.test(name))?.[1];
      return { id: reject(reason ?? "a plugin does not run in Node.js"), moduleSideEffects: false };
    },
    load(id) {
      if (!id.startsWith(UNAVAILABLE_PREFIX)) return null;
      const message = JSON.stringify(id.slice(UNAVAILABLE_PREFIX.length));
      const error = `Object.assign(new Error(${message}), { code: "MODULE_NOT_FOUND" })`;
      return { code: `module.exports = {}; throw ${error};`, moduleType: "js" };
    },
  };
}

/**
 * Warns of each use of a global that the engine lacks. Most are in optional features of a package,
 * so they cannot fail the build.
 *
 * @returns {import("rolldown").Plugin}
 */
export function reportMissingGlobals() {
  return {
    name: "toolhost-globals",
    renderChunk(_code, { modules }) {
      const warnings = Object.entries(modules)
        .filter(([id]) => !isPolyfill(id))
        .flatMap(([id, { code }]) =>
          Array.from(
            code?.replace(/\/\*[^]*?\*\//g, "").matchAll(MISSING_GLOBALS) ?? [],
            ([, name]) => `${describeModule(id)} uses ${name}, which a plugin lacks.`,
          ),
        );
      for (const warning of new Set(warnings)) console.error(`Warning: ${warning}`);
    },
  };
}

/**
 * Whether the module `id` belongs to the SDK, the bundler or jco's Node.js compatibility layer.
 *
 * @param {string} id
 */
export function isPolyfill(id) {
  const packages = /\/node_modules\/(@bytecodealliance|@oxc-project|readable-stream|unenv)\//;
  return !isAbsolute(id) || id.startsWith(`${SDK_DIRECTORY}/`) || packages.test(id);
}

/** @param {string} path */
function findPackage(path) {
  const match = /^.*\/node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path);
  return match && { directory: match[0], name: match[1] };
}

/** @param {string} path */
function describeModule(path) {
  const name = findPackage(path)?.name;
  return name ? `The package ${name}` : relative(".", path);
}

/**
 * Returns the manifest of the package that contains `path`, or an empty one.
 *
 * @param {string} path
 * @returns {{ browser?: string | Record<string, unknown>, napi?: object }}
 */
function readManifest(path) {
  const directory = findPackage(path)?.directory;
  if (!directory || !existsSync(join(directory, "package.json"))) return {};
  return JSON.parse(readFileSync(join(directory, "package.json"), "utf8"));
}

/** @param {string} path */
function isNativeAddon(path) {
  const { browser, napi } = readManifest(path);
  const directory = findPackage(path)?.directory;
  const hasAddon = napi || (directory && existsSync(join(directory, "binding.gyp")));
  return path.endsWith(".node") || Boolean(hasAddon && !browser);
}

/** @type {(importer: string, name: string) => boolean} */
function hasBrowserReplacement(importer, name) {
  const { browser } = readManifest(importer);
  return typeof browser === "object" && name in browser;
}
