// Element refs, traversal of the flat tree, and geometry.

/** @typedef {{x: number, y: number}} Point */

/** The fractions of a box's width and height at which it is hit-tested, in order of preference. */
const SAMPLE_FRACTIONS = [0.5, 0.25, 0.75, 0.05, 0.95];

/** @type {Map<number, WeakRef<Element>>} */
const elementsByRef = new Map();
/** @type {WeakMap<Element, number>} */
const refsByElement = new WeakMap();
let lastRef = 0;
/** Properties that are too slow to read for every element. Each snapshot refreshes them. */
let documentInfo = readDocumentInfo();

function readDocumentInfo() {
  return {
    documentUrl: location.href.split("#")[0],
    origin: location.origin,
    hasStyleSheets: document.styleSheets.length + document.adoptedStyleSheets.length > 0,
    scrollingElement: document.scrollingElement,
  };
}

/** A form's fields shadow its members of the same name, such as `matches`, `role` and `id`. */
function isMatch(/** @type {Element} */ element, /** @type {string} */ selector) {
  return Element.prototype.matches.call(element, selector);
}

/** Reads a property of `Node` that a form's field may shadow. @returns {Node | null} */
function getRelatedNode(
  /** @type {Node} */ node,
  /** @type {"parentNode" | "firstChild" | "nextSibling"} */ name,
) {
  return node instanceof HTMLFormElement ? Reflect.get(Node.prototype, name, node) : node[name];
}

function getRoleAttribute(/** @type {Element} */ element) {
  return element.getAttribute("role") ?? "";
}

function createWordSet(/** @type {string} */ words) {
  return new Set(words.split(" "));
}

/** Refs are never reused, so a stale ref cannot resolve to another element. */
function assignRef(/** @type {Element} */ element) {
  if (!refsByElement.has(element)) {
    refsByElement.set(element, ++lastRef);
    elementsByRef.set(lastRef, new WeakRef(element));
  }
  return refsByElement.get(element);
}

function resolveRef(/** @type {number} */ ref) {
  const element = elementsByRef.get(ref)?.deref();
  return element?.isConnected ? element : undefined;
}

/** Returns the rendered child nodes, through shadow roots and slots. @returns {Node[]} */
function listChildren(/** @type {Element} */ element) {
  const assignedNodes = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  if (assignedNodes.length) return assignedNodes;
  const children = [];
  let node = getRelatedNode(element.shadowRoot ?? element, "firstChild");
  for (; node; node = getRelatedNode(node, "nextSibling")) children.push(node);
  const isCollapsed = element instanceof HTMLDetailsElement && !element.open;
  return isCollapsed ? children.filter(({ nodeName }) => nodeName === "SUMMARY") : children;
}

/** Virtualized lists recycle absolutely positioned rows, so their DOM order is arbitrary. */
function listChildrenInVisualOrder(/** @type {Element} */ element) {
  const children = listChildren(element);
  if (children.length < 2 || element.childElementCount < 2) return children;
  const isPositioned = (/** @type {Node} */ node) =>
    node instanceof Element
      ? getComputedStyle(node).position === "absolute"
      : !(node instanceof Text && node.data.trim());
  if (!children.every(isPositioned)) return children;
  return children
    .filter((node) => node instanceof Element)
    .map((child) => ({ child, box: child.getBoundingClientRect() }))
    .sort((left, right) => left.box.top - right.box.top || left.box.left - right.box.left)
    .map(({ child }) => child);
}

/** Yields `element` and then its ancestors in the flat tree. @returns {Generator<Element>} */
function* walkAncestors(/** @type {Element | null} */ element) {
  while (element) {
    yield element;
    /** @type {Node | null} */
    const parent = element.assignedSlot ?? getRelatedNode(element, "parentNode");
    element =
      parent instanceof ShadowRoot ? parent.host : parent instanceof Element ? parent : null;
  }
}

function isWithin(/** @type {Element | null} */ element, /** @type {Element} */ ancestor) {
  return walkAncestors(element).some((candidate) => candidate === ancestor);
}

function hasFocus(/** @type {Element} */ element) {
  const { activeElement } = /** @type {Document} */ (element.getRootNode());
  // <body> is also the active element of a document without the focus.
  return activeElement === element && (element !== document.body || document.hasFocus());
}

function findElementAt(/** @type {Point} */ { x, y }) {
  let hit = document.elementFromPoint(x, y);
  while (hit?.shadowRoot) {
    // A hit on slotted text returns the host, although an element of the shadow root renders it.
    const root = hit.shadowRoot;
    const [first, second] = root.elementsFromPoint(x, y);
    const inner = first === hit ? second : first;
    if (inner?.getRootNode() !== root) break;
    hit = inner;
  }
  return hit;
}

/** Returns points of `element` that are in the viewport, starting with its center. */
function listSamplePoints(/** @type {Element} */ element) {
  const boxes = Array.from(listBoxes(element), (box) => {
    const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
    const [right, bottom] = [Math.min(box.right, innerWidth), Math.min(box.bottom, innerHeight)];
    return { left, top, width: right - left, height: bottom - top };
  }).filter(({ width, height }) => width > 0 && height > 0);
  return SAMPLE_FRACTIONS.flatMap((yFraction) =>
    SAMPLE_FRACTIONS.flatMap((xFraction) =>
      boxes.map(({ left, top, width, height }) => ({
        x: left + width * xFraction,
        y: top + height * yFraction,
      })),
    ),
  );
}

/** For an `<area>` of `image`, returns the mean of its vertices. */
function listAreaPoints(/** @type {Element} */ area, /** @type {Element} */ image) {
  if (!(area instanceof HTMLAreaElement)) return [];
  const numbers = area.coords.split(/[\s,]+/).map(Number);
  // The third number of a circle is its radius.
  const vertexCount = Math.floor(numbers.length / 2);
  const [x, y] = [0, 1].map((axis) => {
    const values = Array.from({ length: vertexCount }, (_, index) => numbers[2 * index + axis]);
    return values.reduce((sum, value) => sum + value, 0) / vertexCount;
  });
  const { left, top } = image.getBoundingClientRect();
  return Number.isFinite(x + y) ? [{ x: left + x, y: top + y }] : [];
}

/** Returns the client rectangles, which for `display: contents` are those of the content. */
function listBoxes(/** @type {Element} */ element) {
  if (!hasNoBox(element)) return element.getClientRects();
  const range = new Range();
  range.selectNodeContents(element);
  return range.getClientRects();
}

function hasNoBox(/** @type {Element} */ element) {
  return getComputedStyle(element).display === "contents";
}

function isTopmost(/** @type {Element} */ element) {
  return listSamplePoints(element).some((point) => isWithin(findElementAt(point), element));
}

/** Whether it stays in the viewport while the page scrolls. A full-page layout does not count. */
function isPinned(/** @type {Element} */ element) {
  return walkAncestors(element).some((ancestor) => {
    if (!/fixed|sticky/.test(getComputedStyle(ancestor).position)) return false;
    const { width, height } = ancestor.getBoundingClientRect();
    return width * height < (innerWidth * innerHeight) / 2;
  });
}

/**
 * @typedef {"up" | "down" | "left" | "right"} Direction
 * @typedef {{directions: string[], offset: number[]}} ScrollState
 */

function listTrueKeys(/** @type {Record<string, unknown>} */ conditions) {
  return Object.keys(conditions).filter((key) => conditions[key]);
}

/** Returns `undefined` unless the user can scroll it. @returns {ScrollState | undefined} */
function getScrollState(/** @type {Element} */ element, style = getComputedStyle(element)) {
  const isViewport = element === documentInfo.scrollingElement;
  // The longhand is faster to read, and is `visible` only if neither axis scrolls.
  if (!isViewport && (style.overflowY === "visible" || !/auto|scroll/.test(style.overflow)))
    return undefined;
  // The viewport takes over the overflow of <body>, unless <html> sets its own.
  const rootOverflow =
    element === document.body && getComputedStyle(document.documentElement).overflow;
  if (!isViewport && rootOverflow === "visible") return undefined;

  const { scrollTop, scrollLeft } = element;
  const [maxLeft, maxTop] = [
    isViewport || style.overflowX !== "hidden" ? element.scrollWidth - element.clientWidth : 0,
    isViewport || style.overflowY !== "hidden" ? element.scrollHeight - element.clientHeight : 0,
  ];
  const leftOverflow = style.direction === "rtl" ? maxLeft + scrollLeft : scrollLeft;
  const topOverflow = style.flexDirection === "column-reverse" ? maxTop + scrollTop : scrollTop;
  const directions = listTrueKeys({
    up: maxTop > 1 && topOverflow >= 1,
    down: maxTop - topOverflow > 1,
    left: maxLeft > 1 && leftOverflow >= 1,
    right: maxLeft - leftOverflow > 1,
  });
  const offset = [scrollLeft, scrollTop].map(Math.round);
  return directions.length ? { directions, offset } : undefined;
}
