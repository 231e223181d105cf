// Drops files on an element. The events are synthetic, because Chromium opens a real file that the
// page does not accept as a `file:` URL.

/** By file name extension. Drop zones filter files by their type. */
const MEDIA_TYPES = new Map(
  Object.entries({
    csv: "text/csv",
    gif: "image/gif",
    html: "text/html",
    jpeg: "image/jpeg",
    jpg: "image/jpeg",
    json: "application/json",
    md: "text/markdown",
    mp3: "audio/mpeg",
    mp4: "video/mp4",
    pdf: "application/pdf",
    png: "image/png",
    svg: "image/svg+xml",
    txt: "text/plain",
    webp: "image/webp",
    xml: "text/xml",
    zip: "application/zip",
  }),
);

function decodeFile(/** @type {[string, string]} */ [name, base64]) {
  const characters = atob(base64);
  const bytes = new Uint8Array(characters.length).map((_, index) => characters.charCodeAt(index));
  const extension = name.split(".").at(-1)?.toLowerCase() ?? "";
  return new File([bytes], name, { type: MEDIA_TYPES.get(extension) });
}

/** Returns whether the page accepted the drop. Each of `files` is a name and its base64 contents. */
async function dispatchDrop(/** @type {Point} */ point, /** @type {[string, string][]} */ files) {
  const dataTransfer = new DataTransfer();
  for (const file of files) dataTransfer.items.add(decodeFile(file));
  const position = { clientX: point.x, clientY: point.y };
  const options = { ...position, dataTransfer, bubbles: true, cancelable: true, composed: true };
  const dispatch = (/** @type {string} */ type) =>
    findElementAt(point)?.dispatchEvent(new DragEvent(type, options)) === false;
  dispatch("dragenter");
  // The page may now show an overlay, which is the drop target.
  await waitForFrame();
  const isAccepted = dispatch("dragover");
  dispatch(isAccepted ? "drop" : "dragleave");
  return isAccepted;
}
