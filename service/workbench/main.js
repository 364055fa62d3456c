// Ties the page together: choose a procedure, fill in its request, run it, and show the answer.

import { answerView } from "./answers.js";
import { call } from "./api.js";
import { element, fill, hint } from "./dom.js";
import { releaseFigures } from "./figure.js";
import { requestForm } from "./form.js";
import { words } from "./format.js";
import { jobOffer, runJob } from "./jobs.js";
import { write } from "./json.js";
import { clearFaults, Problem, sentenceOf } from "./problems.js";
import { loadCatalogue } from "./schema.js";
import { snippets } from "./snippets.js";
import { uploadFor, uploadPanel } from "./uploads.js";

const page = Object.fromEntries([...document.querySelectorAll("[id]")].map((node) => [node.id, node]));
// What was entered for each procedure, kept while the page is open.
const drafts = new Map();
let catalogue;
let draft;
let underWay;

/** Runs a task and abandons the one before it, so that a late answer never replaces a newer one. */
async function exclusively(task) {
  underWay?.abort();
  const { signal } = (underWay = new AbortController());
  page.result.ariaBusy = true;
  try {
    await task(signal);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    if (!signal.aborted) page.result.ariaBusy = false;
  }
}

function showAnswer(...content) {
  releaseFigures(page.answer);
  fill(page.answer, content);
}

function showProblem({ title, message, errors }, offer) {
  const faults = errors.map((error) => draft.form.show(error));
  const lines = faults.length ? faults.map(({ text }) => sentenceOf(text)) : [message];
  const content = [element("h3", {}, title), lines.map((line) => element("p", {}, line))];
  showAnswer(element("div", { class: "problem", role: faults.length ? undefined : "alert" }, content), offer);
  return faults.find(({ control }) => control?.isConnected)?.control;
}

/** `asked` is true when the Run button was pressed, and the focus and the view may then move. */
function run(asked = false, asJob = false) {
  const { procedure, form } = draft;
  clearFaults(form.node);
  page.status.textContent = "Running";
  page.call.hidden = true;
  let edited = false;
  exclusively(async (signal) => {
    page.form.addEventListener("input", () => (edited = true), { signal });
    const offer = (outcome) => !asJob && jobOffer(outcome, () => run(true, true));
    let cause;
    try {
      const [request, names] = [form.read(), form.tableNames()];
      const body = write(request);
      fill(page.call, snippets(procedure.path, request, body)).hidden = false;
      const answer = await (asJob
        ? runJob(procedure.name, request, signal, showAnswer)
        : call(procedure.path, { body, signal }));
      showAnswer(offer(answer), answerView(answer, request, names));
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      cause = showProblem(error, offer(error));
    }
    page.stale.hidden = !edited;
    page.status.textContent = page.answer.querySelector(".lead")?.textContent ?? "";
    if (!asked || edited) return;
    const { top } = page.result.getBoundingClientRect();
    if (cause) cause.focus();
    else if (top < 0 || top > innerHeight / 2) page.result.scrollIntoView();
  });
}

function load(values, margins) {
  draft.form = requestForm(draft.procedure, values, margins);
  fill(page.fields, draft.form.node);
  run();
}

function loadCounts({ request, rows, columns, strata }) {
  const { name, request: schema } = draft.procedure;
  if (Object.keys(request).some((field) => !(field in schema.properties))) {
    const advice = request.tables ? "one table, so leave the stratum empty" : "strata, so give a stratum variable";
    throw new Problem({ detail: `${words(name)} takes ${advice}.` });
  }
  const settings = Object.fromEntries(draft.form.settings().filter(([field]) => !(field in request)));
  const names = { labels: rows?.map(String), headings: columns?.map(String) };
  load({ ...request, ...settings }, { names, strata: strata?.map(String) });
}

function choose(procedure) {
  if (!drafts.has(procedure)) {
    const upload = uploadFor(procedure);
    const form = requestForm(procedure, procedure.example);
    const panel = upload && uploadPanel(upload, catalogue.formAt(upload.path), exclusively, loadCounts);
    drafts.set(procedure, { procedure, form, upload: panel });
  }
  draft = drafts.get(procedure);
  page.procedure.value = procedure.name;
  page.stale.hidden = true;
  fill(page.summary, `${procedure.summary}.`);
  fill(page.title, words(procedure.name));
  fill(page.upload, draft.upload);
  fill(page.fields, draft.form.node);
  showAnswer(hint("Running…"));
  run();
}

function start(loaded) {
  catalogue = loaded;
  const { procedures } = catalogue;
  fill(
    page.procedure,
    [...procedures.keys()].map((name) => element("option", { value: name }, name)),
  );
  page.procedure.addEventListener("change", () => choose(procedures.get(page.procedure.value)));
  page["adverse-events"].addEventListener("click", () => {
    choose(procedures.get("safety-table"));
    page.upload.querySelector("input").focus();
  });
  page.reset.addEventListener("click", () => load(draft.procedure.example));
  page.request.addEventListener("input", () => (page.stale.hidden = false));
  page.form.addEventListener("submit", (event) => {
    event.preventDefault();
    run(true);
  });
  page.form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    run(true);
  });
  choose(procedures.values().next().value);
}

loadCatalogue().then(start, (error) => {
  if (!(error instanceof Problem)) throw error;
  showProblem(error);
});
