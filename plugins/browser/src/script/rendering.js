// Waits for frames, and for the animations of style sheets and scripts.

const ANIMATION_TIMEOUT_MS = 1500;
/** A script animates an element by setting one of these in every frame. */
const ANIMATED_ATTRIBUTES = ["style", "transform", "d", "points", "x", "y", "cx", "cy"];
/** Timers and frames are not in phase, so a running animation can skip one frame. */
const IDLE_FRAME_COUNT = 2;

/** The shadow roots in the latest snapshot. @type {Set<ShadowRoot>} */
const shadowRoots = new Set();
/** The elements that scripts have restyled since the last frame. @type {Set<Node>} */
const restyledElements = new Set();
/** Those whose animation outlasted the timeout, such as a spinner. @type {WeakSet<Node>} */
const endlessElements = new WeakSet();
const styleObserver = new MutationObserver((records) => {
  for (const { target } of records) if (!endlessElements.has(target)) restyledElements.add(target);
});
observeStyles(document);

function observeStyles(/** @type {Document | ShadowRoot} */ root) {
  styleObserver.observe(root, { subtree: true, attributeFilter: ANIMATED_ATTRIBUTES });
  if (root instanceof ShadowRoot) shadowRoots.add(root);
}

/** Resolves when `subscribe` calls its argument, or after `timeoutMs`. */
function waitForCallback(
  /** @type {number} */ timeoutMs,
  /** @type {(callback: () => void) => void} */ subscribe,
) {
  // A document with scripting disabled calls no timer and no listener.
  if (matchMedia("(scripting: none)").matches) return Promise.resolve();
  return new Promise((resolve) => {
    setTimeout(resolve, timeoutMs);
    subscribe(() => resolve(undefined));
  });
}

/** Waits until the page has rendered a frame and run its queued tasks. */
function waitForFrame() {
  return waitForCallback(100, (callback) => requestAnimationFrame(() => setTimeout(callback)));
}

/** Returns the CSS and Web Animations that will end before the timeout. */
function listShortAnimations() {
  const isShort = (/** @type {Animation} */ { playState, effect }) =>
    playState === "running" &&
    effect instanceof KeyframeEffect &&
    Number(effect.getComputedTiming().endTime) <= ANIMATION_TIMEOUT_MS &&
    !endlessElements.has(effect.target ?? document);
  return [document, ...shadowRoots].flatMap((root) => root.getAnimations()).filter(isShort);
}

/** Waits until no element is animated. One animation may start when another ends. */
async function waitForAnimations() {
  const deadline = performance.now() + ANIMATION_TIMEOUT_MS;
  // A page without animations is not delayed.
  for (let idleCount = IDLE_FRAME_COUNT; ; idleCount++) {
    const effects = listShortAnimations().map(
      ({ effect }) => /** @type {KeyframeEffect} */ (effect),
    );
    const elements = [...restyledElements, ...effects.map(({ target }) => target ?? document)];
    restyledElements.clear();
    if (elements.length) idleCount = 0;
    if (idleCount >= IDLE_FRAME_COUNT) return;
    if (elements.length && performance.now() > deadline) {
      return elements.forEach((element) => endlessElements.add(element));
    }
    await waitForFrame();
  }
}
