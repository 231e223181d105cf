// Form fields and editors: which elements accept text, and what represents them on screen.

const BUTTON_TYPES = createWordSet("button submit reset image file");
/** The pickers of these input types are outside the document, so their value is set directly. */
const PICKER_TYPES = createWordSet("date time datetime-local month week color range");
/** In CSS pixels. An element that is no wider or taller than this is not meant to be seen. */
const MAX_HIDDEN_SIZE = 3;
/** Quill 1 reads the selection 100 ms after input, and a toolbar click before that discards it. */
const SELECTION_DELAY_MS = 120;

/** @type {WeakSet<Element>} */
const passwordFields = new WeakSet();

/** @returns {element is HTMLInputElement | HTMLTextAreaElement} */
function isNativeField(/** @type {Element} */ element) {
  if (!(element instanceof HTMLInputElement)) return element instanceof HTMLTextAreaElement;
  return !BUTTON_TYPES.has(element.type) && !isToggle(element);
}

function isToggle(/** @type {Element} */ element) {
  return element instanceof HTMLInputElement && /checkbox|radio/.test(element.type);
}

function isEditable(/** @type {Element} */ element) {
  if (isNativeField(element)) return !element.readOnly;
  if (!(element instanceof HTMLElement)) return false;
  return element.isContentEditable || ("editContext" in element && element.editContext !== null);
}

function listLabels(/** @type {Element} */ element) {
  if (element instanceof HTMLFormElement) return [];
  return Array.from(/** @type {HTMLInputElement} */ (element).labels ?? []);
}

/** Also true once a page has revealed the field by changing its type. */
function isPassword(/** @type {Element} */ element) {
  if (!(element instanceof HTMLInputElement)) return false;
  const maskStyle = getComputedStyle(element).getPropertyValue("-webkit-text-security");
  if (element.type === "password" || /disc|circle|square/.test(maskStyle))
    passwordFields.add(element);
  return passwordFields.has(element);
}

/** Returns the error for a `text` that `field` would alter, or whose entry would destroy content. */
function validateText(
  /** @type {Element} */ field,
  /** @type {string} */ text,
  /** @type {boolean} */ replaces,
) {
  if (!(field instanceof HTMLInputElement)) {
    const deletesContent = replaces && text && field.querySelector(EMBEDDED_CONTENT_SELECTOR);
    return deletesContent ? { unseenContent: "links or images" } : undefined;
  }
  // Chromium drops the other characters, so "1,5" would become 15.
  if (field.type === "number" && /[^\d.eE+-]/.test(text)) return "invalidNumber";
  return /[\n\r]/.test(text) ? "lineBreak" : undefined;
}

function isTiny(/** @type {Element} */ element) {
  const { width, height } = element.getBoundingClientRect();
  return Math.min(width, height) <= MAX_HIDDEN_SIZE;
}

/** For the hidden input of an editor, returns the element that displays the text. */
function findEditorDisplay(/** @type {Element} */ field) {
  if (!isMatch(field, "textarea,input,[role=textbox]") || !isEditable(field)) return undefined;
  const codeEditor = field.closest(CODE_EDITOR_SELECTOR);
  const { parentElement: parent } = field;
  if (codeEditor && !field.closest(CODE_WIDGET_SELECTOR)) return codeEditor;
  const isClipped = parent && isTiny(parent) && getComputedStyle(parent).overflow === "hidden";
  if (!isTiny(field) && !(isClipped && field instanceof HTMLTextAreaElement)) return undefined;
  return walkAncestors(parent).find((ancestor) => !isTiny(ancestor));
}

/** Returns the element that a user clicks to operate `element`, or `undefined` if none is visible. */
function findClickTarget(/** @type {Element} */ element) {
  const isVisible = (/** @type {Element} */ candidate) => {
    const { width, height } = candidate.getBoundingClientRect();
    if (width + height === 0) return hasNoBox(candidate) && listBoxes(candidate).length > 0;
    return candidate.checkVisibility({ visibilityProperty: true });
  };
  if (element instanceof HTMLAreaElement) {
    const selector = `img[usemap="#${CSS.escape(element.closest("map")?.name ?? "")}"]`;
    return Array.from(document.querySelectorAll(selector)).find(isVisible);
  }
  if (!isMatch(element, "textarea,input,[role=textbox]"))
    return isVisible(element) ? element : undefined;
  // A styled checkbox or file input is hidden, and its label is displayed instead.
  if (isMatch(element, "input:is([type=checkbox],[type=radio],[type=file])")) {
    return [element, ...listLabels(element)].find((target) => isVisible(target) && !isTiny(target));
  }
  if (!element.checkVisibility({ visibilityProperty: true })) return undefined;
  return findEditorDisplay(element) ?? (isVisible(element) ? element : undefined);
}

function dispatchChangeEvents(/** @type {Element} */ field) {
  for (const type of ["input", "change"]) {
    field.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  }
}

/** Selects `text` in `root`. Whitespace matches any whitespace, including a block boundary. */
async function selectText(/** @type {Element} */ root, /** @type {string} */ text) {
  /** @type {{node: Node, start: number}[]} */
  const segments = [];
  let content = isNativeField(root) ? root.value : "";
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (!isNativeField(root) && walker.nextNode()) {
    if (!walker.currentNode.parentElement?.checkVisibility()) continue;
    segments.push({ node: walker.currentNode, start: content.length });
    content += walker.currentNode.textContent;
  }
  const pattern = new RegExp(text.split(/\s+/).map(RegExp.escape).join("\\s*"), "g");
  const matches = Array.from(content.matchAll(pattern));
  if (matches.length !== 1) return { error: { matchCount: matches.length } };

  const [start, end] = [matches[0].index, matches[0].index + matches[0][0].length];
  if (root instanceof HTMLElement) root.focus();
  const first = segments.findLast((segment) => segment.start <= start);
  const last = segments.findLast((segment) => segment.start < end);
  if (isNativeField(root)) root.setSelectionRange(start, end);
  else if (first && last) {
    getSelection()?.setBaseAndExtent(first.node, start - first.start, last.node, end - last.start);
  }
  // Some editors read the selection only after input, such as the end of a keyboard selection.
  root.dispatchEvent(new KeyboardEvent("keyup", { key: "Shift", bubbles: true, composed: true }));
  if (!isNativeField(root)) await waitForCallback(SELECTION_DELAY_MS, () => {});
  return { ok: true };
}

/** Returns each option's label. One that is not unique is followed by its group or its value. */
function getOptionLabels(/** @type {HTMLSelectElement} */ list) {
  /** @type {Map<HTMLOptionElement, string>} */
  const labels = new Map();
  for (const [label, options] of Map.groupBy(list.options, ({ label }) => normalizeLine(label))) {
    const groups = options.map((option) => option.closest("optgroup")?.label);
    const hasDistinctGroups = new Set(groups).size === options.length;
    const isAmbiguous = options.some(({ value }) => value !== options[0].value);
    options.forEach((option, index) => {
      const qualifier = normalizeLine(hasDistinctGroups ? groups[index] : option.value);
      labels.set(option, isAmbiguous && qualifier ? `${label} (${qualifier})` : label);
    });
  }
  return labels;
}

/** Adds the options with `labels` to the selection, or replaces the selection if `isExact`. */
function selectOptions(
  /** @type {HTMLSelectElement} */ list,
  /** @type {string[]} */ labels,
  isExact = false,
) {
  const optionLabels = getOptionLabels(list);
  const enabledOptions = Array.from(list.options).filter((option) => !isMatch(option, ":disabled"));
  const options = labels.map(
    (text) =>
      enabledOptions.find((option) => optionLabels.get(option) === text) ??
      enabledOptions.find(({ value }) => value === text),
  );
  if (options.includes(undefined))
    return { error: { unknownOption: labels[options.indexOf(undefined)] } };
  if (isExact) list.selectedIndex = -1;
  for (const option of options) if (option) option.selected = true;
  dispatchChangeEvents(list);
  return { ok: true };
}
