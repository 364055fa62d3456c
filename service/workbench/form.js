// The fields of a request, made from its schema.

import { announceEdit, button, description, element, fill, newId } from "./dom.js";
import { editorFor, isScalar } from "./editors.js";
import { words } from "./format.js";
import { invalid, pathOf, showFault } from "./problems.js";

/** Fields that stand in place of one another lead back to the same one. */
function originalOf(name, properties) {
  const other = /^In place of `(\w+)`/.exec(properties[name]?.description)?.[1];
  return other ? originalOf(other, properties) : name;
}

function field(name, schema, value, context, removal) {
  const title = words(name);
  const editor = editorFor(schema, value, { ...context, title });
  const text = [schema.description, editor.advice].filter(Boolean).join(" ");
  const help = text && description(text);
  const id = newId();
  const heading = editor.control
    ? element("label", { class: "name", for: (editor.control.id = id) }, title)
    : element("span", { class: "name", id }, title);
  if (help) editor.control?.setAttribute("aria-describedby", (help.id = newId()));
  const group = editor.control ? {} : { role: "group", "aria-labelledby": id };
  const parts = editor.control ? [editor.node, help] : [help, editor.node];
  const kind = isScalar(schema) ? "field" : "field wide";
  return { editor, node: element("div", { class: kind, "data-field": name, ...group }, heading, removal, parts) };
}

/** The editor of an object. An optional table or list is there only once it is asked for. */
function objectEditor({ properties, required = [] }, values = {}, outer, isOption = () => false) {
  const fields = new Map();
  const [main, options] = [element("div", { class: "fields" }), element("div", { class: "fields" })];
  const offers = element("div", { class: "tools" });
  const context = {
    ...outer,
    armNames: () => fields.get("arms")?.editor.firstColumn() ?? [],
    objectEditor: (schema, value) => objectEditor(schema, value, outer),
  };
  const isOffered = (name) => !required.includes(name) && !isScalar(properties[name]);

  function add(name) {
    const onRemove = () => {
      remove(name);
      showOffers();
      offers.querySelector(`[name="${name}"]`).focus();
    };
    const removal = isOffered(name) && button("Remove", onRemove, { class: "link", "aria-label": `Remove ${name}` });
    fields.set(name, field(name, properties[name], values[name], context, removal));
    (isOption(name) ? options : main).append(fields.get(name).node);
  }

  function remove(name) {
    fields.get(name).node.remove();
    fields.delete(name);
    announceEdit(main);
  }

  function take(name) {
    const original = originalOf(name, properties);
    [...fields.keys()]
      .filter((other) => isOffered(other) && originalOf(other, properties) === original)
      .forEach(remove);
    add(name);
    showOffers();
    announceEdit(main);
    fields.get(name).node.querySelector("td input, textarea").focus();
  }

  function showOffers() {
    const absent = Object.keys(properties).filter((name) => !fields.has(name));
    const offer = (name) => button(words(name).toLowerCase(), () => take(name), { name, "aria-label": `Use ${name}` });
    fill(offers, absent.length && element("span", {}, "Other inputs:"), absent.map(offer));
  }

  for (const name of new Set([...Object.keys(values), ...Object.keys(properties)])) {
    if (name in values || !isOffered(name)) add(name);
  }
  showOffers();
  main.addEventListener("input", () => fields.forEach(({ editor }) => editor.refreshHeadings?.()));
  const folded = options.firstChild && element("details", {}, element("summary", {}, "Options"), options);
  return {
    node: element("div", {}, main, offers, folded),
    fields,
    read(path) {
      const entries = [...fields].map(([name, { editor }]) => {
        const value = editor.read([...path, name]);
        if (value !== undefined || !required.includes(name)) return [name, value];
        if (properties[name].minItems === 0) return [name, []];
        throw invalid([...path, name], "This field is required");
      });
      return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    },
    find([name, ...rest]) {
      const { control, where } = fields.get(name)?.editor.find(rest) ?? {};
      return { control, where: [name && words(name), where].filter(Boolean).join(", ") };
    },
  };
}

/** `margins` may name a table's rows and columns (`names`) and its `strata`. */
export function requestForm({ name: procedure, request, answer, example }, given, margins = {}) {
  const plotted = ["distribution", "measures", "terms"].some((part) => part in (answer.properties ?? {}));
  const plots = plotted && request.properties.include_distribution;
  const values = plots ? { ...given, include_distribution: given.include_distribution ?? true } : given;
  const isOption = (name) =>
    isScalar(request.properties[name]) && !request.required?.includes(name) && !(name in example);
  const { node, fields, read } = objectEditor(request, values, { procedure, ...margins }, isOption);
  return {
    node,
    read: () => read([]),
    /** The name and the text of each filled field that holds one value. */
    settings() {
      const scalars = [...fields].filter(([name]) => isScalar(request.properties[name]));
      const entries = scalars.map(([name, { editor }]) => [name, editor.control.value.trim()]);
      return entries.filter(([, text]) => text);
    },
    tableNames: () => fields.get("tables")?.editor.labels?.() ?? [],
    /** Shows an error at its cause. Gives it in words, with the control to mend. */
    show({ pointer, message }) {
      const [name, ...rest] = pathOf(pointer);
      const { control, where } = fields.get(name)?.editor.find(rest) ?? {};
      if (fields.has(name)) showFault(fields.get(name).node, control, where ? `${where}: ${message}` : message);
      const place = [name && words(name), where].filter(Boolean).join(", ");
      return { control, text: place ? `${place}: ${message}` : message };
    },
  };
}
