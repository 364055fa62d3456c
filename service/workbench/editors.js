// An editor for any schema, chosen by its shape.
//
// `read(path)` gives the value, or undefined if nothing is entered, and throws a problem at a cell it cannot read.
// `find(path)` gives the control at a path within the value, and where that is in words. `advice` is for the user.

import { looksNumeric, quote, readCell, readColumn } from "./cells.js";
import { announceEdit, button, element, select } from "./dom.js";
import { parse, write } from "./json.js";
import { fourfold, frame, groups, isPair, matrix, records } from "./layouts.js";
import { invalid } from "./problems.js";
import { sheet } from "./sheet.js";

const SCALARS = ["string", "number", "integer", "boolean", "null"];
export const isScalar = (schema) =>
  schema.anyOf ? schema.anyOf.every(isScalar) : [schema.type].flat().every((type) => SCALARS.includes(type));
const isList = (schema) => schema.type === "array" && Boolean(schema.items) && isScalar(schema.items);
const isRecord = ({ properties }) => {
  const parts = Object.values(properties ?? {});
  return parts.some(isScalar) && parts.filter((part) => !isScalar(part)).every((part, at) => at === 0 && isList(part));
};

/** An editor made of one control. */
function single(control, readText, find = () => ({})) {
  return {
    node: control,
    control,
    read: (path) => (control.value.trim() ? readText(control.value.trim(), path) : undefined),
    find: (path) => ({ control, ...find(path) }),
  };
}

function scalar(schema, value) {
  const text = String(value ?? "");
  const choices = schema.type === "boolean" ? [true, false] : schema.enum;
  const unset = schema.default === undefined ? "default" : `${schema.default} (default)`;
  const control = choices
    ? select([["", unset], ...choices.map((choice) => [String(choice), String(choice)])], text)
    : element("input", { value: text, placeholder: schema.default, spellcheck: "false" });
  return single(control, (typed, path) => readCell(typed, schema, path));
}

const textArea = (text, rows, attributes) => element("textarea", { rows, spellcheck: "false", ...attributes }, text);

/** Values between commas, tabs or line breaks. A list within the list is an interaction, written a:b. */
function list({ items }, value = []) {
  const numeric = items.type === "number" || items.type === "integer";
  const nests = items.anyOf?.some(isList);
  const text = value.map((item) => [item].flat().join(":")).join(", ");
  const control = textArea(text, Math.min(4, Math.ceil(text.length / 44) || 1));

  function split(typed) {
    // A comma between digits may be part of a number, so it is left for the cell's reader to judge.
    if (numeric) return typed.split(/ *[,;]? *[\t\n] *| *; *| *, +| +/);
    return typed.split(/[\t\n]/.test(typed) ? /[\t\n]/ : ",").map((part) => part.trim());
  }

  function readText(typed, path) {
    if (/\t/.test(typed) && /\n/.test(typed)) throw invalid(path, "This is a table. Paste one row or one column");
    const spaced =
      numeric && /\n/.test(typed) && typed.split("\n").find((line) => /\d \d/.test(line) && looksNumeric(line));
    if (spaced) throw invalid(path, `${quote(spaced)} could be one number or several. Put one value on each line`);
    const texts = split(typed.replace(/[,;]$/, ""));
    const pathAt = (at) => [...path, at];
    if (nests) return texts.map((name) => (name.includes(":") ? name.split(":").map((part) => part.trim()) : name));
    if (!items.type) return readColumn(texts, pathAt);
    return texts.map((part, at) => {
      if (numeric && /^[^,]*,[^,]*(,|$)/.test(part)) {
        throw invalid(pathAt(at), `${quote(part)} is ambiguous. Put “, ” between values, and no comma in a number`);
      }
      return readCell(part, items, pathAt(at));
    });
  }

  const editor = single(control, readText, ([at]) => ({ where: at && `Value ${Number(at) + 1}` }));
  return { ...editor, advice: nests && "Here, write an interaction as `a:b`." };
}

function json(schema, value) {
  const text = value === undefined ? "" : write(value);
  const placeholder = schema.type === "object" ? 'JSON: {"name": value}' : "JSON";
  const control = textArea(text, Math.min(16, text.split("\n").length + 1), { class: "code", placeholder });

  function readText(typed, path) {
    try {
      return parse(typed);
    } catch (error) {
      throw invalid(path, `This is not JSON: ${error.message}`);
    }
  }

  return single(control, readText, (path) => ({ where: path.join("/") }));
}

/** Any number of one kind of editor. */
function repeated(schema, values = [undefined, undefined], context) {
  const noun = schema.items.properties ? "Group" : "Stratum";
  const [parts, node] = [[], element("div")];
  const nameAt = (at) => context.strata?.[at] ?? `${noun} ${at + 1}`;

  function add(value) {
    const title = nameAt(parts.length);
    parts.push(editorFor(schema.items, value, { ...context, title }));
    node.append(element("fieldset", {}, element("legend", {}, title), parts.at(-1).node));
  }

  function removeLast() {
    if (parts.length < 2) return;
    parts.pop();
    node.lastChild.remove();
  }

  const tool = (text, label, change) =>
    button(text, () => (change(), announceEdit(node)), { "aria-label": `${label} ${noun.toLowerCase()}` });
  // A new object starts with the fields of the first.
  const blank = schema.items.properties && Object.fromEntries(Object.keys(values[0] ?? {}).map((name) => [name]));
  values.forEach((value) => add(value));
  const tools = [
    tool(`+ ${noun.toLowerCase()}`, "Add a", () => add(blank)),
    tool(`− ${noun.toLowerCase()}`, "Remove the last", removeLast),
  ];
  return {
    node: element("div", {}, node, element("div", { class: "tools" }, tools)),
    read: (path) => parts.map((part, at) => part.read([...path, at])),
    find([at, ...rest]) {
      if (!parts[at]) return {};
      const { control, where } = parts[at].find(rest);
      return { control, where: [nameAt(Number(at)), where].filter(Boolean).join(", ") };
    },
  };
}

/** `context` has the procedure's name, the field's title, names for a table's margins, and an editor for objects. */
export function editorFor(schema, value, context) {
  const { items } = schema;
  const onSheet = (layout, names = context.names) => sheet(layout, value, { title: context.title, names });
  if (isScalar(schema)) return scalar(schema, value);
  if (schema.properties) return context.objectEditor(schema, value);
  if (schema.anyOf?.some((form) => form.additionalProperties?.type === "array")) return onSheet(frame());
  if (!items) return json(schema, value);
  if (isList(schema) || items.anyOf?.every((form) => isScalar(form) || isList(form))) return list(schema, value);
  if (isList(items)) {
    return onSheet(
      items.items.type === "integer" || isPair(items) ? matrix(schema, context.procedure) : groups(schema),
    );
  }
  if (isPair(items) && isPair(items.items) && isList(items.items)) {
    return onSheet(fourfold(schema, context.procedure), { labels: context.strata });
  }
  if (isRecord(items)) return onSheet(records(schema, context.armNames));
  return items.anyOf ? json(schema, value) : repeated(schema, value, context);
}
