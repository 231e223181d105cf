/** Handles the monotonic clock in top-level code, where the engine would abort on reading it. */

import { isBuilding } from "./phase.js";

const getElapsedTime = performance.now.bind(performance);
const getTimeOrigin = Object.getOwnPropertyDescriptor(Performance.prototype, "timeOrigin")?.get;

performance.now = () => (isBuilding ? 0 : getElapsedTime());
Object.defineProperty(performance, "timeOrigin", {
  get: () => (isBuilding ? Date.now() : getTimeOrigin?.call(performance)),
});
