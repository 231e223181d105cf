// Code editors and rich text editors, whose content is more than the text that they render.

/** These editors receive input in a hidden element, and render only the lines near the viewport. */
const CODE_EDITOR_SELECTOR = ".monaco-editor,.CodeMirror,.ace_editor";
const CODE_LINE_SELECTOR = ".view-line,.CodeMirror-code .CodeMirror-line,.ace_line";
/** Their search boxes and completion lists, which are ordinary elements. */
const CODE_WIDGET_SELECTOR = "[widgetid],.CodeMirror-dialog,.ace_search";
/** An editor reacts to these characters with automatic indentation or closing brackets. */
const EDITOR_TRIGGER_PATTERN = /[\n\t([{<"'`]/;
const FORMATTING_SELECTOR =
  "b,strong,i,em,u,s,sub,sup,code,h1,h2,h3,h4,h5,h6,li,blockquote,pre,table";
const EMBEDDED_CONTENT_SELECTOR = "a[href],img[src],iframe,video,audio";
const MAX_REPORTED_TEXT_LENGTH = 20_000;

/** The exact text of each editor, as an error last reported it. @type {WeakMap<Element, string>} */
const reportedTexts = new WeakMap();

/** Returns the rendered lines of a code editor, and whether it has others. */
function readCodeEditor(/** @type {Element} */ editor) {
  const lines = Array.from(editor.querySelectorAll(CODE_LINE_SELECTOR), (line) => ({
    text: line.textContent.replaceAll("\u00a0", " ").replaceAll("\u200b", ""),
    box: line.getBoundingClientRect(),
  })).sort((left, right) => left.box.top - right.box.top);
  const viewport = editor.getBoundingClientRect();
  const content = editor.querySelector(".view-lines,.CodeMirror-sizer,.ace_content") ?? editor;
  const offset = Math.round(viewport.top - content.getBoundingClientRect().top);
  const lastBox = lines.at(-1)?.box;
  const directions = listTrueKeys({
    up: offset > 0,
    down: lastBox && lastBox.bottom >= viewport.bottom - 1,
  });
  return {
    value: lines
      .map(({ text }) => text)
      .join("\n")
      .toWellFormed(),
    isPartial: directions.length > 0,
    scroll: directions.length ? { directions, offset: [0, offset] } : undefined,
  };
}

function findCodeEditor(/** @type {Element} */ field) {
  const display = findEditorDisplay(field);
  return display?.matches(CODE_EDITOR_SELECTOR) ? display : undefined;
}

/** If `element` is a code editor that accepts input, returns its input and its widgets. */
function listCodeEditorParts(/** @type {Element} */ element) {
  if (!(element instanceof HTMLDivElement || element instanceof HTMLPreElement)) return [];
  if (!element.matches(CODE_EDITOR_SELECTOR)) return [];
  const fields = Array.from(element.querySelectorAll("textarea,[role=textbox]"));
  const input = fields.find((field) => findCodeEditor(field) === element);
  const widgets = Array.from(element.querySelectorAll(CODE_WIDGET_SELECTOR));
  return input ? [input, ...widgets.filter((widget) => widget.checkVisibility())] : [];
}

/** Returns the data that the page left in the event, and whether it cancelled the event. */
function dispatchClipboardEvent(
  /** @type {Element} */ field,
  /** @type {"copy" | "paste"} */ type,
  text = "",
) {
  const clipboardData = new DataTransfer();
  if (text) clipboardData.setData("text/plain", text);
  const options = { clipboardData, bubbles: true, cancelable: true, composed: true };
  const isCancelled = !field.dispatchEvent(new ClipboardEvent(type, options));
  return { isCancelled, text: clipboardData.getData("text/plain") };
}

/** Pastes `text` into an editor that would alter it if it were typed. Returns whether it did. */
async function pasteText(/** @type {Element} */ field, /** @type {string} */ text) {
  const needsPaste = EDITOR_TRIGGER_PATTERN.test(text) || findCodeEditor(field) !== undefined;
  if (!text || !needsPaste) return false;
  const previousText = field.textContent;
  if (dispatchClipboardEvent(field, "paste", text).isCancelled) return true;
  // TinyMCE does not cancel the event, and inserts the text in a later task.
  await waitForFrame();
  return field.textContent !== previousText;
}

/**
 * Fails if the fully selected editor `field` has content that its value in the outline lacks: tabs,
 * folded or unrendered lines, or the absence of a line break where a line is wrapped.
 */
function checkSelectedContent(/** @type {Element} */ field) {
  const { value = "", isPartial } = readValue(field);
  if (!isPartial && !findCodeEditor(field) && !isMatch(field, ".cm-content")) return { ok: true };
  // CodeMirror 5 copies through its hidden field.
  const copiedText =
    dispatchClipboardEvent(field, "copy").text || (isNativeField(field) ? field.value : "");
  const text = copiedText.replaceAll("\r\n", "\n").toWellFormed();
  const isShown = text ? text.trimEnd() === value.trimEnd() : !isPartial;
  if (isShown || reportedTexts.get(field) === text) return { ok: true };
  if (!text || text.length > MAX_REPORTED_TEXT_LENGTH) {
    return { error: { unseenContent: "lines that are not shown" } };
  }
  reportedTexts.set(field, text);
  return { error: { unseenText: text } };
}
