// The public HTTP API.

const PAGE_HEADER = { "X-Unhiss-Page": "1" };
const UNREACHABLE = "The service cannot be reached.";

function failure(status, text) {
  if (status === 401) dispatchEvent(new Event("signed-out"));
  const detail = text.startsWith("{") ? JSON.parse(text).detail : UNREACHABLE;
  return Object.assign(new Error(detail[0].toUpperCase() + detail.slice(1)), { status });
}

async function send(method, path, body) {
  const headers = { ...PAGE_HEADER, "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
    throw failure(503, "");
  });
  if (!response.ok) throw failure(response.status, await response.text());
  return response;
}

export async function call(method, path, body) {
  const response = await send(method, path, body);
  return response.status === 204 ? null : response.json();
}

export const get = (path) => call("GET", path);
export const contentOf = (fileId) => `/v1/files/${fileId}/content`;
export const bytesOf = async (fileId) => (await send("GET", contentOf(fileId))).arrayBuffer();
export const isLive = (job) => job.status === "queued" || job.status === "running";

export async function everything(path, cursor) {
  const page = await get(cursor ? `${path}?cursor=${cursor}` : path);
  return page.next ? [...page.items, ...(await everything(path, page.next))] : page.items;
}

export async function startAndShow(request) {
  location.hash = `#/jobs/${(await call("POST", "/v1/jobs", request)).id}`;
}

/** Calls `step` until it returns false or the view is left. It outlasts a restart of the service. */
export async function poll(signal, step, longestPause = 1000) {
  for (let pause = 60; !signal.aborted; pause = Math.min(longestPause, pause * 1.3)) {
    try {
      if (!(await step())) return;
    } catch (error) {
      if (!(error.status >= 502)) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
  signal.throwIfAborted();
}

/** fetch cannot report the progress of an upload. */
export function upload(endpoint, file, name, onProgress = () => {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `${endpoint}?${new URLSearchParams({ name })}`);
    for (const header of Object.entries(PAGE_HEADER)) request.setRequestHeader(...header);
    request.upload.onprogress = (event) => onProgress(event.loaded);
    request.onloadend = () =>
      request.status === 201 ? resolve(JSON.parse(request.response)) : reject(failure(request.status, request.response));
    request.send(file);
  });
}
