// An adverse-event table, one comparison with the control arm at a time.

import { call } from "./api.js";
import { button, download, element, fill, hint, labelled, notes, select } from "./dom.js";
import { figure } from "./figure.js";
import { count, levelOf, percent, plural, points, pValue, withRange } from "./format.js";
import { savedCsv } from "./jobs.js";
import { write } from "./json.js";
import { forest, volcano } from "./plots.js";
import { errorText } from "./problems.js";
import { familySentence } from "./sentences.js";
import { facts, numeric, resultTable } from "./table.js";
import { adjustedColumn, lead, pOf } from "./test-view.js";

const PAGE = 15;
const MAX_SUMMARIES = 4;
const LEVELS = { term: "term", group: "group", overall: "overall row" };
const AXIS = "Risk difference, % points";

const risk = (events, subjects) => (subjects ? events / subjects : null);
const incidence = (events, subjects) => `${count(events)}${subjects ? ` (${points(events / subjects)}%)` : ""}`;
const inPoints = (value) => (value === null ? null : 100 * value);

function estimateColumn(title, field, show) {
  const cell = (row) => {
    const [value, interval] = withRange(row[field], show).split(/ (?=\()/);
    return [value, interval && element("small", {}, interval)];
  };
  return { title, show: cell, key: (row) => numeric(row[field].value) };
}

function columnsOf(answer, armTitle) {
  const level = levelOf(answer);
  const control = answer.arms.find(({ name }) => name === answer.control);
  const interval = element("small", {}, `${percent(answer.conf_level)} interval`);
  return [
    {
      title: "Adverse event",
      kind: "text term",
      show: (row) => [row.term, row.level === "term" && row.group && element("small", { title: row.group }, row.group)],
      key: (row) => row.term,
    },
    {
      title: armTitle,
      show: (row) => incidence(row.events, row.subjects),
      key: (row) => risk(row.events, row.subjects),
    },
    {
      title: titleOf(control),
      show: (row) => incidence(row.control_events, row.control_subjects),
      key: (row) => risk(row.control_events, row.control_subjects),
    },
    estimateColumn(["Risk\u00a0difference, %\u00a0points", interval], "risk_difference", points),
    estimateColumn(["Risk ratio", interval.cloneNode(true)], "risk_ratio"),
    estimateColumn(["Odds ratio", interval.cloneNode(true)], "odds_ratio"),
    { title: "Exact p", show: (row) => pOf(row, level), key: (row) => row.log10_p_value, first: true },
    adjustedColumn(answer.adjust, (row) => row.adjusted_p_value, level),
    answer.risk_interval === "exact" && {
      title: ["Unconditional p", element("small", {}, "or its upper bound")],
      show: (row) => pValue(row.unconditional_p_value, undefined, level),
      key: (row) => row.unconditional_p_value,
    },
  ].filter(Boolean);
}

const titleOf = ({ name, subjects }) => [name, element("small", {}, `N = ${count(subjects)}`)];

function csvButton(answer, request) {
  const failure = element("div");
  const save = async () => {
    fill(failure);
    try {
      const csv = savedCsv.get(answer) ?? call("v1/safety-table", { body: write(request), accept: "text/csv" });
      download(await csv, "safety-table.csv");
    } catch (error) {
      fill(failure, errorText(error.message));
    }
  };
  return element("div", {}, button("Download CSV", save), failure);
}

export function safetyView(answer, { request }) {
  const level = levelOf(answer);
  const isMarked = (row) => row.adjusted_p_value <= level;
  const arms = answer.arms.filter(({ name }) => name !== answer.control);
  const levels = Object.keys(LEVELS).filter((name) => answer.rows.some((row) => row.level === name));
  if (!levels.length) return lead("There are no adverse events to compare.");

  const arm = select(
    arms.map(({ name }, at) => [String(at), name]),
    "0",
    { onchange: update },
  );
  const kind = select(
    levels.map((name) => [name, `By ${LEVELS[name]}`]),
    levels[0],
    { onchange: update },
  );
  const search = element("input", { type: "search", oninput: update, autocomplete: "off", spellcheck: "false" });
  const [summary, armTitle] = [element("div"), element("span")];
  const [differences, overview] = [figure("Risk differences"), figure("Volcano plot")];
  const describe = (row) => `${withRange(row.risk_difference, points)} points, p ${pOf(row, level)}`;
  const criterion = `${answer.adjust === "none" ? "unadjusted" : "adjusted"} p ≤ ${level}`;

  function drawPage(rows) {
    const lines = rows.map((row) => {
      const [value, lower, upper] = ["value", "lower", "upper"].map((part) => inPoints(row.risk_difference[part]));
      return { label: row.term, value, lower, upper, text: describe(row), marked: isMarked(row) };
    });
    const caption = `The table's page, with unadjusted ${percent(answer.conf_level)} intervals. Orange: ${criterion}.`;
    differences.draw(forest(lines, { axis: AXIS, caption }));
  }

  const columns = columnsOf(answer, armTitle);
  const sortBy = columns.find(({ first }) => first);
  const table = resultTable("Adverse events", columns, [], { size: PAGE, sortBy, onPage: drawPage });

  function update() {
    const chosen = arms[arm.value];
    const ofArm = answer.rows.filter((row) => row.arm === chosen.name);
    const family = ofArm.filter((row) => row.level === kind.value);
    const wanted = search.value.trim().toLowerCase();
    const rows = family.filter((row) => `${row.term}\n${row.group ?? ""}`.toLowerCase().includes(wanted));
    const size = plural(family.length, LEVELS[kind.value]);
    const subject = `${size} compared between ${chosen.name} and ${answer.control}`;
    const overall = ofArm
      .filter((row) => row.level === "overall")
      .slice(0, MAX_SUMMARIES)
      .map((row) => [
        row.term,
        `${incidence(row.events, row.subjects)} against ${incidence(row.control_events, row.control_subjects)}`,
      ]);
    const others = arms
      .filter((other) => other !== chosen)
      .slice(0, MAX_SUMMARIES)
      .map(({ name }) => {
        const found = answer.rows.filter((row) => row.arm === name && row.level === kind.value && isMarked(row));
        return [`Other arm: ${name}`, `${plural(found.length, LEVELS[kind.value])} with ${criterion}`];
      });
    const sentence = familySentence(
      family.map((row) => row.adjusted_p_value),
      subject,
      level,
      answer.adjust,
    );
    fill(summary, lead(sentence), facts([...overall, ...others]), !rows.length && hint("Nothing matches the search."));
    fill(armTitle, titleOf(chosen));
    table.setRows(rows);
    const cloud = rows.map((row) => ({
      label: row.term,
      text: () => describe(row),
      x: inPoints(row.risk_difference.value),
      y: -row.log10_p_value,
      marked: isMarked(row),
    }));
    const caption = `Right of 0, the observed risk is higher on ${chosen.name}.`;
    overview.draw(volcano(cloud, { axis: AXIS, level, rows: Math.min(PAGE, rows.length), caption }));
  }

  update();
  const filters = [labelled("Arm", arm), labelled("Rows", kind), labelled("Search", search)];
  return [
    summary,
    notes(answer.notes),
    element("div", { class: "controls" }, filters, csvButton(answer, request)),
    element("div", { class: "pair" }, differences.node, overview.node),
    table.node,
    hint(answer.methods),
  ];
}
