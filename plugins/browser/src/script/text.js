// The rendered text of elements, with whitespace as CSS preserves it.

const MAX_NAME_LENGTH = 120;
const SKIPPED_TAGS = createWordSet(
  "script style noscript template head datalist " +
    "title desc metadata defs symbol clipPath mask marker pattern",
);

/** The number of each list item that has been visited. @type {WeakMap<Element, number>} */
const listItemNumbers = new WeakMap();

/** Collapses `text` to one line, and marks a truncation at `maxLength` with an ellipsis. */
function normalizeLine(/** @type {string | null | undefined} */ text, maxLength = MAX_NAME_LENGTH) {
  if (!text) return "";
  const line = text.replace(/\s{2,}|[^\S ]/g, " ").trim();
  return (line.length > maxLength ? `${line.slice(0, maxLength)}…` : line).toWellFormed();
}

function isBlockLevel(/** @type {Element} */ element, /** @type {string} */ display) {
  return element instanceof SVGTextElement || !/^(inline|contents|ruby)/.test(display);
}

function isRendered(/** @type {Element} */ element, /** @type {CSSStyleDeclaration} */ style) {
  if (SKIPPED_TAGS.has(element.localName) || style.display === "none") return false;
  return element.ariaHidden !== "true" || style.opacity !== "0" || isToggle(element);
}

/** Returns the text before and after an element's content that CSS or its semantics add. */
function getAffixes(/** @type {Element} */ element, /** @type {CSSStyleDeclaration} */ style) {
  const [before, after] = getGeneratedTexts(element);
  // Without the caret, 10<sup>3</sup> would read as 103.
  const isExponent = element.localName === "sup" && /^[-+−]?[\d.]+$/.test(element.textContent);
  const marker = element instanceof HTMLLIElement ? formatListMarker(element, style) : "";
  return [marker + before + (isExponent ? "^" : ""), after];
}

/** Returns the number or letter of an item of an ordered list, such as "3. ". */
function formatListMarker(
  /** @type {HTMLLIElement} */ item,
  /** @type {CSSStyleDeclaration} */ style,
) {
  const list = item.parentElement;
  if (!(list instanceof HTMLOListElement) || style.display !== "list-item") return "";
  const previous = item.previousElementSibling && listItemNumbers.get(item.previousElementSibling);
  const start = list.reversed && !list.hasAttribute("start") ? list.childElementCount : list.start;
  const next = typeof previous === "number" ? previous + (list.reversed ? -1 : 1) : start;
  const number = item.hasAttribute("value") ? item.value : next;
  listItemNumbers.set(item, number);
  const type = style.listStyleType;
  if (type.startsWith("decimal")) return `${number}. `;
  if (!/-(alpha|latin)$/.test(type) || number < 1 || number > 26) return "";
  return `${String.fromCharCode((type.startsWith("upper") ? 64 : 96) + number)}. `;
}

function isStruckThrough(/** @type {CSSStyleDeclaration} */ style) {
  return style.textDecorationLine.includes("line-through");
}

/** Marks text as Markdown does, so that a former price does not read as the current one. */
function markStruckText(/** @type {string} */ text) {
  return text.replace(/\S(.*\S)?/s, "~~$&~~");
}

function applyTextTransform(/** @type {string} */ text, /** @type {string} */ transform) {
  if (transform === "uppercase") return text.toUpperCase();
  if (transform === "lowercase") return text.toLowerCase();
  if (transform !== "capitalize") return text;
  return text.replace(/(?<![\p{L}\p{N}'’_])\p{L}/gu, (letter) => letter.toUpperCase());
}

/** Returns the texts of the `::before` and `::after` pseudo-elements. */
function getGeneratedTexts(/** @type {Element} */ element) {
  const isUnstyled =
    !documentInfo.hasStyleSheets && !element.shadowRoot && element.getRootNode() === document;
  if (isUnstyled && element.localName !== "q") return ["", ""];
  return ["::before", "::after"].map((name) => parseContent(getComputedStyle(element, name)));
}

/** Returns the text of a pseudo-element's `content`, without icon font glyphs. */
function parseContent(/** @type {CSSStyleDeclaration} */ style) {
  const { content } = style;
  if (content === "open-quote" || content === "close-quote")
    return content === "open-quote" ? "“" : "”";
  if (!content.includes('"') || style.display === "none") return "";
  let text = "";
  for (const [token, string] of content.matchAll(
    /[\w-]+\((?:"(?:\\.|[^"])*"|[^)])*\)|"((?:\\.|[^"])*)"|\//g,
  )) {
    // The strings after a slash are the alternative text.
    text = token === "/" ? "" : text + (string ?? "");
  }
  return (text && style.display !== "inline" ? ` ${text} ` : text)
    .replace(/\\(?:[\da-f]+ ?|(.))/g, (_, character) => character ?? " ")
    .replace(/\p{Private_Use}/gu, "");
}

/** Returns the text that stands for an image, or `undefined` for any other element. */
function getAlternativeText(/** @type {Element} */ element) {
  if (element instanceof HTMLImageElement || element instanceof HTMLAreaElement) {
    const isDecorative = /^(none|presentation)$/.test(getRoleAttribute(element));
    return element.ariaLabel ?? (isDecorative ? "" : element.alt);
  }
  const title = element instanceof SVGElement ? element.querySelector(":scope > title") : null;
  const isImage = element instanceof SVGSVGElement || getRoleAttribute(element) === "img";
  return (isImage ? element.ariaLabel : null) ?? title?.textContent ?? undefined;
}

/** Concatenates text nodes by the rules of `white-space-collapse`. */
class TextBuffer {
  text = "";
  hasPreservedWhitespace = false;
  #hasPendingSpace = false;
  #isAtLineStart = true;

  append(/** @type {string} */ data, mode = "collapse") {
    if (mode === "preserve-breaks") {
      data.split("\n").forEach((line, index) => {
        if (index > 0) this.breakLine();
        this.append(line);
      });
    } else if (mode === "collapse") {
      data.split(/[ \t\n\r\f]+/).forEach((word, index) => {
        this.#hasPendingSpace ||= index > 0;
        this.#write(word);
      });
    } else {
      this.hasPreservedWhitespace = true;
      this.#write(data);
    }
  }

  breakLine() {
    this.text += "\n";
    this.#isAtLineStart = true;
  }

  /** Starts a new line unless the current one is empty. */
  endBlock() {
    if (!this.#isAtLineStart) this.breakLine();
  }

  /** Editors store consecutive spaces as no-break spaces, which are converted back. */
  toString() {
    return this.text.replace(/\n$/, "").replaceAll("\u00a0", " ").toWellFormed();
  }

  #write(/** @type {string} */ text) {
    if (!text) return;
    this.text += this.#hasPendingSpace && !this.#isAtLineStart ? ` ${text}` : text;
    this.#hasPendingSpace = false;
    this.#isAtLineStart = text.endsWith("\n");
  }
}

/**
 * Returns one line per block, with tabs between table cells.
 * @param {Element} root
 * @param {object} [options]
 * @param {Element} [options.excluded] A subtree to skip.
 * @param {number} [options.maxLength] No further element is visited beyond this length.
 * @param {boolean} [options.isAnnotated] Whether to add affixes, and to mark struck text.
 */
function getRenderedText(root, { excluded, maxLength = Infinity, isAnnotated = false } = {}) {
  const buffer = new TextBuffer();
  const visit = (/** @type {Element} */ element, isInCell = false, isStruck = false) => {
    const style = getComputedStyle(element);
    if (element === excluded || buffer.text.length > maxLength) return;
    if (!isRendered(element, style)) return;
    if (element !== root && isMatch(element, "select,textarea")) return;
    if (element.localName === "br") return isInCell ? buffer.append(" ") : buffer.breakLine();
    const isCell = style.display === "table-cell";
    const isBlock = !isCell && isBlockLevel(element, style.display);
    const endBlock = () =>
      isInCell && style.display !== "table-row" ? buffer.append(" ") : buffer.endBlock();
    if (isCell && element !== root && element.previousElementSibling)
      buffer.append("\t", "preserve");
    if (isBlock) endBlock();
    const isVisible = style.visibility === "visible";
    const [before, after] = isAnnotated && isVisible ? getAffixes(element, style) : ["", ""];
    isStruck ||= isAnnotated && isStruckThrough(style);
    buffer.append(before);
    for (const child of listChildrenInVisualOrder(element)) {
      if (child instanceof Element) visit(child, isInCell || isCell, isStruck);
      else if (child instanceof Text && isVisible) {
        buffer.append(isStruck ? markStruckText(child.data) : child.data, style.whiteSpaceCollapse);
      }
    }
    buffer.append(after);
    if (isBlock) endBlock();
  };
  visit(root);
  return buffer.toString();
}
