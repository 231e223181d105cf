// The role, name and state of an element, following WAI-ARIA and its name computation.

const MAX_OPTION_COUNT = 300;
const MAX_SELECTOR_LENGTH = 80;
const PASSWORD_MASK = "•••";
const WIDGET_ROLES = createWordSet(
  "button checkbox combobox gridcell link menuitem menuitemcheckbox menuitemradio meter option " +
    "progressbar radio searchbox slider spinbutton switch tab textbox treeitem",
);
/** Matches every element for which `listStates` may return something. */
const STATEFUL_SELECTOR =
  "input,select,textarea,summary,:disabled,[aria-checked],[aria-current],[aria-disabled]," +
  "[aria-disabled] *,[aria-expanded],[aria-invalid],[aria-pressed],[aria-readonly]," +
  "[aria-required],[aria-selected],[aria-sort],[contenteditable],[popovertarget],[inert],[inert] *";
/** For these roles, the content is the value and not the name. */
const VALUE_ROLES = createWordSet(
  "combobox meter progressbar scrollable searchbox select slider spinbutton textbox",
);
/** @type {Map<string, string>} */
const IMPLICIT_ROLES = new Map([
  ["audio", "audio"],
  ["button", "button"],
  ["canvas", "canvas"],
  ["meter", "meter"],
  ["progress", "progressbar"],
  ["select", "select"],
  ["summary", "button"],
  ["textarea", "textbox"],
  ["video", "video"],
]);

/** Returns the explicit or implicit role, if it is that of a widget. */
function getWidgetRole(/** @type {Element} */ element) {
  // Actions treat a native select differently, whichever role it declares.
  if (element instanceof HTMLSelectElement) return "select";
  if (isPassword(element)) return "password";
  const explicitRole = element
    .getAttribute("role")
    ?.split(" ")
    .find((role) => WIDGET_ROLES.has(role));
  if (explicitRole) return explicitRole;
  if (element instanceof HTMLInputElement) {
    if (isToggle(element) || PICKER_TYPES.has(element.type)) return element.type;
    return BUTTON_TYPES.has(element.type) ? "button" : "textbox";
  }
  if (element.localName === "a" || element.localName === "area") {
    return getLinkTarget(element) === null ? undefined : "link";
  }
  // In design mode, <body> is editable without the attribute.
  const isEditingHost = element.hasAttribute("contenteditable") || element.localName === "body";
  if (isEditingHost && isEditable(element)) return "textbox";
  return IMPLICIT_ROLES.get(element.localName);
}

function getLinkTarget(/** @type {Element} */ link) {
  return link.getAttribute("href") ?? link.getAttribute("xlink:href");
}

/** Returns a link's URL, without the part that it shares with the document's. */
function formatLinkUrl(/** @type {Element} */ link) {
  const target = getLinkTarget(link);
  if (target === null || target === "#") return undefined;
  const url = link instanceof HTMLAnchorElement ? link.href : URL.parse(target, link.baseURI)?.href;
  if (!url || url.startsWith("javascript:")) return undefined;
  const { documentUrl, origin } = documentInfo;
  if (url.startsWith(`${documentUrl}#`)) return normalizeLine(url.slice(documentUrl.length));
  const isRelative = url.startsWith(`${origin}/`) && !url.startsWith(`${origin}//`);
  return normalizeLine(isRelative ? url.slice(origin.length) : url);
}

/**
 * Returns the text that `element` contributes to the name of `owner`. It stops once that name is
 * certain to be truncated.
 * @param {Element} element
 * @param {Element} owner
 * @param {{isHidden: boolean}} [label] The label that contains `element`, if any.
 * @returns {string}
 */
function getContentText(element, owner, label) {
  const { visibility, textTransform } = getComputedStyle(element);
  const isVisible = label?.isHidden || visibility === "visible";
  const [before, after] = getGeneratedTexts(element);
  let text = before;
  for (const child of listChildren(element)) {
    if (text.length > MAX_NAME_LENGTH && normalizeLine(text).length > MAX_NAME_LENGTH) break;
    if (child instanceof Text && isVisible) text += applyTextTransform(child.data, textTransform);
    if (!(child instanceof Element) || child === owner || SKIPPED_TAGS.has(child.localName))
      continue;
    const { display } = getComputedStyle(child);
    const isHidden = display === "none" || child.ariaHidden === "true";
    if ((isHidden && !label?.isHidden) || isMatch(child, "[role=group],[role=menu]")) continue;
    // References are not followed from inside a label, where they could form a cycle.
    const references = label ? null : child.ariaLabelledByElements;
    const ownName = readLabels(references, owner) || getEmbeddedLabel(child);
    const content = ownName ?? getContentText(child, owner, label);
    const title = content.trim() ? null : child.getAttribute("title");
    const isInline = display === "inline" && !ownName && !title && child.localName !== "br";
    text += isInline ? content : ` ${title ?? content} `;
  }
  return text + after;
}

/** Returns the text that replaces the content of `element` in the name of another, if any. */
function getEmbeddedLabel(/** @type {Element} */ element) {
  const hasValue = element instanceof HTMLSelectElement || isNativeField(element);
  if (!hasValue) {
    const text = element.ariaValueText ?? element.ariaValueNow ?? element.ariaLabel?.trim();
    return text || getAlternativeText(element) || undefined;
  }
  const { value, selectedOptions } = readValue(element);
  return selectedOptions?.join(" ") || value || (element.ariaLabel ?? "");
}

/** @returns {string} */
function readLabels(/** @type {readonly Element[] | null} */ labels, /** @type {Element} */ owner) {
  if (!labels?.length) return "";
  const texts = labels.map((label) => {
    const text = label === owner ? label.ariaLabel : getEmbeddedLabel(label);
    const isHidden = !label.checkVisibility({ visibilityProperty: true }) && !hasNoBox(label);
    return text ?? getContentText(label, owner, { isHidden });
  });
  return texts.join(" ");
}

function getName(/** @type {Element} */ element, /** @type {string} */ role) {
  const isInputButton =
    element instanceof HTMLInputElement && /button|submit|reset|image/.test(element.type);
  const isNamedByContent = !VALUE_ROLES.has(role) && !isEditable(element);
  return (
    normalizeLine(readLabels(element.ariaLabelledByElements, element)) ||
    normalizeLine(element.ariaLabel) ||
    normalizeLine(readLabels(listLabels(element), element)) ||
    normalizeLine(isInputButton ? getInputButtonName(element) : "") ||
    normalizeLine(getAlternativeText(element)) ||
    normalizeLine(isNamedByContent ? getContentText(element, element) : "") ||
    normalizeLine(
      ["title", "placeholder", "aria-placeholder", "data-placeholder", "name"]
        .map((attribute) => element.getAttribute(attribute))
        .find(Boolean),
    )
  );
}

function getInputButtonName(/** @type {HTMLInputElement} */ button) {
  const defaultName = { submit: "Submit", image: "Submit", reset: "Reset" }[button.type];
  return button.alt || (button.getAttribute("value") ?? defaultName);
}

/** Describes an unnamed control, such as an icon, by its markup: `span.trash`. */
function formatSelector(/** @type {Element} */ element) {
  const format = (/** @type {Element} */ node) => {
    const id = node.getAttribute("id");
    return [node.localName + (id ? `#${id}` : ""), ...node.classList].join(".");
  };
  const icon = element.querySelector("i[class],span[class],svg[class]");
  const { backgroundColor, fill } = getComputedStyle(element);
  const color = element instanceof SVGGeometryElement ? fill : backgroundColor;
  const parts = [
    format(element),
    icon && format(icon),
    element.getAttribute("src")?.match(/[^/]*$/)?.[0],
    // A color swatch has no other distinguishing property.
    !element.firstElementChild && color.startsWith("rgb(") ? color.replaceAll(" ", "") : null,
  ];
  return normalizeLine(parts.join(" "), MAX_SELECTOR_LENGTH);
}

function isDisabled(/** @type {Element} */ element) {
  return isMatch(
    element,
    ":disabled,[aria-disabled=true],[aria-disabled=true] *,[inert],[inert] *",
  );
}

/** For the control of a `<details>` element or a popover, returns whether that is open. */
function getNativeExpansion(/** @type {Element} */ element) {
  if (element.localName === "summary") return element.closest("details")?.open;
  const popover = element instanceof HTMLButtonElement ? element.popoverTargetElement : null;
  return popover?.matches(":popover-open");
}

function listStates(/** @type {Element} */ element) {
  if (!isMatch(element, STATEFUL_SELECTOR)) return [];
  const getAria = (/** @type {string} */ name) =>
    element.getAttribute(`aria-${name}`)?.toLowerCase();
  const isSet = (/** @type {string} */ name) => (getAria(name) || "false") !== "false";
  const input = element instanceof HTMLInputElement ? element : undefined;
  const field = isNativeField(element) ? element : undefined;
  const isExpanded =
    getNativeExpansion(element) ?? { true: true, false: false }[getAria("expanded") ?? ""];
  const isMixed =
    input?.indeterminate || [getAria("checked"), getAria("pressed")].includes("mixed");
  // An empty required field is invalid only after the user has left it or submitted its form.
  const hasInvalidValue =
    field?.willValidate && !field.validity.valid && !field.validity.valueMissing;
  return listTrueKeys({
    checked: !isMixed && (isToggle(element) ? input?.checked : getAria("checked") === "true"),
    mixed: isMixed,
    selected: getAria("selected") === "true",
    pressed: getAria("pressed") === "true",
    expanded: isExpanded,
    collapsed: isExpanded === false,
    current: isSet("current"),
    ascending: getAria("sort") === "ascending",
    descending: getAria("sort") === "descending",
    formatted: isEditable(element) && element.querySelector(FORMATTING_SELECTOR),
    upload: input?.type === "file",
    multiple: element.hasAttribute("multiple"),
    required: element.hasAttribute("required") || getAria("required") === "true",
    readonly: field?.readOnly || getAria("readonly") === "true",
    invalid: isSet("invalid") || hasInvalidValue || isMatch(element, ":user-invalid"),
    disabled: isDisabled(element),
  });
}

/** Returns the bounds of a slider or progress bar, such as "0..100". */
function formatRange(/** @type {Element} */ element) {
  const [min, max] = ["min", "max"].map(
    (bound) => element.getAttribute(`aria-value${bound}`) ?? element.getAttribute(bound),
  );
  return min === null && max === null ? undefined : normalizeLine(`${min ?? ""}..${max ?? ""}`);
}

/** Returns the fields of a control that describe its value. @returns {Partial<Control>} */
function readValue(/** @type {Element} */ element) {
  if (element instanceof HTMLSelectElement) {
    const labels = getOptionLabels(element);
    const getLabel = (/** @type {HTMLOptionElement} */ option) => labels.get(option) ?? "";
    const options = Array.from(element.options).filter((option) => !isMatch(option, ":disabled"));
    return {
      selectedOptions: Array.from(element.selectedOptions, getLabel),
      options: options.slice(0, MAX_OPTION_COUNT).map(getLabel),
      optionCount: options.length,
    };
  }
  if (element instanceof HTMLInputElement && element.files) {
    return { selectedOptions: Array.from(element.files, ({ name }) => normalizeLine(name)) };
  }
  const editable = isEditable(element);
  const codeEditor = editable && findCodeEditor(element);
  if (codeEditor) return { editable, ...readCodeEditor(codeEditor) };
  if (isNativeField(element)) {
    const isMasked = isPassword(element) && element.value;
    const value = isMasked ? PASSWORD_MASK : element.value.toWellFormed();
    return { editable, value, range: formatRange(element) };
  }
  if (editable) {
    // CodeMirror 6 replaces the lines that it does not render with gaps.
    const isPartial = element.querySelector(".cm-gap") !== null;
    return { editable, isPartial, value: getRenderedText(element) };
  }
  const nativeValue = isMatch(element, "progress,meter") ? element.getAttribute("value") : null;
  const value = element.ariaValueText ?? element.ariaValueNow ?? nativeValue;
  return value === null ? {} : { value: normalizeLine(value), range: formatRange(element) };
}
