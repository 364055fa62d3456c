// Runs a request as a job, with a progress bar.

import { call } from "./api.js";
import { button, element, fill, hint } from "./dom.js";
import { write } from "./json.js";
import { Problem } from "./problems.js";

const POLL_MILLISECONDS = 300;

/** The CSV of each answer that a job gave, which no direct request could give again. */
export const savedCsv = new WeakMap();

const isPastLimit = (value) =>
  value?.code === "not-enumerated" || (value instanceof Object && Object.values(value).some(isPastLimit));

/** A button, if the answer or the problem says that a larger work limit could help. */
export function jobOffer(outcome, start) {
  if (outcome instanceof Problem ? outcome.code !== "too-much-work" : !isPastLimit(outcome)) return undefined;
  const text = "A job has a far larger work limit, and may take up to an hour. Keep this page open.";
  return element("div", { class: "offer" }, button("Run as a job", start), hint(text));
}

/** The job's answer. The job is deleted once it has been read or abandoned. `show` is given the progress bar. */
export async function runJob(procedure, request, signal, show) {
  // With no signal: a job that is abandoned while it is being submitted must still be deleted.
  const { id } = await call("v1/jobs", { body: write({ procedure, ...request }) });
  const forget = () => call(`v1/jobs/${id}`, { method: "DELETE" }).catch(() => {});
  const [bar, caption] = [element("progress", { "aria-label": "Progress of the job" }), hint("Queued")];
  addEventListener("pagehide", forget);
  try {
    signal.throwIfAborted();
    show(element("div", { class: "offer" }, bar, caption, button("Cancel", forget)));
    for (;;) {
      // The job outlives a restart of the service.
      const job = await call(`v1/jobs/${id}`, { signal }).catch((error) => {
        if (!(error instanceof Problem) || error.code === "not-found") throw error;
        fill(caption, "Waiting for the service");
      });
      if (job?.status === "done") {
        const csv = procedure === "safety-table" && call(`v1/jobs/${id}`, { signal, accept: "text/csv" });
        // An hour's answer is shown even if its CSV could not be had.
        if (csv) savedCsv.set(job.result, await csv.catch(() => signal.throwIfAborted()));
        return job.result;
      }
      if (job?.status === "failed") throw new Problem({ ...job.error, code: undefined });
      if (job?.status === "cancelled") throw new Problem({ title: "Cancelled", detail: "The job was stopped." });
      if (job?.status === "running") fill(caption, `Running: about ${Math.floor(100 * (bar.value = job.progress))}%`);
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    }
  } finally {
    removeEventListener("pagehide", forget);
    forget();
  }
}
