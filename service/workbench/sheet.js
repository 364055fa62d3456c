// A grid of cells to type or paste into. Its layout says how the cells make a value.

import { quote } from "./cells.js";
import { announceEdit, button, element, fill, hint, note } from "./dom.js";
import { count, plural } from "./format.js";
import { pager } from "./pager.js";
import { cut, guessMargins, isText, padded, PasteError, splitCells, tidy, widthOf } from "./paste.js";
import { errorText } from "./problems.js";

const PAGE = 10;
// The row of headings, and the column of labels.
export const MARGIN = -1;
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

function checkSize(noun, size, [least, most]) {
  if (size >= least && size <= most) return;
  const bound = least === most ? "" : size < least ? "at least " : "at most ";
  const limit = count(size < least ? least : most);
  throw new PasteError(`This has ${plural(size, noun)} of data, and the table takes ${bound}${limit}`);
}

export function sheet(layout, value, { title, names = {} }) {
  let { cells = [], headings = names.headings ?? [], labels = names.labels ?? [] } = value ? layout.blockOf(value) : {};
  // The rows that were last read, which leave out the empty ones.
  let sent = [];
  const table = element("table", { class: "sheet", "aria-label": title, oninput, onkeydown, onpaste });
  const report = element("div", { class: "report", role: "status" });
  const pages = pager(PAGE, () => cells.length, draw);
  const width = () => cells[0].length;
  const columnName = (column) => headings[column] || layout.heading(column);
  const rowName = (row) => labels[row] || layout.label?.(row) || `Row ${row + 1}`;
  const inputAt = (row, column) => table.querySelector(`[data-row="${row}"][data-column="${column}"]`);
  const placeOf = (input) => [Number(input.dataset.row), Number(input.dataset.column)];

  function resize(rows, columns) {
    const within = (size, [least, most]) => Math.max(1, least, Math.min(size, most));
    const length = within(columns, layout.columns);
    cells = Array.from({ length: within(rows, layout.rows) }, (_, row) => padded(cells[row] ?? [], length));
    [headings, labels] = [headings.slice(0, length), labels.slice(0, cells.length)];
  }

  function input(row, column, text, attributes) {
    return element("input", {
      value: text,
      "data-row": row,
      "data-column": column,
      spellcheck: "false",
      ...attributes,
    });
  }

  function draw(first, end) {
    const margin = (row, column, text, placeholder) =>
      input(row, column, text, { placeholder, tabindex: -1, "aria-label": `Name of ${placeholder}` });
    const head = cells[0].map((_, column) => {
      const name = layout.heading(column);
      const content = layout.fixedHeadings ? name : margin(MARGIN, column, headings[column], name);
      return element("th", { scope: "col", class: layout.isText?.(column) && "text" }, content);
    });
    const body = cells.slice(first, end).map((texts, offset) => {
      const row = first + offset;
      const cell = (text, column) => {
        const control = input(row, column, text, { "aria-label": `${rowName(row)}, ${columnName(column)}` });
        return element("td", { class: layout.isText?.(column) && "text" }, control);
      };
      const label =
        layout.label && element("th", { scope: "row" }, margin(row, MARGIN, labels[row], layout.label(row)));
      return element("tr", {}, label, texts.map(cell));
    });
    fill(
      table,
      element("thead", {}, element("tr", {}, layout.label && element("td"), head)),
      element("tbody", {}, body),
    );
  }

  function oninput({ target }) {
    const [row, column] = placeOf(target);
    if (row === MARGIN) headings[column] = target.value.trim();
    else if (column === MARGIN) labels[row] = target.value.trim();
    else cells[row][column] = target.value.trim();
  }

  function focus(row, column) {
    if (row >= 0 && row < cells.length) pages.reveal(row);
    inputAt(row, column)?.focus();
    inputAt(row, column)?.select();
  }

  function onkeydown(event) {
    const { key, target } = event;
    const withinText =
      (key === "ArrowLeft" && target.selectionStart > 0) ||
      (key === "ArrowRight" && target.selectionEnd < target.value.length);
    if (!MOVES[key] || withinText || event.shiftKey || event.altKey) return;
    event.preventDefault();
    focus(...placeOf(target).map((index, axis) => index + MOVES[key][axis]));
  }

  function onpaste(event) {
    const text = event.clipboardData.getData("text/plain");
    const place = placeOf(event.target);
    if (!/[\t\r\n]/.test(text.replace(/[\r\n]+$/, ""))) return;
    event.preventDefault();
    fill(report);
    attempt(() => {
      const rows = splitCells(text, layout.counts);
      if (!rows.length) throw new PasteError("Its cells are all empty");
      if (rows.length > 1 && widthOf(rows) > 1) replaceWith(rows);
      else insert(rows, ...place.map((index) => Math.max(0, index)));
    });
    focus(Math.min(place[0], cells.length - 1), Math.min(place[1], width() - 1));
  }

  function attempt(paste) {
    try {
      paste();
      pages.show();
      announceEdit(report);
    } catch (error) {
      if (!(error instanceof PasteError)) throw error;
      report.prepend(errorText(`Nothing was pasted. ${error.message}`));
    }
  }

  /** One row or one column is written from the cursor on. */
  function insert(rows, top, left) {
    const named = top === 0 && rows.length > 1 && !layout.fixedHeadings && isText(rows[0][0]);
    const heading = named && (layout.needsHeadings || !isText(rows[1][0])) ? rows.shift()[0] : undefined;
    const label = layout.label && left === 0 && rows[0].length > 1 && isText(rows[0][0]) ? rows[0].shift() : undefined;
    const size = [Math.max(cells.length, top + rows.length), Math.max(width(), left + widthOf(rows))];
    checkSize("row", size[0], layout.rows);
    checkSize("column", size[1], layout.columns);
    resize(...size);
    // What is left of a longer column would pass for part of the new one.
    if (rows.length > 1) for (const row of cells.slice(top)) row[left] = "";
    rows.forEach((texts, row) => texts.forEach((text, column) => (cells[top + row][left + column] = text)));
    if (heading) headings[left] = heading;
    if (label) labels[top] = label;
    fill(
      report,
      hint(`Read ${plural(rows.length * widthOf(rows), "cell")}${heading ? ` under ${quote(heading)}` : ""}.`),
    );
  }

  /** A block replaces the table. The guess at its margins is shown, and can be changed. */
  function replaceWith(pasted) {
    const tidied = [];
    const rows = tidy(pasted, tidied, layout.counts);
    const margins = guessMargins(rows, Boolean(layout.label));
    const outcome = element("div");
    const choice = (margin, text) => {
      const onchange = ({ target }) => {
        margins[margin] = target.checked;
        report.querySelector(".error")?.remove();
        attempt(adopt);
      };
      return element("label", {}, element("input", { type: "checkbox", checked: margins[margin], onchange }), text);
    };

    function adopt() {
      const remarks = [...tidied];
      fill(outcome);
      const block = layout.adopt(cut(rows, margins), remarks);
      checkSize("row", block.cells.length, [Math.max(1, layout.rows[0]), layout.rows[1]]);
      checkSize("column", widthOf(block.cells), layout.columns);
      ({ cells, headings, labels } = block);
      resize(cells.length, widthOf(cells));
      pages.show(0);
      const size = `Read ${plural(cells.length, "row")} and ${plural(width(), "column")}.`;
      fill(outcome, hint(size), remarks.length && note(remarks.join(" ")));
    }

    fill(report, outcome, choice("headings", "First row is headings"));
    if (layout.label) report.append(choice("labels", "First column is labels"));
    adopt();
  }

  function sizeButtons(noun, [least, most], rows, columns) {
    const change = (sign) => () => {
      resize(cells.length + sign * rows, width() + sign * columns);
      pages.show(rows ? cells.length : undefined);
      announceEdit(report);
    };
    return (
      least < most && [
        button(`+ ${noun}`, change(1), { "aria-label": `Add a ${noun}` }),
        button(`− ${noun}`, change(-1), { "aria-label": `Remove the last ${noun}` }),
      ]
    );
  }

  resize(cells.length || 2, widthOf(cells) || 2);
  pages.show();
  const buttons = [sizeButtons("row", layout.rows, 1, 0), sizeButtons("column", layout.columns, 0, 1)];
  const tools = element("div", { class: "tools" }, buttons, pages.node);
  return {
    node: element("div", {}, element("div", { class: "scroll" }, table), tools, report),
    read(path) {
      sent = [...cells.keys()].filter((row) => layout.rows[0] === layout.rows[1] || cells[row].some(Boolean));
      return layout.read(
        sent.map((row) => cells[row]),
        path,
        padded(headings, width()),
      );
    },
    find(path) {
      const [index, column] = layout.placeOf(path, headings);
      const row = index === MARGIN ? MARGIN : sent[index];
      if (row === undefined) return {};
      if (row !== MARGIN) pages.reveal(row);
      const inColumn = column >= 0 && column < width();
      const where = [row !== MARGIN && rowName(row), inColumn && columnName(column)].filter(Boolean).join(", ");
      return { control: inputAt(row, inColumn ? column : 0), where };
    },
    advice: "Type, or paste from a spreadsheet.",
    labels: () => sent.map(rowName),
    firstColumn: () => cells.map((row) => row[0]).filter(Boolean),
    refreshHeadings() {
      if (!layout.fixedHeadings) return;
      table.querySelectorAll("thead th").forEach((heading, column) => fill(heading, layout.heading(column)));
    },
  };
}
