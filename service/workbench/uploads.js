// Files that the service counts into a request.

import { call } from "./api.js";
import { announceEdit, button, description, element, fill, hint, labelled, notes, select } from "./dom.js";
import { words } from "./format.js";
import { clearFaults, errorText, pathOf, Problem, showFault } from "./problems.js";

const MAX_BUTTONS = 50;
// `leading` labels the fields that are always in view. The rest of the route's form is folded away.
const ADVERSE_EVENTS = {
  path: "v1/files/adverse-events",
  title: "Count from ADaM files",
  advice: "Drop ADSL and ADAE here, as XPT, CSV or XLSX.",
  open: true,
  leading: { adsl: "ADSL", adae: "ADAE", control: "Control arm" },
};
const CROSSTAB = {
  path: "v1/files/crosstab",
  title: "Count from a file",
  advice: "Drop an XPT, CSV or XLSX file here. Give each order as one level a line: treated first, and event first.",
  leading: {
    data: "Data file",
    row: "Row variable",
    column: "Column variable",
    row_order: "Row order",
    column_order: "Column order",
  },
};

export function uploadFor({ name, request: { properties } }) {
  if (name === "safety-table") return ADVERSE_EVENTS;
  return properties.table || properties.tables ? CROSSTAB : undefined;
}

const isFile = (schema) => schema.format === "binary";
const chooser = (choices) => select([["", "Choose…"], ...choices.map((choice) => [choice, choice])], "");

function controlFor(schema) {
  if (isFile(schema)) return element("input", { type: "file" });
  if (schema.enum) return chooser(schema.enum);
  return element(schema.type === "array" ? "textarea" : "input", {
    placeholder: schema.default ?? undefined,
    spellcheck: "false",
  });
}

/** `exclusively` runs a task in place of the one under way. `onCounted` may refuse the counts, by throwing. */
export function uploadPanel({ path, title, advice, open, leading }, { properties }, exclusively, onCounted) {
  const fields = new Map();
  const outcome = element("div", { role: "status" });
  const fileNames = Object.keys(leading).filter((name) => isFile(properties[name]));
  const controlOf = (name) => fields.get(name).querySelector("input, select, textarea");
  const hasFiles = () => fileNames.every((name) => controlOf(name).files.length);

  function field(name) {
    const schema = properties[name];
    const node = labelled(leading[name] ?? words(name), controlFor(schema));
    if (schema.description && !leading[name]) node.append(description(schema.description));
    node.classList.toggle("wide", isFile(schema) || name === "control");
    fields.set(name, node);
    return node;
  }

  function replaceControl(name, control) {
    control.id = controlOf(name).id;
    controlOf(name).replaceWith(control);
  }

  function offer(name, choices) {
    if (properties[name].type !== "array") {
      // Where the field's description allows *, it is a choice too.
      const star = properties[name].description?.includes("`*`") && !choices.includes("*");
      return replaceControl(name, chooser(star ? [...choices, "*"] : choices));
    }
    const append = (choice) => (controlOf(name).value = `${controlOf(name).value}\n${choice}`.trim());
    const buttons = choices.slice(0, MAX_BUTTONS).map((choice) => button(choice, () => append(choice)));
    fields.get(name).append(element("div", { class: "tools fault" }, buttons));
  }

  /** Choices that came from the last file may not be those of the next. */
  function onFiles() {
    for (const name of fields.keys()) {
      if (controlOf(name).tagName !== "SELECT") continue;
      replaceControl(name, Object.assign(controlFor(properties[name]), { value: controlOf(name).value }));
    }
    if (hasFiles()) form.requestSubmit();
  }

  function ondrop(event) {
    const { files } = event.dataTransfer;
    if (!files.length || (event.target.type === "file" && files.length === 1)) return;
    event.preventDefault();
    fill(outcome);
    panel.open = true;
    if (files.length > fileNames.length) return fill(outcome, errorText("There are too many files"));
    for (const file of files) {
      const matches = fileNames.filter((name) => fileNames.length === 1 || file.name.toLowerCase().includes(name));
      if (matches.length !== 1) {
        return fill(outcome, errorText(`The name ${file.name} does not say which file it is. Choose it above`));
      }
      const transfer = new DataTransfer();
      transfer.items.add(file);
      controlOf(matches[0]).files = transfer.files;
    }
    announceEdit(form);
    onFiles();
  }

  function formData() {
    const body = new FormData();
    for (const name of fields.keys()) {
      const { files, value } = controlOf(name);
      for (const part of files ?? value.split("\n").filter((line) => line.trim())) body.append(name, part);
    }
    return body;
  }

  function showProblem({ message: detail, errors }) {
    const named = errors.map((error) => ({ ...error, name: pathOf(error.pointer)[0] }));
    const placed = named.filter(({ name }) => fields.has(name));
    fill(outcome, !placed.length && errorText(detail));
    for (const { name, message, choices } of placed) {
      if (choices?.length && !fileNames.includes(name)) offer(name, choices);
      showFault(fields.get(name), controlOf(name), message);
    }
    if (placed.length) controlOf(placed[0].name).focus();
  }

  function onsubmit(event) {
    event.preventDefault();
    clearFaults(form);
    if (!hasFiles()) return fill(outcome, errorText("A file has yet to be chosen"));
    const progress = hint("Counting…");
    fill(outcome, progress);
    exclusively(async (signal) => {
      try {
        const counted = await call(path, { body: formData(), signal });
        onCounted(counted);
        fill(outcome, hint("The counts are below, to check or edit."), notes(counted.notes));
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        showProblem(error);
      } finally {
        progress.remove();
      }
    });
  }

  const grid = (names) => element("div", { class: "fields" }, names.map(field));
  const folded = Object.keys(properties).filter((name) => !leading[name]);
  const form = element(
    "form",
    { onsubmit, onchange: ({ target }) => target.files && onFiles(), autocomplete: "off" },
    hint(advice),
    grid(Object.keys(leading)),
    element("details", {}, element("summary", {}, "Other settings"), grid(folded)),
    element("button", {}, "Count"),
    outcome,
  );
  const attributes = { class: "upload", open, ondrop, ondragover: (event) => event.preventDefault() };
  const panel = element("details", attributes, element("summary", {}, title), form);
  return panel;
}
