/** Embeds the table with which `runtime/stack.js` maps the bundle's lines to their sources. */

import { SourceMap } from "node:module";
import { relative, resolve } from "node:path";

import { isPolyfill } from "./packages.js";

/** @returns {import("rolldown").Plugin} */
export function embedLineTable() {
  return {
    name: "toolhost-line-table",
    options({ plugins }) {
      for (const plugin of [plugins].flat(3)) preserveMappings(plugin);
    },
    generateBundle({ dir }, bundle) {
      for (const [fileName, output] of Object.entries(bundle)) {
        // jco refuses assets, and the source map is one.
        if (fileName.endsWith(".map")) delete bundle[fileName];
        if (output.type !== "chunk") continue;
        const sourceMap = new SourceMap(JSON.parse(String(output.map)));
        const table = createLineTable(output.code, sourceMap, dir ?? "dist");
        // On the first line, which is an import, so that no other line moves.
        output.code = `globalThis.toolhostLineTable = ${JSON.stringify(table)}; ${output.code}`;
      }
    },
  };
}

/**
 * jco's transforms keep every line in place but return no source map, which would discard the
 * module's mappings.
 *
 * @param {any} plugin
 */
function preserveMappings(plugin) {
  const { name, transform } = plugin;
  if (!name.startsWith("jco-")) return;
  plugin.transform = (/** @type {unknown[]} */ ...parameters) => {
    const code = transform(...parameters);
    return code && { code, map: null };
  };
}

/**
 * Keeps only the mappings at which the source line changes, so the table is far smaller than the
 * source map and needs no decoding.
 *
 * @param {string} code
 * @param {SourceMap} sourceMap
 * @param {string} mapDirectory The directory that the map's sources are relative to.
 * @returns {import("../runtime/stack.js").LineTable}
 */
function createLineTable(code, sourceMap, mapDirectory) {
  const sources = sourceMap.payload.sources;
  const sourceIndexes = new Map(sources.map((source, index) => [source, index]));
  const rows = code.split(/\r\n|[\n\r\u2028\u2029]/).map((line, lineIndex) => {
    const segments = [];
    let previousLocation;
    for (const { index: column } of line.matchAll(/[\w$]+/g)) {
      const entry = sourceMap.findEntry(lineIndex, column);
      if (!("originalLine" in entry) || entry.generatedLine !== lineIndex) continue;
      const location = `${sourceIndexes.get(entry.originalSource)},${entry.originalLine + 1}`;
      if (location !== previousLocation) segments.push(`${column + 1},${location}`);
      previousLocation = location;
    }
    return segments.join(" ");
  });
  const paths = sources.map((source) => {
    const path = source && resolve(mapDirectory, source);
    return !path || path.includes("\0") || isPolyfill(path) ? null : relative(".", path);
  });
  return { paths, rows: rows.join(";") };
}
