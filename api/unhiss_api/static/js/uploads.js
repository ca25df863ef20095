// Sending files. A large one goes by the tus protocol, and so carries on after a broken connection or a reload.

import { failure, get, isPassing, PAGE_HEADER, send, sleep, unless } from "./api.js";

const PART_BYTES = 8 * 2 ** 20;
const TUS = { "Tus-Resumable": "1.0.0" };
const PAUSES = [500, 1000, 2000, 4000, 8000, 15000, 30000];
const KEY_PREFIX = "upload ";

/** fetch cannot report the progress of an upload. */
function transmit(method, path, headers, body, { signal, onProgress } = {}) {
  signal?.throwIfAborted();
  const [request, stop] = [new XMLHttpRequest(), () => request.abort()];
  request.open(method, path);
  for (const header of Object.entries({ ...PAGE_HEADER, ...headers })) request.setRequestHeader(...header);
  request.upload.onprogress = (event) => onProgress?.(event.loaded);
  signal?.addEventListener("abort", stop);
  const ended = new Promise((resolve) => (request.onloadend = resolve));
  request.send(body);
  return ended.then(async () => {
    signal?.removeEventListener("abort", stop);
    if (request.status >= 200 && request.status < 300) return request;
    signal?.throwIfAborted();
    throw await failure(request.status, request.response);
  });
}

export async function uploadWhole(path, file, name, watching) {
  // The file's own type could make the service take it for a form.
  const headers = { "Content-Type": "application/octet-stream" };
  return JSON.parse((await transmit("POST", `${path}?${new URLSearchParams({ name })}`, headers, file, watching)).response);
}

const idOf = (path) => path.split("/").at(-1);
const offsetAt = async (path) => Number((await send("HEAD", path, TUS)).headers.get("Upload-Offset"));

/** The upload that was begun for this file, or a new one. */
async function open(key, file, name) {
  const begun = localStorage.getItem(key);
  const offset = begun && (await offsetAt(begun).catch(unless(404)));
  if (offset !== null) return [begun, offset];
  const metadata = `filename ${btoa(String.fromCharCode(...new TextEncoder().encode(name)))}`;
  const created = await send("POST", "/v1/uploads", { ...TUS, "Upload-Length": file.size, "Upload-Metadata": metadata });
  localStorage.setItem(key, created.headers.get("Location"));
  return [created.headers.get("Location"), 0];
}

async function sendRest(key, file, name, { signal, onProgress }, onPart) {
  let [path, offset] = await open(key, file, name);
  while (offset < file.size) {
    const headers = { ...TUS, "Upload-Offset": offset, "Content-Type": "application/offset+octet-stream" };
    const watching = { signal, onProgress: (sent) => onProgress(offset + sent) };
    const answer = await transmit("PATCH", path, headers, file.slice(offset, offset + PART_BYTES), watching);
    offset = Number(answer.getResponseHeader("Upload-Offset"));
    onPart();
  }
  return get(`/v1/files/${idOf(path)}`);
}

async function uploadInParts(file, name, watching) {
  const key = KEY_PREFIX + JSON.stringify([name, file.size, file.lastModified]);
  for (let failures = 0; ; failures++) {
    try {
      const stored = await sendRest(key, file, name, watching, () => (failures = 0));
      localStorage.removeItem(key);
      return stored;
    } catch (error) {
      if (watching.signal.aborted) abandon(key);
      // 400, 408, 409 and 423: the service saw the break too, or has yet to.
      const mayPass = isPassing(error) || [400, 408, 409, 423].includes(error.status);
      if (!mayPass || failures === PAUSES.length) throw error;
      await sleep(PAUSES[failures]);
    }
  }
}

export const deleteUnfinished = (id) => send("DELETE", `/v1/uploads/${id}`, TUS);

function abandon(key) {
  const path = localStorage.getItem(key);
  localStorage.removeItem(key);
  if (path) deleteUnfinished(idOf(path)).catch(() => {}); // It expires by itself.
}

/** Gives the stored file. `watching` is {signal, onProgress}. */
export const upload = (file, name, watching) =>
  file.size > PART_BYTES ? uploadInParts(file, name, watching) : uploadWhole("/v1/files", file, name, watching);

/** The names of unfinished uploads are the owner's, so they go at signing out. */
export function forgetUploads() {
  for (const key of Object.keys(localStorage)) if (key.startsWith(KEY_PREFIX)) localStorage.removeItem(key);
}
