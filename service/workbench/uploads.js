// Files that the service counts into a request.

import { call } from "./api.js";
import { button, element, fill, hint, labelled, notes, select } from "./dom.js";
import { clearFaults, errorText, pathOf, Problem, showFault } from "./problems.js";

// A field is `[name, label, placeholder]`. Those in `lists` take one value a line.
const ADVERSE_EVENTS = {
  path: "v1/files/adverse-events",
  title: "Count from ADaM files",
  advice: "Drop ADSL and ADAE here, as XPT, CSV or XLSX.",
  open: true,
  files: [
    ["adsl", "ADSL"],
    ["adae", "ADAE"],
  ],
  fields: [["control", "Control arm"]],
  more: [
    ["subject", "Subject column", "USUBJID"],
    ["arm", "Arm column", "TRT01A"],
    ["population", "Population flag", "SAFFL"],
    ["emergent", "Emergent flag", "TRTEMFL"],
    ["term", "Term column", "AEDECOD"],
    ["group", "Group column", "AEBODSYS"],
  ],
  lists: [],
};
const CROSSTAB = {
  path: "v1/files/crosstab",
  title: "Count from a file",
  advice: "Drop a file with a row for each subject here, as XPT, CSV or XLSX.",
  files: [["data", "Data file"]],
  fields: [
    ["row", "Row variable"],
    ["column", "Column variable"],
    ["row_order", "Row order", "One level a line, treated first"],
    ["column_order", "Column order", "One level a line, event first"],
  ],
  more: [
    ["stratum", "Stratum variable"],
    ["weight", "Weight variable"],
    ["where", "Keep rows", "COLUMN=value"],
  ],
  lists: ["row_order", "column_order", "where"],
};

export function uploadFor({ name, request: { properties } }) {
  if (name === "safety-table") return ADVERSE_EVENTS;
  return properties.table || properties.tables ? CROSSTAB : undefined;
}

/** `exclusively` runs a task in place of the one under way. `onCounted` may refuse the counts, by throwing. */
export function uploadPanel(upload, exclusively, onCounted) {
  const fields = new Map();
  const outcome = element("div", { role: "status" });
  const controlOf = (name) => fields.get(name).querySelector("input, select, textarea");
  const hasFiles = () => upload.files.every(([name]) => controlOf(name).files.length);

  function add(name, label, control) {
    return fields.set(name, labelled(label, control)).get(name);
  }

  function replaceControl(name, control) {
    control.id = controlOf(name).id;
    controlOf(name).replaceWith(control);
  }

  function textControl(name) {
    const [, , placeholder] = [...upload.fields, ...upload.more].find(([each]) => each === name);
    return element(upload.lists.includes(name) ? "textarea" : "input", { placeholder, spellcheck: "false" });
  }

  function offer(name, choices) {
    if (!upload.lists.includes(name)) {
      const options = [["", "Choose…"], ...choices.map((choice) => [choice, choice])];
      return replaceControl(name, select(options, ""));
    }
    const append = (choice) => (controlOf(name).value = `${controlOf(name).value}\n${choice}`.trim());
    const buttons = choices.slice(0, 50).map((choice) => button(choice, () => append(choice)));
    fields.get(name).append(element("div", { class: "tools fault" }, buttons));
  }

  /** Choices that came from the last file may not be those of the next. */
  function onFiles() {
    for (const name of fields.keys()) {
      if (controlOf(name).tagName !== "SELECT") continue;
      replaceControl(name, Object.assign(textControl(name), { value: controlOf(name).value }));
    }
    if (hasFiles()) form.requestSubmit();
  }

  function ondrop(event) {
    if (event.target.type === "file" && event.dataTransfer.files.length === 1) return;
    event.preventDefault();
    fill(outcome);
    for (const file of event.dataTransfer.files) {
      const matches = upload.files.filter(
        ([name]) => upload.files.length === 1 || file.name.toLowerCase().includes(name),
      );
      if (matches.length !== 1)
        return fill(outcome, errorText(`The name ${file.name} does not say which file it is. Choose it above`));
      const transfer = new DataTransfer();
      transfer.items.add(file);
      controlOf(matches[0][0]).files = transfer.files;
    }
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
    const placed = errors
      .map((error) => ({ ...error, name: pathOf(error.pointer)[0] }))
      .filter(({ name }) => fields.has(name));
    fill(outcome, !placed.length && errorText(detail));
    for (const { name, message, choices } of placed) {
      if (choices?.length) offer(name, choices);
      showFault(fields.get(name), controlOf(name), message);
    }
    if (placed.length) controlOf(placed[0].name).focus();
  }

  function onsubmit(event) {
    event.preventDefault();
    clearFaults(form);
    if (!hasFiles())
      return fill(outcome, errorText(`Choose ${upload.files.map(([, label]) => label).join(" and ")} first`));
    const progress = hint("Counting…");
    fill(outcome, progress);
    exclusively(async (signal) => {
      try {
        const counted = await call(upload.path, { body: formData(), signal });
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

  const chooser = ([name, label]) => add(name, label, element("input", { type: "file", onchange: onFiles }));
  const texts = (list) =>
    element(
      "div",
      { class: "fields" },
      list.map(([name, label]) => add(name, label, textControl(name))),
    );
  const form = element(
    "form",
    { onsubmit, autocomplete: "off" },
    hint(upload.advice),
    upload.files.map(chooser),
    texts(upload.fields),
    element("details", {}, element("summary", {}, "Other columns"), texts(upload.more)),
    element("button", {}, "Count"),
    outcome,
  );
  const attributes = { class: "upload", open: upload.open, ondrop, ondragover: (event) => event.preventDefault() };
  return element("details", attributes, element("summary", {}, upload.title), form);
}
