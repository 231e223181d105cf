/** The component's entry point. It runs during the build, and a call starts from its snapshot. */

import "./clock.js";
import "./fetch.js";
import "./locale.js";
import "./random.js";
import { assertVariablesUnread } from "./environment.js";
import { finishBuild } from "./phase.js";
import { formatError } from "./stack.js";

async function loadPlugin() {
  try {
    const { tools } = await import("toolhost-entry-point");
    if (!tools?.getDeclarations) throw new Error("Expected `export const tools = plugin(…)`.");
    assertVariablesUnread(tools.describe().needs);
    return tools;
  } catch (error) {
    console.error(formatError(error));
    // The engine would print an `Error` with the lines of the bundle.
    throw "The plugin's top-level code failed during the build.";
  } finally {
    finishBuild();
  }
}

export const tools = await loadPlugin();
export const metadata = tools;
