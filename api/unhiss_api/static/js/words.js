// Numbers and states as people say them.

import { h, table } from "./dom.js";

const STATUSES = { queued: "Waiting", running: "Working", succeeded: "Done", partial: "Partly done", failed: "Failed", canceled: "Canceled" };
const SCORES = {
  noise_db: "Noise (dBFS)", pesq_wb: "PESQ wide-band", pesq_nb: "PESQ narrow-band", stoi: "STOI", si_sdr: "SI-SDR (dB)",
  dnsmos_ovrl: "DNSMOS (an estimate, 1 to 5)",
};

export const badge = (status) => h(`span.badge.${status}`, null, STATUSES[status]);
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const megabytes = (bytes) => `${(bytes / 1e6).toLocaleString([], { maximumFractionDigits: bytes < 1e6 ? 2 : 1 })} MB`;

export function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const two = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(rest)}`;
}

export function jobTitle(job) {
  if (job.type !== "enhance") return `${job.type === "train" ? "Training" : "Comparing"} ${job.name}`;
  return job.counts.total > 1 ? `${job.name} and ${(job.counts.total - 1).toLocaleString()} more` : job.name || "Cleaning";
}

/** `rows` maps a label to its scores. */
export function scoreTable(rows) {
  const filled = Object.entries(rows).filter(([, scores]) => scores);
  const names = Object.keys(SCORES).filter((name) => filled.some(([, scores]) => scores[name] != null));
  const cell = (name, scores) => scores[name]?.toFixed({ stoi: 3, noise_db: 1 }[name] ?? 2) ?? "-";
  const body = names.map((name) => [SCORES[name], ...filled.map(([, scores]) => cell(name, scores))]);
  return names.length > 0 && table([["Score", ...filled.map(([label]) => label)], ...body]);
}
