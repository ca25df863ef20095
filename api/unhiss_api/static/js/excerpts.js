// Stretches of a recording, which a worker cuts, cleans if asked to, and sends as FLAC. So any format plays.

import { bytesOf, call, get, isLive, poll, unless } from "./api.js";
import { plain } from "./messages.js";

const PAST_THE_END = /starts after the recording ends/;
const FOR_THE_EAR = { format: "flac", bit_rate: null, loudness: null, skip_above_snr: null, dnsmos: false };
const underWay = new Set();

// A request is part of an enhance job: one recording, and what to do to it.
export const ofFile = (id) => ({ inputs: [{ file: id }] });
export const ofLocation = (location, path) => ({ source: { location, prefix: path } });
export const unchanged = (recording, { raw, tracks } = {}) => ({ ...recording, raw, tracks, max_attenuation: 0 });
export const cleaned = (recording, options) => ({ ...options, ...recording, ...FOR_THE_EAR, keep_noise: true });

/** Gives {seconds, report, output, noise}, the last two as bytes, or null if the recording ends before `start`. */
export function excerpt(request, start, end, signal) {
  const made = make(request, start, end, signal);
  underWay.add(made);
  return made.finally(() => underWay.delete(made));
}

/** Until then, their jobs keep the files that they read from being deleted. */
export const excerptsEnded = () => Promise.allSettled(underWay);

async function make(request, start, end, signal) {
  signal.throwIfAborted();
  let job = await call("POST", "/v1/jobs", { ...request, type: "enhance", format: "flac", range: `${start}:${end}`, transient: true });
  const path = `/v1/jobs/${job.id}`;
  try {
    await poll(signal, async () => isLive((job = await get(path))), 200);
    const [item] = (await get(`${path}/items`)).items;
    const error = item?.error ?? job.error;
    if (start > 0 && PAST_THE_END.test(error)) return null;
    if (error) throw new Error(plain(error));
    const [output, noise] = await Promise.all([item.output, item.noise].map((id) => id && bytesOf(id)));
    return { ...item, output, noise };
  } finally {
    await discard(path, job).catch(() => {}); // The service sweeps up what is left.
  }
}

async function discard(path, job) {
  if (isLive(job)) await call("POST", `${path}/cancel`).catch(unless(409));
  await call("DELETE", path);
}
