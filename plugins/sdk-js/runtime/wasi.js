/** The WASI functions behind `node:fs` and `node:path`, made safe to call during the build. */

import * as environment from "wasi:cli/environment@0.2.12";
import * as preopens from "wasi:filesystem/preopens@0.2.12";

import { assertInCall, isBuilding } from "./phase.js";

export const getEnvironment = () => (isBuilding ? [] : environment.getEnvironment());

export const initialCwd = () => (isBuilding ? undefined : environment.initialCwd()) ?? "/";

export function getDirectories() {
  assertInCall("The file system");
  return preopens.getDirectories();
}
