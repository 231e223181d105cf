// Finds the point at which the mouse reaches an element, and cancels a click that misses it.

const CLICK_EVENT_TYPES = createWordSet(
  "pointerdown mousedown pointerup mouseup click auxclick dblclick contextmenu",
);

const MAX_HOVER_FRAME_COUNT = 3;

/** @type {{controller: AbortController, hasMissed: boolean} | undefined} */
let clickGuard;

/** Returns the elements on which a click operates `element`. */
function listClickOwners(/** @type {Element} */ element, /** @type {Element} */ target) {
  return [element, target, ...listLabels(element)];
}

function describeOverlay(/** @type {Element | null} */ overlay) {
  if (!overlay) return { error: "outsideViewport" };
  const name = JSON.stringify(getName(overlay, "clickable"));
  return { error: { covered: `${overlay.localName} ${name}` } };
}

/** Returns a point at which a click reaches `element`, avoiding nested controls where possible. */
function findClickPoint(/** @type {Element} */ element, /** @type {Element} */ target) {
  const owners = listClickOwners(element, target);
  // A nested control with the same name, such as the link in a tab, is the element's own.
  const isOtherControl = (/** @type {Element} */ node) =>
    controlNames.has(node) &&
    (!controlNames.get(node) || controlNames.get(node) !== controlNames.get(element));
  let nestedControlPoint;
  for (const point of [...listAreaPoints(element, target), ...listSamplePoints(target)]) {
    const path = walkAncestors(findElementAt(point)).toArray();
    const ownerIndex = path.findIndex((ancestor) => owners.includes(ancestor));
    if (ownerIndex < 0) continue;
    if (!path.slice(0, ownerIndex).some(isOtherControl)) return point;
    nestedControlPoint ??= point;
  }
  return nestedControlPoint;
}

/**
 * An element that moves away on hover alternates between two layouts. Only a point in the hovered
 * one keeps it in place from the press to the release.
 */
async function waitForHover(/** @type {Element} */ element) {
  for (let count = 0; count < MAX_HOVER_FRAME_COUNT && !isMatch(element, ":hover"); count++) {
    await waitForFrame();
  }
}

/**
 * Cancels the events of the next click unless it starts on one of `owners`. The layout can change
 * between the mouse's arrival and the press, which would then activate another element.
 */
function startClickGuard(/** @type {Element[]} */ owners) {
  stopClickGuard();
  const guard = { controller: new AbortController(), hasMissed: false };
  clickGuard = guard;
  const checkEvent = (/** @type {Event} */ event) => {
    if (!event.isTrusted) return;
    const path = event.composedPath();
    // A page may replace a hovered element with an equivalent one.
    guard.hasMissed ||= owners.every((owner) => owner.isConnected && !path.includes(owner));
    if (!guard.hasMissed) return guard.controller.abort();
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  const options = { capture: true, signal: guard.controller.signal };
  for (const type of CLICK_EVENT_TYPES) addEventListener(type, checkEvent, options);
}

/** Returns whether the guard cancelled a click. */
function stopClickGuard() {
  const hasMissed = clickGuard?.hasMissed ?? false;
  clickGuard?.controller.abort();
  clickGuard = undefined;
  return hasMissed;
}
