// Scores, under the names and with the explanations that the service gives.

import { everything, once } from "./api.js";
import { h, hint, table } from "./dom.js";
import { measure } from "./words.js";

export const knownScores = once(async () => new Map((await everything("/v1/metrics")).map((each) => [each.id, each])));

/** The score's name, over what it means and what is good. */
export function scoreName(known, id) {
  const { title, unit, summary, higher_is_better: higher } = known.get(id) ?? { title: id };
  const direction = higher === undefined ? "" : `${higher ? "Higher" : "Lower"} is better.`;
  return h("span.score", null, h("span", null, unit ? `${title} (${unit})` : title), hint(`${summary ?? ""} ${direction}`.trim()));
}

/** `columns` maps a label to its scores. */
export function scoreTable(known, columns) {
  const filled = Object.entries(columns).filter(([, scores]) => scores);
  const isScore = (id) => filled.some(([, scores]) => typeof scores[id] === "number");
  const ids = [...new Set(filled.flatMap(([, scores]) => Object.keys(scores)))].filter(isScore);
  const cell = (id, scores) => measure(scores[id], "", known.get(id)?.digits ?? 2) ?? "–";
  const body = ids.map((id) => [scoreName(known, id), ...filled.map(([, scores]) => cell(id, scores))]);
  return ids.length > 0 && table([["Score", ...filled.map(([label]) => label)], ...body]);
}
