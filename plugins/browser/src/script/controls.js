// Decides which elements are controls, and describes them. `page.rs` defines the same fields.

/**
 * @typedef {object} Control
 * @property {number} [ref]
 * @property {string} role
 * @property {string} name
 * @property {string} [selector]
 * @property {string} [context]
 * @property {string} [url]
 * @property {string[]} [states]
 * @property {string} [value]
 * @property {boolean} [isPartial]
 * @property {string} [range]
 * @property {number[]} [position]
 * @property {string[]} [selectedOptions]
 * @property {string[]} [options]
 * @property {number} [optionCount]
 * @property {boolean} [editable]
 * @property {ScrollState} [scroll]
 */

const MAX_CONTEXT_LENGTH = 80;
/** An element with more text than this is a section of the page, and not a list item. */
const MAX_CONTEXT_SOURCE_LENGTH = 5000;
/** An element with a listener and more items than this is assumed to delegate its events. */
const MAX_CLICKABLE_ITEM_COUNT = 12;
const GROUP_SELECTOR = "tr,[role=row],li,[role=listitem],article,fieldset";
const COMPOSITE_ROLES = createWordSet("grid listbox menu menubar rowgroup tablist toolbar tree");

/** The element that last supplied each control's context. @type {WeakMap<Element, Element>} */
const contextElements = new WeakMap();

/**
 * Returns the role of an element that responds to the mouse without being a widget.
 * @param {Element} element
 * @param {string} cursor Its cursor, or "" if that is inherited.
 * @param {Set<Node>} listenerTargets
 */
function inferRole(element, cursor, listenerTargets) {
  const { parentNode, localName } = element;
  const isDraggable =
    /move|grab|resize/.test(cursor) || element.getAttribute("draggable") === "true";
  const isClickable =
    cursor === "pointer" ||
    listenerTargets.has(element) ||
    (/^(li|tr)$/.test(localName) && parentNode !== null && listenerTargets.has(parentNode)) ||
    isMatch(element, "[onclick],[tabindex='0'],[role=columnheader][tabindex]");
  if (!isDraggable && !isClickable) return undefined;
  const labeled = element instanceof HTMLLabelElement && element.control;
  const isExcluded =
    /^(html|body)$/.test(localName) ||
    (labeled && findClickTarget(labeled)) ||
    (COMPOSITE_ROLES.has(getRoleAttribute(element)) && element.childElementCount > 0) ||
    // A grid has a handle for resizing in every cell.
    (/resize/.test(cursor + element.getAttribute("class")) && element.closest(ROW_SELECTOR));
  return isExcluded ? undefined : isDraggable ? "draggable" : "clickable";
}

/** Returns the center of a shape, or of a handle to drag, since its position is its meaning. */
function getPosition(/** @type {Element} */ element, /** @type {string} */ role) {
  const isShape = role === "clickable" && element instanceof SVGElement && element.ownerSVGElement;
  // Mouse actions take positions in the top document.
  if (!(isShape || /^(canvas|draggable)$/.test(role)) || window !== top) return undefined;
  const { x, y, width, height } = element.getBoundingClientRect();
  const center = [x + width / 2, y + height / 2].map(Math.round);
  const isInViewport =
    Math.min(...center) >= 0 && center[0] < innerWidth && center[1] < innerHeight;
  return isInViewport ? center : undefined;
}

/** @returns {Item} */
function createControl(/** @type {Element} */ element, /** @type {string} */ role) {
  const [name, states] = [getName(element, role), listStates(element)];
  const needsSelector = !name && /^(button|canvas|clickable|draggable|link)$/.test(role);
  return {
    kind: "control",
    role,
    name,
    selector: needsSelector ? formatSelector(element) : undefined,
    url: role === "link" ? formatLinkUrl(element) : undefined,
    position: getPosition(element, role),
    states: states.length ? states : undefined,
    ...(role === "link" ? undefined : readValue(element)),
    [SOURCE]: element,
  };
}

/**
 * Whether `control` only wraps the controls in `content`, or only delegates their events.
 * @param {Item} control
 * @param {Item[]} content
 * @param {boolean} hasPointerCursor
 */
function isRedundantWrapper(control, content, hasPointerCursor) {
  // A grid draws its scroll bars as empty containers.
  if (control.role === "scrollable")
    return !content.length && isMatch(control[SOURCE], "[aria-hidden=true] *");
  if (!/clickable|gridcell/.test(control.role ?? "") || control.states) return false;
  if (!content.some(({ kind }) => /control|row|frame/.test(kind))) return false;
  if (!content.some(isTextItem)) return content.length === 1 || !hasPointerCursor;
  const isContainer =
    content.length > MAX_CLICKABLE_ITEM_COUNT ||
    content.some(({ kind, scroll }) => kind === "row" || scroll);
  return isContainer && !hasPointerCursor && !control[SOURCE].hasAttribute("onclick");
}

/** Whether the control's only content is its name, which is the case for most links and buttons. */
function isDescribedByName(/** @type {Item} */ { name, [SOURCE]: element }) {
  return !element.firstElementChild && !element.shadowRoot && element.textContent === name;
}

/** Whether all of `texts` occur in `name`, apart from whitespace and case. */
function isIncludedInName(/** @type {string} */ name, /** @type {Item[]} */ texts) {
  const normalize = (/** @type {string} */ text) => text.replace(/\s+/g, "").toUpperCase();
  const normalizedName = normalize(name);
  return texts.every(({ text = "" }) => normalizedName.includes(normalize(text)));
}

/**
 * Returns `control` followed by the part of its `content` that it does not already describe. A
 * short text that differs from the name becomes the value.
 */
function mergeContent(/** @type {Item} */ control, /** @type {Item[]} */ content) {
  // A web component often has a styled element of its own inside the one that has the role.
  const isOwnPart = (/** @type {Item} */ { role, name, states }) =>
    role === "clickable" && !states && name === control.name && name !== "";
  if (content.length === 1 && control.role !== "clickable" && isOwnPart(content[0]))
    return [control];
  const texts = content.filter(isTextItem);
  if (control.role === "scrollable" || texts.some(({ kind }) => kind === "preformatted")) {
    return [control, ...content];
  }
  if (isIncludedInName(control.name ?? "", texts)) {
    return [control, ...content.filter((item) => !isTextItem(item))];
  }
  const value = texts.map(({ text }) => text).join(" ");
  const fitsValue =
    !control.value && texts.length === content.length && value.length <= MAX_NAME_LENGTH;
  return fitsValue ? [{ ...control, value }] : [control, ...content];
}

function getContext(/** @type {Element} */ element) {
  const container = contextElements.get(element);
  const text =
    container &&
    getRenderedText(container, { excluded: element, maxLength: 2 * MAX_CONTEXT_LENGTH });
  return normalizeLine(text, MAX_CONTEXT_LENGTH);
}

/**
 * Distinguishes controls that are unnamed or share a name. A control's context is the text of the
 * list item or row that contains it and none of its duplicates.
 */
function addContexts(/** @type {Item[]} */ controls) {
  const candidates = controls.filter(({ role, url }) => role !== "scrollable" && !url);
  const getKey = (/** @type {Item} */ { role, name, selector }) => `${role} ${name} ${selector}`;
  for (const group of Map.groupBy(candidates, getKey).values()) {
    if (group.length === 1 && group[0].name) continue;
    /** @type {Map<Element, number>} */
    const memberCounts = new Map();
    for (const control of group) {
      for (const ancestor of walkAncestors(control[SOURCE])) {
        const count = (memberCounts.get(ancestor) ?? 0) + 1;
        memberCounts.set(ancestor, count);
        if (count > 2) break;
      }
    }
    for (const control of group) {
      let container;
      for (const ancestor of walkAncestors(control[SOURCE]).drop(1)) {
        if (memberCounts.get(ancestor) !== 1 || ancestor === document.body) break;
        if (ancestor.textContent.length > MAX_CONTEXT_SOURCE_LENGTH) break;
        const isGroup = isMatch(ancestor, GROUP_SELECTOR);
        // The text around a field is not necessarily its label.
        if (isGroup || (group.length > 1 && !control.editable)) container = ancestor;
        if (isGroup) break;
      }
      if (!container) continue;
      contextElements.set(control[SOURCE], container);
      control.context = getContext(control[SOURCE]) || undefined;
    }
  }
}
