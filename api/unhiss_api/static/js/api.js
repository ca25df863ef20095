// The public HTTP API.

import { plain, UNREACHABLE } from "./messages.js";

export const PAGE_HEADER = { "X-Unhiss-Page": "1" };
const NAMED_BY_ID = /\b(job|corpus) ([0-9a-f]{32})\b/;
const announce = (what) => dispatchEvent(new Event(what));

/** Whether trying again may help. */
export const isPassing = (error) => error.status >= 502 && error.status <= 504;

async function withName(detail) {
  const [found, kind, id] = detail.match(NAMED_BY_ID) ?? [];
  const named = found && (await get(`/v1/${kind === "job" ? "jobs" : "corpora"}/${id}`).catch(() => null));
  return named ? detail.replace(found, () => `the ${kind} “${named.name}”`) : detail;
}

/** The error for an answer. Status 0 is no answer at all. */
export async function failure(status, text) {
  if (status === 401) announce("session-doubted");
  const silent = !status || isPassing({ status });
  const detail = text.startsWith("{") ? JSON.parse(text).detail : `the server answered with status ${status}`;
  const message = silent ? UNREACHABLE : plain(status === 409 ? await withName(detail) : detail);
  return Object.assign(new Error(message), { status: status || 503, detail });
}

export async function send(method, path, headers, body) {
  const response = await fetch(path, { method, headers: { ...PAGE_HEADER, ...headers }, body }).catch(() => null);
  if (!response?.ok) throw await failure(response?.status ?? 0, response ? await response.text() : "");
  announce("service-answered");
  return response;
}

export async function call(method, path, body) {
  const response = await send(method, path, { "Content-Type": "application/json" }, body && JSON.stringify(body));
  return response.status === 204 ? null : response.json();
}

export const get = (path, query) => call("GET", query ? `${path}?${new URLSearchParams(query)}` : path);
export const contentOf = (fileId) => `/v1/files/${fileId}/content`;
export const bytesOf = async (fileId) => (await send("GET", contentOf(fileId))).arrayBuffer();
export const isLive = (job) => job.status === "queued" || job.status === "running";
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** For `catch`: gives null in place of an error with this status. */
export const unless = (status) => (error) => (error.status === status ? null : Promise.reject(error));

export async function everything(path, cursor) {
  const page = await get(path, { limit: 1000, ...(cursor && { cursor }) });
  return page.next ? [...page.items, ...(await everything(path, page.next))] : page.items;
}

/** For what stays the same while the service runs. */
export function once(fetchIt) {
  let value;
  return async () => (value ??= await fetchIt());
}

export async function startAndShow(request) {
  location.hash = `#/jobs/${(await call("POST", "/v1/jobs", request)).id}`;
}

/** Calls `step` until it returns false or the view is left. It outlasts a restart of the service. */
export async function poll(signal, step, longestPause = 1000, firstPause = 60) {
  for (let pause = firstPause; !signal.aborted; pause = Math.min(longestPause, pause * 1.3)) {
    try {
      if (!(await step())) return;
    } catch (error) {
      if (!isPassing(error)) throw error;
      announce("service-lost");
    }
    await sleep(pause);
  }
  signal.throwIfAborted();
}
