// How each shape of value lies on a sheet.
//
// `blockOf` lays a value out, and `read` is its inverse. `placeOf` takes a path within the value to its row and column.
// `adopt` fits a pasted block to the sheet. A layout with a `label` has a column of row names, and one of
// `counts` holds nothing else.

import { quote, readCell, readColumn } from "./cells.js";
import { words } from "./format.js";
import { countsOnly, isText, PasteError, widthOf } from "./paste.js";
import { invalid } from "./problems.js";
import { MARGIN } from "./sheet.js";

const ANY = [1, Infinity];
const lengthsOf = (schema) => [schema.minItems ?? 0, schema.maxItems ?? Infinity];
const textsOf = (rows) => rows.map((row) => row.map((cell) => String(cell ?? "")));
const transposed = (lists) => Array.from({ length: widthOf(lists) }, (_, at) => lists.map((list) => list[at]));
const readList = (texts, schema, path) => texts.map((text, at) => readCell(text, schema, [...path, at]));
const withoutEmptyEnd = (texts) => texts.slice(0, texts.findLastIndex(Boolean) + 1);
export const isPair = (schema) => schema.minItems === 2 && schema.maxItems === 2;

function roleNames(schema, procedure) {
  if (schema.items.items.type !== "integer") return { columns: ["First", "Second"], noun: "Pair" };
  if (procedure === "matched-pairs") {
    return { rows: ["First: event", "First: none"], columns: ["Second: event", "Second: none"] };
  }
  if (!isPair(schema.items)) return { noun: "Row" };
  return { rows: isPair(schema) && ["Treated", "Reference"], columns: ["Event", "No event"], noun: "Group" };
}

/** A list of rows. */
export function matrix(schema, procedure) {
  const roles = roleNames(schema, procedure);
  const cell = schema.items.items;
  return {
    rows: lengthsOf(schema),
    columns: lengthsOf(schema.items),
    counts: cell.type === "integer",
    heading: (column) => roles.columns?.[column] ?? `Column ${column + 1}`,
    label: (row) => roles.rows?.[row] ?? `${roles.noun} ${row + 1}`,
    blockOf: (rows) => ({ cells: textsOf(rows) }),
    read: (rows, path) => rows.map((texts, row) => readList(texts, cell, [...path, row])),
    placeOf: (path) => path.map(Number),
    adopt(pasted, remarks) {
      if (cell.type !== "integer") return pasted;
      const block = countsOnly(pasted, remarks);
      if (roles.columns && block.headings[0]) remarks.push(`${quote(block.headings[0])} is taken as the event.`);
      if (roles.rows?.[0] === "Treated" && block.labels[0]) {
        remarks.push(`${quote(block.labels[0])} is taken as the treated group.`);
      }
      return block;
    },
  };
}

/** A list of 2×2 tables, each on one row. */
export function fourfold(schema, procedure) {
  const headings = ["Treated, event", "Treated, no event", "Reference, event", "Reference, no event"];
  const cell = schema.items.items.items;
  return {
    rows: lengthsOf(schema),
    columns: [4, 4],
    counts: true,
    fixedHeadings: true,
    heading: (column) => headings[column],
    label: (row) => `${procedure === "screen" ? "Table" : "Stratum"} ${row + 1}`,
    blockOf: (tables) => ({ cells: textsOf(tables.map((table) => table.flat())) }),
    read: (rows, path) =>
      rows.map((texts, row) =>
        [0, 1].map((half) => readList(texts.slice(2 * half, 2 * half + 2), cell, [...path, row, half])),
      ),
    placeOf: ([table, row, column = 0]) => [Number(table), 2 * row + Number(column)],
    adopt(pasted, remarks) {
      const { cells, labels } = countsOnly(pasted, remarks);
      if (widthOf(cells) !== 2 || cells.length % 2) return { cells, labels, headings: [] };
      remarks.push("Each two rows were read as one table, with the treated group first.");
      const tables = Array.from({ length: cells.length / 2 }, (_, at) => [...cells[2 * at], ...cells[2 * at + 1]]);
      return { cells: tables, labels: [], headings: [] };
    },
  };
}

/** Lists of any lengths, one in each column. */
export function groups(schema) {
  return {
    rows: ANY,
    columns: lengthsOf(schema),
    heading: (column) => `Group ${column + 1}`,
    blockOf: (lists) => ({ cells: textsOf(transposed(lists)) }),
    read: (rows, path) =>
      transposed(rows).map((texts, group) => readList(withoutEmptyEnd(texts), schema.items.items, [...path, group])),
    placeOf: ([group, row = MARGIN]) => (group === undefined ? [] : [Number(row), Number(group)]),
    adopt(block, remarks) {
      if (!block.headings.length) remarks.push("Each column is a group, and the first row was read as values.");
      return block;
    },
  };
}

/** An object of named columns. */
export function frame() {
  return {
    rows: ANY,
    columns: ANY,
    needsHeadings: true,
    heading: (column) => `Column ${column + 1}`,
    blockOf(data) {
      if (!Array.isArray(data)) return { headings: Object.keys(data), cells: textsOf(transposed(Object.values(data))) };
      const headings = [...new Set(data.flatMap(Object.keys))];
      return { headings, cells: textsOf(data.map((row) => headings.map((name) => row[name]))) };
    },
    read(rows, path, headings) {
      const columns = new Map();
      transposed(rows).forEach((texts, column) => {
        const name = headings[column];
        if (!name && !texts.some(Boolean)) return;
        if (!name) throw invalid(path, `Column ${column + 1} needs a name`);
        if (columns.has(name)) throw invalid([...path, name], "Two columns have this name");
        columns.set(
          name,
          readColumn(texts, (row) => [...path, name, row]),
        );
      });
      return Object.fromEntries(columns);
    },
    placeOf: ([name, row = MARGIN], headings) => (headings.includes(name) ? [Number(row), headings.indexOf(name)] : []),
    adopt(block) {
      if (!block.headings.length) throw new PasteError("The first row should hold the columns' names");
      return block;
    },
  };
}

/** A list of objects, one on each row. A field that is a list takes the last columns, which `listNames` names. */
export function records(schema, listNames) {
  const { properties, required = [] } = schema.items;
  const list = Object.keys(properties).find((name) => properties[name].type === "array");
  const fields = Object.keys(properties).filter((name) => name !== list);
  return {
    rows: lengthsOf(schema),
    columns: list ? [fields.length + 1, Infinity] : [fields.length, fields.length],
    fixedHeadings: true,
    isText: (column) => properties[fields[column]]?.type === "string",
    heading(column) {
      const at = column - fields.length;
      return at < 0 ? words(fields[column]) : (listNames()[at] ?? `${words(list)} ${at + 1}`);
    },
    blockOf: (items) => ({
      cells: textsOf(items.map((item) => [...fields.map((name) => item[name]), ...(item[list] ?? [])])),
    }),
    read: (rows, path) =>
      rows.map((texts, row) => {
        const item = {};
        fields.forEach((name, at) => {
          if (texts[at] || required.includes(name))
            item[name] = readCell(texts[at], properties[name], [...path, row, name]);
        });
        if (list) item[list] = readList(texts.slice(fields.length), properties[list].items, [...path, row, list]);
        return item;
      }),
    placeOf: ([row, name, at = 0]) => [
      Number(row),
      list && name === list ? fields.length + Number(at) : fields.indexOf(name),
    ],
    adopt(block, remarks) {
      if (!list) return { ...block, headings: [] };
      // The optional fields between the names and the numbers may be absent.
      const given =
        fields.findLastIndex((_, at) => block.cells.some((row) => isText(row[at] ?? "") && /^\D/.test(row[at]))) + 1;
      const gap = fields.slice(given).map(() => "");
      const names = block.headings.slice(given);
      const order = listNames().map((name) => names.indexOf(name));
      const byName =
        names.length > 0 &&
        order.length === names.length &&
        new Set(order).size === order.length &&
        !order.includes(-1);
      if (!byName) remarks.push("Check the order of the columns: they were read by position, not by name.");
      const numbers = (row) => (byName ? order.map((at) => row[given + at]) : row.slice(given));
      const cells = block.cells.map((row) => [...row.slice(0, given), ...gap, ...numbers(row)]);
      return { labels: [], headings: [], cells };
    },
  };
}
