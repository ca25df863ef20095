// Numbers and states as people say them.

import { h } from "./dom.js";

const STATUSES = { queued: "Waiting", running: "Working", succeeded: "Done", partial: "Partly done", failed: "Failed", canceled: "Canceled" };
const DOING = { train: "Training", experiment: "Comparing", inspect: "Inspecting" };

export const badge = (status) => h(`span.badge.${status}`, null, STATUSES[status]);
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const dotted = (...parts) => parts.flat().filter(Boolean).join(" · ");

/** Null for a number that is not known. */
export function measure(number, unit = "", digits = 0) {
  if (number == null) return null;
  return `${Number(number.toFixed(digits)).toFixed(digits).replace("-", "−")}\u00a0${unit}`.trim();
}

export function size(bytes) {
  const step = Math.min(4, Math.floor(Math.log10(bytes || 1) / 3));
  return `${(bytes / 1000 ** step).toLocaleString([], { maximumSignificantDigits: 3 })}\u00a0${["bytes", "kB", "MB", "GB", "TB"][step]}`;
}

export function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const two = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(rest)}`;
}

export function jobTitle({ type, name, counts, request }) {
  const subject = counts.total > 1 && !request.source ? `${name} and ${(counts.total - 1).toLocaleString()} more` : name;
  return [DOING[type], subject].filter(Boolean).join(" ") || "Cleaning";
}
