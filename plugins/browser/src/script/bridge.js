// The methods that `script.rs` calls. Those for actions return `{ok}` or `{error}`.

/** @typedef {{role: string, name: string, context?: string}} Identity */

/** The fraction of a container's size that one scroll action moves. */
const SCROLL_FRACTION = 0.9;
const OVERLAY_POLL_INTERVAL_MS = 50;
const MAX_OVERLAY_POLL_COUNT = 15;

const bridge = {
  resolveRef,
  stopClickGuard,

  async waitForRendering() {
    if (document.readyState === "loading") {
      await waitForCallback(3000, (callback) => addEventListener("DOMContentLoaded", callback));
    }
    await waitForFrame();
    await waitForAnimations();
    return true;
  },

  /** Returns whether the document mutates within `timeoutMs`. */
  async waitForMutation(/** @type {number} */ timeoutMs) {
    let hasMutated = false;
    /** @type {MutationObserver | undefined} */
    let observer;
    await waitForCallback(timeoutMs, (callback) => {
      observer = new MutationObserver(() => {
        hasMutated = true;
        callback();
      });
      const options = { subtree: true, childList: true, attributes: true, characterData: true };
      observer.observe(document, options);
    });
    observer?.disconnect();
    return hasMutated;
  },

  /** New refs are greater than `lastRefOfRun`, which other documents have used. */
  takeSnapshot(/** @type {number} */ lastRefOfRun, /** @type {Node[]} */ listenerTargets) {
    stopClickGuard();
    lastRef = Math.max(lastRef, lastRefOfRun);
    return buildSnapshot(new Set(listenerTargets));
  },

  extractText() {
    const root = document.documentElement;
    return root ? getRenderedText(root, { isAnnotated: true }) : "";
  },

  /**
   * Returns a click point, provided that the element still has `identity` and is not covered.
   * @param {number} ref
   * @param {Identity} identity
   * @param {{mayScroll: boolean, guardsClick?: boolean, isRetry?: boolean}} options
   */
  async locate(ref, identity, { mayScroll, guardsClick, isRetry }) {
    const element = resolveRef(ref);
    const target = element && findClickTarget(element);
    if (!element || !target) return { error: "stale" };
    if (mayScroll && (!findClickPoint(element, target) || window !== top)) {
      target.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
      // The browser routes input to a frame by the last composited layout.
      await waitForFrame();
      await waitForFrame();
    }
    // An overlay that a script is fading out still covers the element.
    for (
      let count = 0;
      count < MAX_OVERLAY_POLL_COUNT && !findClickPoint(element, target);
      count++
    ) {
      await waitForCallback(OVERLAY_POLL_INTERVAL_MS, () => {});
    }
    if (isRetry) await waitForHover(target);
    const { role, name, context } = identity;
    const hasSameRole = role === "row" || (getWidgetRole(element) ?? role) === role;
    if (!element.isConnected || !hasSameRole || getName(element, role) !== name)
      return { error: "stale" };
    if (context && getContext(element) !== context) return { error: "stale" };
    if (isDisabled(element)) return { error: "disabled" };
    const [point, [center]] = [findClickPoint(element, target), listSamplePoints(target)];
    if (point && guardsClick) startClickGuard(listClickOwners(element, target));
    return point ? { ok: point } : describeOverlay(center ? findElementAt(center) : null);
  },

  /** Converts a point in the frame `ref` to this document's viewport. */
  async convertFramePoint(/** @type {number} */ ref, /** @type {Point} */ { x, y }) {
    const frame = resolveRef(ref);
    if (!frame) return { error: "stale" };
    await waitForFrame();
    const [box, style] = [frame.getBoundingClientRect(), getComputedStyle(frame)];
    const point = {
      x: x + box.left + frame.clientLeft + parseFloat(style.paddingLeft),
      y: y + box.top + frame.clientTop + parseFloat(style.paddingTop),
    };
    return findElementAt(point) === frame ? { ok: point } : describeOverlay(findElementAt(point));
  },

  /**
   * Focuses a field and sets its selection: everything if `replaces`, otherwise the caret that it
   * had, or its end. An editor manages its own selection, so the caller sets that with keys.
   */
  prepareField(
    /** @type {number} */ ref,
    /** @type {string} */ text,
    /** @type {boolean} */ replaces,
  ) {
    const field = resolveRef(ref);
    if (!(field instanceof HTMLElement) || !isEditable(field)) return { error: "unsupported" };
    const error = validateText(field, text, replaces);
    if (error) return { error };
    const hadFocus = hasFocus(field);
    field.focus();
    if (field instanceof HTMLInputElement && PICKER_TYPES.has(field.type)) {
      const probe = /** @type {HTMLInputElement} */ (field.cloneNode());
      probe.value = text;
      if (probe.value.toLowerCase() !== text.toLowerCase()) return { error: "invalidValue" };
      field.value = text;
      dispatchChangeEvents(field);
      return { ok: "filled" };
    }
    // If the page moved the focus, the text would go to another element.
    if (!hasFocus(field)) return { error: "stale" };
    if (!isNativeField(field) || findCodeEditor(field)) return { ok: { editor: { hadFocus } } };
    if (replaces || !hadFocus) field.select();
    if (!replaces && !hadFocus) getSelection()?.modify("move", "forward", "documentboundary");
    const selectedLength = (field.selectionEnd ?? 0) - (field.selectionStart ?? 0);
    const length = (replaces ? 0 : field.value.length - selectedLength) + text.length;
    return { ok: field.maxLength >= 0 && length > field.maxLength ? "overflowing" : "ready" };
  },

  /** Fails unless the focus has moved on, as it does in a code with one field for each digit. */
  checkOverflow(/** @type {number} */ ref) {
    const field = resolveRef(ref);
    const isFull =
      field && isNativeField(field) && hasFocus(field) && field.value.length >= field.maxLength;
    return isFull ? { error: { maxLength: field.maxLength } } : { ok: true };
  },

  async checkEditorSelection(/** @type {number} */ ref) {
    await waitForFrame();
    const field = resolveRef(ref);
    return field ? checkSelectedContent(field) : { error: "stale" };
  },

  async pasteIntoEditor(/** @type {number} */ ref, /** @type {string} */ text) {
    // Editors read the selection in a `selectionchange` task.
    await waitForFrame();
    const field = resolveRef(ref);
    return field ? { ok: await pasteText(field, text) } : { error: "stale" };
  },

  async dropFiles(/** @type {number} */ ref, /** @type {[string, string][]} */ files) {
    const element = resolveRef(ref);
    const target = element && findClickTarget(element);
    const point = element && target && findClickPoint(element, target);
    if (!point) return { error: "stale" };
    return (await dispatchDrop(point, files)) ? { ok: true } : { error: "dropRejected" };
  },

  focus(/** @type {number} */ ref) {
    const element = resolveRef(ref);
    if (!(element instanceof HTMLElement || element instanceof SVGElement))
      return { error: "unsupported" };
    element.focus();
    return { ok: true };
  },

  /** Selects options of a list, or `text` in a field. Without a `ref`, selects text in the page. */
  select(
    /** @type {number | null} */ ref,
    /** @type {string} */ text,
    /** @type {string[] | null} */ labels,
  ) {
    const element = ref === null ? document.body : resolveRef(ref);
    if (!element) return { error: "stale" };
    if (element instanceof HTMLSelectElement) {
      const isExact = element.multiple && labels !== null;
      return selectOptions(element, isExact ? labels : [text], isExact);
    }
    const hasSelection = isNativeField(element)
      ? element.selectionStart !== null && !isPassword(element)
      : ref === null || isEditable(element);
    return hasSelection && !findCodeEditor(element)
      ? selectText(element, text)
      : { error: "unsupported" };
  },

  /** Scrolls the nearest container of `ref` that can move. Without a `ref`, prefers the viewport. */
  scroll(/** @type {number | null} */ ref, /** @type {Direction} */ direction) {
    const center = findElementAt({ x: innerWidth / 2, y: innerHeight / 2 });
    const element = ref === null ? center : resolveRef(ref);
    if (element === undefined) return { error: "stale" };
    const x = SCROLL_FRACTION * (Number(direction === "right") - Number(direction === "left"));
    const y = SCROLL_FRACTION * (Number(direction === "down") - Number(direction === "up"));
    const editor = element && findCodeEditor(element);
    if (editor) return { ok: { wheel: { x: x * editor.clientWidth, y: y * editor.clientHeight } } };

    const viewport = ref === null && document.scrollingElement ? [document.scrollingElement] : [];
    const canScroll = (/** @type {Element} */ candidate) => {
      const directions = getScrollState(candidate)?.directions ?? [];
      return ref === null ? directions.includes(direction) : directions.length > 0;
    };
    const container = [...viewport, ...walkAncestors(element)].find(canScroll);
    if (!container) return { ok: { moved: false } };
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = container;
    container.scrollBy({ left: x * clientWidth, top: y * clientHeight, behavior: "instant" });
    const moved = container.scrollLeft !== scrollLeft || container.scrollTop !== scrollTop;
    return { ok: { moved } };
  },
};
