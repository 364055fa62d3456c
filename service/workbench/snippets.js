// The request as code to take away.

import { urlOf } from "./api.js";
import { button, download, element, fill, hint } from "./dom.js";
import { write } from "./json.js";
import { currentKey } from "./key.js";

// A longer body goes in a file, since shells and R's console limit the length of a line.
const MAX_INLINE = 4000;
const FILE = "request.json";
const PYTHON_WORDS = { true: "True", false: "False", null: "None" };

const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const forR = (text) => `'${text.replace(/[\\']/g, "\\$&")}'`;
// JSON's own escapes keep R's source in ASCII, which reads the same in every locale.
const inAscii = (json) => json.replace(/[^\0-~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

// `body` is the request's JSON, or undefined when that is in the file. A key is read from the environment.
const ifKeyed = (line) => (currentKey() ? [line] : []);
const LANGUAGES = {
  curl: (url, body) => [
    `curl -sS ${forShell(url)} \\`,
    "  -H 'Content-Type: application/json' \\",
    ...ifKeyed('  -H "Authorization: Bearer $URNSTAT_API_KEY" \\'),
    `  --data-binary ${body ? forShell(body) : `@${FILE}`}`,
  ],
  Python: (url, body, request) => [
    ...ifKeyed("import os"),
    ...(body ? [] : ["import json", "from pathlib import Path", ""]),
    "import httpx",
    "",
    `body = ${body ? write(request, PYTHON_WORDS) : `json.loads(Path("${FILE}").read_bytes())`}`,
    ...ifKeyed('headers = {"Authorization": "Bearer " + os.environ["URNSTAT_API_KEY"]}'),
    `response = httpx.post(${JSON.stringify(url)}, json=body, ${ifKeyed("headers=headers, ")}timeout=60)`,
    "print(response.raise_for_status().json())",
  ],
  R: (url, body) => [
    "library(httr2)",
    "",
    "# The body is sent as text: jsonlite::toJSON() rounds to four digits unless given digits = NA.",
    `body <- ${body ? forR(inAscii(body)) : `readBin("${FILE}", "raw", file.size("${FILE}"))`}`,
    `result <- request(${forR(url)}) |>`,
    '  req_body_raw(body, "application/json") |>',
    ...ifKeyed('  req_auth_bearer_token(Sys.getenv("URNSTAT_API_KEY")) |>'),
    "  req_perform() |>",
    "  resp_body_json()",
    "str(result)",
  ],
};

let chosen = "curl";

export function snippets(path, request, body) {
  const inline = body.length <= MAX_INLINE;
  const code = element("pre", { tabindex: 0, role: "region", "aria-label": "Code" });
  const tabs = Object.keys(LANGUAGES).map((name) => button(name, () => show(name), { class: "tab" }));
  const copier = button("Copy", copy, { "aria-live": "polite" });

  function show(name) {
    chosen = name;
    for (const tab of tabs) tab.ariaPressed = tab.textContent === name;
    fill(code, LANGUAGES[name](urlOf(path), inline ? body : undefined, request).join("\n"));
    fill(copier, "Copy");
  }

  async function copy() {
    try {
      await navigator.clipboard.writeText(code.textContent);
      fill(copier, "Copied");
    } catch {
      // A page served over plain HTTP has no clipboard.
      getSelection().selectAllChildren(code);
      fill(copier, "Selected: press Ctrl+C");
    }
  }

  show(chosen);
  const save = () => download(new Blob([body], { type: "application/json" }), FILE);
  return [
    element("div", { class: "bar" }, element("h2", {}, "The same call"), tabs, copier),
    code,
    !inline &&
      hint("The body is long, so it is read from a file. ", button(`Download ${FILE}`, save, { class: "link" })),
  ];
}
