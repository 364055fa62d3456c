// Tables of results.

import { button, element, fill } from "./dom.js";
import { pager } from "./pager.js";

function cellOf(column, row, at) {
  const attributes = { class: column.kind ?? (at ? "number" : "text"), scope: at ? undefined : "row" };
  return element(at ? "td" : "th", attributes, column.show(row));
}

/** Missing values go last in either direction. */
function ordering(key, direction) {
  const names = new Intl.Collator("en", { numeric: true });
  return (first, second) => {
    const [a, b] = [key(first), key(second)];
    if (a === null || b === null) return (a === null) - (b === null);
    return direction * (typeof a === "string" ? names.compare(a, b) : (a > b) - (a < b));
  };
}

/** An API number as a key to sort by. */
export const numeric = (value) => (value === null ? null : Number(value));

/**
 * Each column has a `title`, a function to `show` a row's cell, and a `key` if it can be sorted by.
 * `onPage` is given the rows in view, whenever they change.
 */
export function resultTable(label, columns, given, { size = 25, sortBy, onPage } = {}) {
  let [rows, sorted, direction] = [[], sortBy, 1];
  const body = element("tbody");
  const pages = pager(
    size,
    () => rows.length,
    (first, end) => {
      const shown = rows.slice(first, end);
      fill(
        body,
        shown.map((row) =>
          element(
            "tr",
            {},
            columns.map((column, at) => cellOf(column, row, at)),
          ),
        ),
      );
      onPage?.(shown);
    },
  );
  const headings = columns.map((column, at) => {
    const onclick = () => {
      [sorted, direction] = [column, sorted === column ? -direction : 1];
      setRows(given);
    };
    const title = column.key ? button(column.title, onclick) : column.title;
    return element("th", { scope: "col", class: column.kind ?? (at ? "number" : "text") }, title);
  });

  function setRows(all) {
    given = all;
    rows = sorted ? all.toSorted(ordering(sorted.key, direction)) : all;
    const order = direction > 0 ? "ascending" : "descending";
    headings.forEach((heading, at) => (heading.ariaSort = columns[at] === sorted ? order : null));
    pages.show(0);
  }

  setRows(given);
  const table = element("table", { class: "results" }, element("thead", {}, element("tr", {}, headings)), body);
  const frame = element("div", { class: "scroll", role: "region", "aria-label": label, tabindex: 0 }, table);
  return { node: element("div", {}, frame, pages.node), setRows };
}

/** Pairs of a name and a value. Those with no value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value !== null && value !== undefined && value !== false);
  const fact = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, String(value)));
  return element("dl", { class: "facts" }, known.map(fact));
}
