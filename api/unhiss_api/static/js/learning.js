// Cleaning again, with the noise learnt from a stretch of one recording.

import { startAndShow } from "./api.js";
import { excerpt, unchanged } from "./excerpts.js";
import { uploadWhole } from "./uploads.js";

/** For a player. `heard` is {recording, name, offset}, and `batch` is {isOne, request}, where request is a function. */
export function learning(heard, batch, signal) {
  async function action(...stretch) {
    const [start, end] = stretch.map((seconds) => Number((seconds + (heard.offset ?? 0)).toFixed(2)));
    const request = { ...(await batch.request()), type: "enhance", model: null, noise: null, noise_from: null };
    if (batch.isOne) return startAndShow({ ...request, noise_from: `${start}:${end}` });
    // noise_from would take that stretch of each file, and the others have speech there.
    const noise = await excerpt(unchanged(heard.recording, request), start, end, signal);
    if (!noise) throw new Error("The recording ends before that.");
    const stored = await uploadWhole("/v1/files", noise.output, `${heard.name.split("/").at(-1)}, ${start} to ${end} s.flac`);
    return startAndShow({ ...request, noise: stored.id });
  }
  return { label: batch.isOne ? "Learn this noise and clean" : "Learn this noise and clean all the files", action };
}
