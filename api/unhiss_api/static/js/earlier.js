// Recordings that the service has already, to use them again.

import { everything, get } from "./api.js";
import { MOST_FILES } from "./picker.js";

/** The files that a job read, as {id, name}, and those that never reached it, as {name, reason}. */
export async function filesOf(job) {
  if (job.counts.total > MOST_FILES) throw new Error(`This job has more than ${MOST_FILES.toLocaleString()} files. Choose its zip under Files.`);
  const items = await everything(`/v1/jobs/${job.id}/items`);
  return {
    files: items.filter((item) => item.input).map(({ input, name }) => ({ id: input, name })),
    failed: items.filter((item) => !item.input).map(({ name, notes }) => ({ name, reason: notes[0] ?? "It was not uploaded." })),
  };
}

/** What an address names with ?file= or ?job=, as {files, failed, source}. */
export async function namedIn(query) {
  if (query.has("file")) return { files: [await get(`/v1/files/${encodeURIComponent(query.get("file"))}`)] };
  if (!query.has("job")) return {};
  const job = await get(`/v1/jobs/${encodeURIComponent(query.get("job"))}`);
  return job.request.source ? { source: job.request.source } : filesOf(job);
}
