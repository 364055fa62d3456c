// What the text of a cell means. Where it could mean two things, it is refused.

import { Decimal } from "./json.js";
import { invalid } from "./problems.js";

const PLAIN = /^([-+]?)(?=\.?\d)0*(\d*)(?:\.(\d*))?(e[-+]?\d+)?$/i;
const GROUPED = /^[-+]?[1-9]\d{0,2}([,\s'’])\d{3}(\1\d{3})*(\.\d+)?$/;
const ONE_COMMA = /^[-+]?\d+,\d+$/;
const POINT_GROUPED = /^[1-9]\d{0,2}(\.\d{3})+$/;

const withHyphen = (text) => text.replace("−", "-");

export const quote = (text) => `“${text.length > 40 ? `${text.slice(0, 40)}…` : text}”`;

export const looksNumeric = (text) =>
  [PLAIN, GROUPED, ONE_COMMA, POINT_GROUPED].some((form) => form.test(withHyphen(text)));

function readNumber(typed, whole, path) {
  let text = withHyphen(typed);
  if (!text) throw invalid(path, `This is empty. Give a number${whole ? ", or 0 for none" : ""}`);
  if (whole && POINT_GROUPED.test(text)) {
    throw invalid(path, `The point in ${quote(typed)} may mark thousands. Write a whole number without it`);
  }
  if (ONE_COMMA.test(text) && !(whole && GROUPED.test(text))) {
    const advice = whole ? "Give one whole number" : "Write decimals with a point, and thousands with no mark";
    throw invalid(path, `The comma in ${quote(typed)} is ambiguous. ${advice}`);
  }
  if (GROUPED.test(text)) text = text.replace(/[,\s'’]/g, "");
  const match = PLAIN.exec(text);
  if (!match) throw invalid(path, `${quote(typed)} is not a number`);
  const [, sign, units, fraction, exponent = ""] = match;
  return new Decimal(`${sign.replace("+", "")}${units || "0"}${fraction ? `.${fraction}` : ""}${exponent}`);
}

/** Cells that are all numbers or all text, and null where empty. As in a spreadsheet, a leading ' means text. */
export function readColumn(texts, pathAt) {
  const filled = texts.filter(Boolean);
  const numbers = filled.some((text) => text.startsWith("'")) ? 0 : filled.filter(looksNumeric).length;
  if (numbers && numbers < filled.length) {
    const at = texts.findIndex((text) => text && !looksNumeric(text));
    const advice = "Leave a missing value empty, or start any one value with ' to make them all text";
    throw invalid(pathAt(at), `${quote(texts[at])} is text among numbers. ${advice}`);
  }
  return texts.map((text, at) => {
    if (!text) return null;
    return numbers ? readNumber(text, false, pathAt(at)) : text.replace(/^'/, "");
  });
}

export function readCell(text, schema, path) {
  if (schema.type === "integer" || schema.type === "number") return readNumber(text, schema.type === "integer", path);
  if (!text) throw invalid(path, "This is empty");
  if (schema.type === "boolean" && /^(true|false)$/.test(text)) return text === "true";
  return schema.type ? text : readColumn([text], () => path)[0];
}
