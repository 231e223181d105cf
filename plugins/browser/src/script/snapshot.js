// Converts a document to the items of an outline. `page.rs` defines the same types.

/**
 * @typedef {Partial<Control> & {
 *   kind: string,
 *   [SOURCE]: Element,
 *   text?: string,
 *   number?: number,
 *   cells?: Item[][],
 *   control?: Item,
 * }} Item
 */

const MAX_ITEM_COUNT = 20000;
const MAX_TOTAL_TEXT_LENGTH = 4_000_000;
/** Longer texts and values continue in further items, so that the outline can be paginated. */
const MAX_ITEM_LENGTH = 1000;
/** The key of the element that an item describes. `JSON.stringify` omits it. */
const SOURCE = Symbol("source");

/** The name of each control in the latest snapshot. @type {WeakMap<Element, string | undefined>} */
let controlNames = new WeakMap();

/** Splits `text` into chunks that concatenate to it, without separating a surrogate pair. */
function splitText(/** @type {string} */ text) {
  if (text.length <= MAX_ITEM_LENGTH) return [text];
  return text.match(new RegExp(`.{1,${MAX_ITEM_LENGTH}}`, "gsu")) ?? [];
}

function isTextItem(/** @type {Item} */ { kind }) {
  return kind === "text" || kind === "heading" || kind === "preformatted";
}

/** Returns the controls among `items`, including those in rows. @returns {Item[]} */
function listControls(/** @type {Item[]} */ items) {
  return items.flatMap((item) => {
    if (!item.cells) return item.kind === "control" ? [item] : [];
    return [...(item.control ? [item.control] : []), ...listControls(item.cells.flat())];
  });
}

/** Builds the items of a subtree in reading order. */
class SnapshotBuilder {
  /** @type {Item[]} */
  items = [];
  isBusy = false;
  isTruncated = false;
  /** @type {Element | undefined} */
  modal;
  #listenerTargets;
  #buffer = new TextBuffer();
  #itemCount = 0;
  #textLength = 0;
  /** Whether the element that is being visited is struck through. */
  #isStruck = false;
  /** The cells of the row that is being visited. @type {Cell[] | undefined} */
  #cells;
  /** The state of `alignColumns` for each table section. @type {Map<Node | null, number[]>} */
  #rowSpans = new Map();

  constructor(/** @type {Set<Node>} */ listenerTargets) {
    this.#listenerTargets = listenerTargets;
  }

  addSubtree(/** @type {Element} */ root) {
    this.#visit(root, "auto");
    this.#flushText(root);
  }

  #visit(/** @type {Element} */ element, /** @type {string} */ parentCursor) {
    const style = getComputedStyle(element);
    // An input may be hidden while its label is displayed, and an area is part of an image.
    if (this.isTruncated || !(isRendered(element, style) || isMatch(element, "input,area"))) return;
    if (isMatch(element, ":modal,[aria-modal=true]") && isTopmost(element)) this.modal = element;
    this.isBusy ||= element.ariaBusy === "true" && style.visibility === "visible";
    const computedCursor = style.cursor;
    const cursor = computedCursor === parentCursor ? "" : computedCursor;
    if (this.#cells && isMatch(element, CELL_SELECTOR)) {
      const cells = this.#cells;
      this.#cells = undefined;
      const items = this.#collect(element, () => this.#visitElement(element, style, cursor));
      this.#cells = cells;
      // Content between cells is added to the previous cell.
      cells.at(-1)?.items.push(...this.items.splice(0));
      cells.push({ element, items: [...this.items.splice(0), ...items] });
    } else {
      this.#visitElement(element, style, cursor);
    }
  }

  /**
   * @param {Element} element
   * @param {CSSStyleDeclaration} style
   * @param {string} cursor Its cursor, or "" if that is inherited.
   */
  #visitElement(element, style, cursor) {
    const isEmbeddedDocument = element instanceof HTMLObjectElement && element.contentDocument;
    if (/^i?frame$/.test(element.localName) || isEmbeddedDocument)
      return this.#visitFrame(element, style);
    if (element.shadowRoot) observeStyles(element.shadowRoot);
    const editorParts = listCodeEditorParts(element);
    if (editorParts.length) return editorParts.forEach((part) => this.#visit(part, "auto"));
    const isViewport = element === documentInfo.scrollingElement;
    const scroll = isViewport ? undefined : getScrollState(element, style);
    const role =
      getWidgetRole(element) ??
      (scroll ? "scrollable" : inferRole(element, cursor, this.#listenerTargets));
    const hasValue =
      role &&
      role !== "link" &&
      (role === "select" || isNativeField(element) || isEditable(element));
    if (isMatch(element, ROW_SELECTOR)) {
      this.#visitRow(element, style, role !== undefined || element.ariaSelected === "true");
    } else if (role && findClickTarget(element)) {
      const control = createControl(element, role);
      if (!("scroll" in control)) control.scroll = scroll;
      const hasNoContent =
        element instanceof HTMLMediaElement || element instanceof HTMLAreaElement;
      if (hasValue || hasNoContent || isDescribedByName(control)) return this.#addLeaf(control);
      const content = this.#collect(element, () => this.#visitContent(element, style));
      const isRedundant = isRedundantWrapper(control, content, cursor === "pointer");
      this.isTruncated ||= ++this.#itemCount > MAX_ITEM_COUNT;
      this.#append(isRedundant ? content : mergeContent(control, content));
    } else if (element instanceof HTMLLabelElement && element.control) {
      this.#visitLabel(element, style, element.control);
    } else if (!hasValue) {
      this.#visitContent(element, style);
    }
  }

  #visitContent(/** @type {Element} */ element, /** @type {CSSStyleDeclaration} */ style) {
    if (element.localName === "br") return this.#buffer.breakLine();
    const { cursor, display, visibility, whiteSpaceCollapse } = style;
    const isBlock = isBlockLevel(element, display);
    const isHeading = isMatch(element, "h1,h2,h3,h4,h5,h6,[role=heading]");
    // The lines of a <pre> stay in one item even if each is a block.
    const isCodeLine = isBlock && whiteSpaceCollapse === "preserve" && isMatch(element, "pre *");
    const addBoundary = (/** @type {string} */ kind) => {
      if (isCodeLine) this.#buffer.endBlock();
      else if (isBlock || isHeading) this.#flushText(element, kind);
      else if (display !== "inline") this.#buffer.append(" ");
    };
    const addText = (/** @type {string | undefined} */ text, mode = "collapse") => {
      if (text && visibility === "visible") this.#buffer.append(text, mode);
    };

    addBoundary("text");
    addText(getAlternativeText(element)?.replace(/.+/s, " $& "));
    const [before, after] = getAffixes(element, style);
    const wasStruck = this.#isStruck;
    this.#isStruck ||= isStruckThrough(style);
    addText(before);
    const children = style.contentVisibility === "hidden" ? [] : listChildrenInVisualOrder(element);
    for (const child of children) {
      if (child instanceof Element) this.#visit(child, cursor);
      else if (child instanceof Text) {
        addText(this.#isStruck ? markStruckText(child.data) : child.data, whiteSpaceCollapse);
      }
    }
    addText(after);
    this.#isStruck = wasStruck;
    addBoundary(isHeading ? "heading" : "text");
  }

  #visitFrame(/** @type {Element} */ frame, /** @type {CSSStyleDeclaration} */ style) {
    if (style.visibility !== "visible" || frame.clientWidth < 2) return;
    this.#flushText(frame);
    const name = normalizeLine(frame.getAttribute("title"));
    this.#addItem({ kind: "frame", ref: assignRef(frame), name, [SOURCE]: frame });
  }

  /**
   * Omits the text of a label that appears as the name of its field.
   * @param {Element} label
   * @param {CSSStyleDeclaration} style
   * @param {Element} field
   */
  #visitLabel(label, style, field) {
    const content = this.#collect(label, () => this.#visitContent(label, style));
    const name = findClickTarget(field) ? getName(field, "textbox") : "";
    const isRedundant = isIncludedInName(name, content.filter(isTextItem));
    this.#append(isRedundant ? content.filter((item) => !isTextItem(item)) : content);
  }

  /**
   * @param {Element} row
   * @param {CSSStyleDeclaration} style
   * @param {boolean} isClickable
   */
  #visitRow(row, style, isClickable) {
    const outerCells = this.#cells;
    /** @type {Cell[]} */
    const cells = (this.#cells = []);
    const trailingItems = this.#collect(row, () => this.#visitContent(row, style));
    this.#cells = outerCells;
    if (cells.length) cells.at(-1)?.items.push(...trailingItems);
    else cells.push({ element: row, items: trailingItems });

    const rowSpans = this.#rowSpans.get(row.parentNode) ?? [];
    this.#rowSpans.set(row.parentNode, rowSpans);
    const columns = alignColumns(row, cells, rowSpans);
    if (cells.every(({ items }) => items.length === 0)) return;
    const control = isClickable && findClickTarget(row) ? createControl(row, "row") : undefined;
    // Every point of such a row belongs to a cell, whose ref also clicks the row.
    const isCovered = !control?.states && cells.every(({ items }) => items[0]?.role === "gridcell");
    this.#append(buildRowItems(row, columns, isCovered ? undefined : control));
  }

  /** Returns the items that `visit` adds, instead of appending them. */
  #collect(/** @type {Element} */ element, /** @type {() => void} */ visit) {
    this.#flushText(element);
    const outerItems = this.items;
    /** @type {Item[]} */
    const items = (this.items = []);
    visit();
    this.#flushText(element);
    this.items = outerItems;
    return items;
  }

  #append(/** @type {Item[]} */ items) {
    for (const item of items) this.items.push(item);
  }

  /** Adds a control without visiting its children. */
  #addLeaf(/** @type {Item} */ control) {
    const element = control[SOURCE];
    const [value, ...chunks] = splitText(control.value ?? "");
    this.#flushText(element);
    control.value = value || undefined;
    this.#addItem(control);
    for (const text of chunks) this.#addItem({ kind: "continuation", text, [SOURCE]: element });
  }

  #flushText(/** @type {Element} */ element, kind = "text") {
    if (!this.#buffer.text) return;
    const [text, { hasPreservedWhitespace }] = [this.#buffer.toString(), this.#buffer];
    this.#buffer = new TextBuffer();
    const isPreformatted = hasPreservedWhitespace && /^ |\t|\n| {2}/.test(text);
    const lines = isPreformatted
      ? [text]
      : text.split("\n").map((line) => normalizeLine(line, Infinity));
    for (const line of lines.filter((line) => /[^\s\u200b]/.test(line))) {
      splitText(line).forEach((chunk, index) => {
        const chunkKind = index > 0 ? "continuation" : isPreformatted ? "preformatted" : kind;
        this.#addItem({ kind: chunkKind, text: chunk, [SOURCE]: element });
      });
    }
  }

  #addItem(/** @type {Item} */ item) {
    this.#textLength += item.text?.length ?? 0;
    this.isTruncated ||=
      ++this.#itemCount > MAX_ITEM_COUNT || this.#textLength > MAX_TOTAL_TEXT_LENGTH;
    if (!this.isTruncated) this.items.push(item);
  }
}

/** `listenerTargets` are the nodes that have mouse event listeners. */
function buildSnapshot(/** @type {Set<Node>} */ listenerTargets) {
  documentInfo = readDocumentInfo();
  shadowRoots.clear();
  let builder = new SnapshotBuilder(listenerTargets);
  if (document.documentElement) builder.addSubtree(document.documentElement);
  const { modal } = builder;
  if (modal) {
    // A dialog's dropdown lists are often attached to <body>.
    const popups = Array.from(document.querySelectorAll("[role=listbox],[role=menu]"));
    builder = new SnapshotBuilder(listenerTargets);
    builder.addSubtree(modal);
    for (const popup of popups)
      if (!isWithin(popup, modal) && isTopmost(popup)) builder.addSubtree(popup);
  }

  const { items, isBusy, isTruncated } = builder;
  const controls = listControls(items);
  for (const control of controls) control.ref = assignRef(control[SOURCE]);
  controlNames = new WeakMap(controls.map((control) => [control[SOURCE], control.name]));
  addContexts(controls);
  const menuButtonSelector = "[role=combobox],[aria-haspopup=listbox],[aria-haspopup=menu]";
  const isMenuLoading =
    controls.some(
      (control) =>
        control.states?.includes("expanded") && isMatch(control[SOURCE], menuButtonSelector),
    ) && !controls.some(({ role = "" }) => /^(option|menuitem|treeitem)/.test(role));
  const firstVisibleIndex = items.findIndex(
    ({ [SOURCE]: element }) => element.getBoundingClientRect().bottom > 0 && !isPinned(element),
  );
  const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (
    performance.getEntriesByType("navigation")
  );
  return {
    title: normalizeLine(document.title),
    url: normalizeLine(location.href, 500),
    httpStatus: navigation?.responseStatus || undefined,
    items,
    firstVisibleIndex: Math.max(firstVisibleIndex, 0),
    scroll: document.scrollingElement ? getScrollState(document.scrollingElement) : undefined,
    isModal: modal !== undefined,
    isBusy: isBusy || isMenuLoading,
    isTruncated,
    lastRef,
  };
}
