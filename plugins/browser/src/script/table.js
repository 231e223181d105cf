// Arranges the items of a table row in columns.

/** @typedef {{element: Element, items: Item[]}} Cell */

const ROW_SELECTOR = "tr,[role=row]";
const CELL_SELECTOR = "td,th,[role=cell],[role=gridcell],[role=columnheader],[role=rowheader]";
/** A row whose JSON is longer is written as one item per line. */
const MAX_ROW_LENGTH = 6000;
const MAX_COLUMN_SPAN = 50;

/**
 * Returns the items of each column, with a placeholder in each column that another cell spans.
 * @param {Element} row
 * @param {Cell[]} cells
 * @param {number[]} rowSpans The number of rows still spanned in each column. It is updated.
 */
function alignColumns(row, cells, rowSpans) {
  /** @type {Item[][]} */
  const columns = [];
  const placeholder = [{ kind: "merged", [SOURCE]: row }];
  for (const { element, items } of cells) {
    while (rowSpans[columns.length] > 0) columns.push(placeholder);
    const { colSpan = 1, rowSpan = 1 } = /** @type {HTMLTableCellElement} */ (element);
    for (let index = 0; index < Math.min(colSpan, MAX_COLUMN_SPAN); index++) {
      rowSpans[columns.length] = rowSpan || Infinity;
      columns.push(index === 0 ? items : placeholder);
    }
  }
  rowSpans.forEach((_, column) => rowSpans[column]--);
  while (columns.at(-1) === placeholder) columns.pop();
  return columns;
}

/**
 * Returns one item for the whole row if it fits a line.
 * @param {Element} row
 * @param {Item[][]} columns
 * @param {Item | undefined} control The row itself, if it is clickable.
 * @returns {Item[]}
 */
function buildRowItems(row, columns, control) {
  const content = columns.flat();
  const controls = control ? [control] : [];
  const isLayoutTable = columns.length < 2 || content.some(({ kind }) => /row|column/.test(kind));
  if (isLayoutTable) return [...controls, ...content.filter(({ kind }) => kind !== "merged")];
  const hasFrame = content.some(({ kind }) => kind === "frame");
  if (!hasFrame && JSON.stringify(content).length <= MAX_ROW_LENGTH) {
    return [{ kind: "row", control, cells: columns, [SOURCE]: row }];
  }
  const numberColumn = (/** @type {Item[]} */ items, /** @type {number} */ index) =>
    items.length ? [{ kind: "column", number: index + 1, [SOURCE]: row }, ...items] : [];
  return [...controls, ...columns.flatMap(numberColumn)];
}
