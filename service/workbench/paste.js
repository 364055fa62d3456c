// Text from a spreadsheet, as cells with their headings and labels.

import { looksNumeric, quote } from "./cells.js";
import { plural } from "./format.js";

export class PasteError extends Error {}

const TOTAL = /^(grand |row |column )?(totals?|sum|all|overall):?$/i;
const THOUSANDS = /^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/;

export const isText = (cell) => cell !== "" && !looksNumeric(cell);
const isFilled = (row) => row.some(Boolean);
export const widthOf = (rows) => rows.reduce((width, row) => Math.max(width, row.length), 0);
export const padded = (row, width) => Array.from({ length: width }, (_, at) => row[at] ?? "");

/** With no tab, a line is cut at semicolons, commas or spaces, unless that could cut a number or a name in two. */
function separatorOf(text, lines, counts) {
  if (text.includes("\t")) return "\t";
  if (!/\d/.test(text)) return "\t";
  if (text.includes(";")) return ";";
  const numbers = lines.filter((line) => /\d/.test(line));
  const grouped = numbers.find((line) => (counts ? THOUSANDS.test(line) : line.includes(",")));
  if (grouped && numbers.every(looksNumeric)) {
    throw new PasteError(`${quote(grouped)} could be one number or several. Put tabs or spaces between the cells`);
  }
  const spacedNumbers = numbers.some((line) => /\d +\d/.test(line));
  if (text.includes(",") && !(spacedNumbers && numbers.every((line) => / \d/.test(line)))) return ",";
  return spacedNumbers ? " " : "\t";
}

/** Rows of trimmed cells. A quoted cell may hold a separator. Among `counts`, a comma cannot be a decimal one. */
export function splitCells(pasted, counts) {
  const text = pasted.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
  const separator = separatorOf(
    text,
    text.split("\n").map((line) => line.trim()),
    counts,
  );
  const source = separator === " " ? text.replace(/^ +| +$/gm, "").replace(/ +/g, " ") : text;
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\n]*))(${separator}|\\n|$)`, "gy");
  const rows = [[]];
  for (const [, quoted, bare, end] of source.matchAll(cell)) {
    rows.at(-1).push((quoted?.replaceAll('""', '"').replaceAll("\n", " ") ?? bare).trim());
    if (end === "\n") rows.push([]);
    if (!end) break;
  }
  return rows.slice(Math.max(0, rows.findIndex(isFilled)), rows.findLastIndex(isFilled) + 1);
}

/** Leaves out empty rows and columns, and a title above the table. */
export function tidy(pasted, remarks, counts) {
  let rows = pasted.filter(isFilled);
  const isCaption = (row) => row.filter(Boolean).length === 1 && isText(row.find(Boolean));
  const isWordsOnly = (row) => row?.every((cell) => !/^\d/.test(cell));
  // A heading that spans columns leaves empty cells beside it.
  const isUpperHeading = (row, at) => counts && row.includes("", 1) && isWordsOnly(row) && isWordsOnly(rows[at + 1]);
  const first = rows.findIndex((row, at) => !isCaption(row) && !isUpperHeading(row, at));
  if (first > 0) {
    remarks.push(`Left out the title ${quote(rows[0].find(Boolean))}.`);
    rows = rows.slice(first);
  }
  const width = widthOf(rows);
  // R writes no cell above the row labels.
  if (rows[0].length === width - 1 && rows.slice(1).every((row) => row.length === width && isText(row[0]))) {
    rows[0] = ["", ...rows[0]];
  }
  const used = [...Array(width).keys()].filter((column) => rows.some((row) => row[column]));
  return rows.map((row) => used.map((column) => row[column] ?? ""));
}

/** Whether the first row is headings, and the first column labels. */
export function guessMargins(rows, labelled) {
  const [[corner, ...across], ...below] = rows;
  const emptyCorner = labelled && corner === "" && across.every(Boolean) && below.length > 0;
  const headings = emptyCorner || (below.length > 0 && !rows[0].some(looksNumeric));
  const down = (headings ? below : rows).map((row) => row[0]);
  return { headings, labels: labelled && (emptyCorner || down.every(isText)) };
}

const valueOf = (cell) => Number(cell.replace(/[,\s]/g, ""));
const rises = (cells) => cells.every((cell, at) => at === 0 || valueOf(cell) > valueOf(cells[at - 1]));
const areCodes = (cells) => (cells.length > 2 ? rises(cells) : /^(0,1|1,0|1,2)$/.test(cells.join()));
const endsInSum = (cells) =>
  cells.length > 2 && cells.slice(0, -1).reduce((sum, cell) => sum + valueOf(cell), 0) === valueOf(cells.at(-1));

/** Parts the margins from the cells. */
export function cut(rows, margins) {
  const [top, left] = [Number(margins.headings), Number(margins.labels)];
  return {
    headings: top ? rows[0].slice(left) : [],
    labels: left ? rows.slice(top).map((row) => row[0]) : [],
    cells: rows.slice(top).map((row) => row.slice(left)),
  };
}

/** Leaves out totals that are named so, and points out numbers that may not be counts. */
export function countsOnly(block, remarks) {
  const keepsRow = (_, row) => !TOTAL.test(block.labels[row] ?? "");
  const keepsColumn = (_, column) => !TOTAL.test(block.headings[column] ?? "");
  const totals = [...block.labels, ...block.headings].filter((name) => TOTAL.test(name));
  if (totals.length) remarks.push(`Left out ${plural(totals.length, "line")} of totals.`);
  const [labels, headings] = [block.labels.filter(keepsRow), block.headings.filter(keepsColumn)];
  const cells = block.cells.filter(keepsRow).map((row) => row.filter(keepsColumn));
  if (!cells.length) return { labels, headings, cells };
  const columns = cells[0].map((_, column) => cells.map((row) => row[column]));
  if (cells.every(endsInSum)) remarks.push("Check the last column: it is the sum of the others.");
  if (columns.every(endsInSum)) remarks.push("Check the last row: it is the sum of the others.");
  if (labels.length > 2 && !headings.length && areCodes(cells[0])) {
    remarks.push("Check the first row: it was read as counts, but could be headings.");
  }
  if (headings.length > 2 && !labels.length && areCodes(columns[0])) {
    remarks.push("Check the first column: it was read as counts, but could be labels.");
  }
  if (headings.length === 2 && /^(n|subjects|patients|trials|at risk)$/i.test(headings[1])) {
    remarks.push(`Check ${quote(headings[1])}: this column should count those without the event, not everyone.`);
  }
  return { labels, headings, cells };
}
