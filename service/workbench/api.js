import { Problem } from "./problems.js";

export const urlOf = (path) => new URL(path, document.baseURI).href;

/** Every call to the service. `body` is JSON text or FormData. The answer is parsed JSON, or a Blob of another type. */
export async function call(path, { body, accept = "application/json", signal } = {}) {
  const headers = { Accept: accept };
  if (typeof body === "string") headers["Content-Type"] = "application/json";
  let response, content;
  try {
    response = await fetch(urlOf(path), { method: body ? "POST" : "GET", headers, body, signal, cache: "no-store" });
    content = await (response.headers.get("Content-Type")?.includes("json") ? response.json() : response.blob());
  } catch {
    signal?.throwIfAborted();
    const reread = body instanceof FormData ? " If a file has changed since it was chosen, choose it again." : "";
    throw new Problem({ title: "No answer", detail: `The service could not be reached.${reread}` });
  }
  signal?.throwIfAborted();
  if (content instanceof Blob ? response.ok && content.type.startsWith(accept) : response.ok) return content;
  if (typeof content.detail === "string") throw new Problem(content);
  throw new Problem({ title: "Unexpected answer", detail: `The reply, of status ${response.status}, is unreadable.` });
}
