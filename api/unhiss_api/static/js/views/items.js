// A batch's files as a table, the noisiest first.

import { complain } from "../alerts.js";
import { contentOf } from "../api.js";
import { download, empty, h, hint, table } from "../dom.js";
import { button, field } from "../forms.js";
import { plain } from "../messages.js";
import { PagedList } from "../paged-list.js";
import { eventName } from "../timeline.js";
import { badge, clock, count, dotted, measure } from "../words.js";

const percent = (share, digits) => measure(100 * share, "%", digits);

const faults = (found) => [
  ["Hum", measure(found.hum_hz, "Hz")],
  ["Clipped", found.clipping_share > 0 && percent(found.clipping_share, 2)],
];

/** What an inspection found, as [label, value]. */
export const findings = (found) => [
  ["Speech above noise", measure(found.snr_db, "dB") ?? "Nobody speaks"],
  ["Speech", percent(found.speech_share)],
  ["Music", found.music_share > 0 && percent(found.music_share)],
  ["Loudness", measure(found.lufs, "LUFS")],
  ["Bandwidth", measure(found.bandwidth_hz && found.bandwidth_hz / 1000, "kHz", 1)],
  ["Reverberation", measure(found.reverberation_db, "dB")],
  ...faults(found),
  ["Format", dotted(found.container, found.codec, `${found.rate / 1000} kHz`, count(found.channels, "channel"))],
];

function summary({ inspection, metrics, report, event_counts: events }) {
  if (inspection) return [["Speech", percent(inspection.speech_share)], ...faults(inspection)].map(([label, value]) => value && `${label} ${value}`);
  if (report?.untouched) return "Clean enough, so left as it was";
  const [before, after] = ["input", "output"].map((side) => metrics?.[side].noise_db);
  const drop = report ? report.noise_reduction_db : before != null && after != null ? before - after : null;
  return [drop !== null && `Noise ${measure(Math.max(0, drop), "dB")} lower`, ...Object.keys(events ?? {}).map(eventName)];
}

function row(jobId, item) {
  const isDone = item.status === "succeeded";
  return [
    h("div.name", null,
      isDone ? h("a", { href: `#/jobs/${jobId}/${item.id}` }, item.name) : h("span", null, item.name),
      isDone && hint(dotted(item.seconds != null && clock(item.seconds), summary(item))),
      item.error && h("span.error", null, plain(item.error.replace(`${item.name}: `, ""))),
      item.notes.map((note) => h("span.note", null, plain(note))),
    ),
    measure(item.noisiness, "dB"),
    item.output ? download(contentOf(item.output), "Download", ".quiet") : badge(item.status),
  ];
}

export function itemsCard(jobId) {
  const sorter = (label, sort) =>
    h("th", { scope: "col", "aria-sort": items.query.sort === sort && (sort ? "descending" : "other") },
      button(label, () => items.filter({ sort }), ".quiet"));
  const draw = (page) => table([[sorter("File", null), sorter("Noise", "noise"), "Result"], ...page.map((item) => row(jobId, item))], ".items");
  const items = new PagedList(`/v1/jobs/${jobId}/items`, draw, empty("No such files."), { sort: "noise" });
  const failed = h("input", { type: "checkbox", onchange: () => items.filter({ status: failed.checked ? "failed" : null }).catch(complain) });
  const filter = field("Only the files that failed", failed);
  const element = h("section.card", { hidden: true },
    h("div.row.spread", null, h("h2", null, "Files"), filter),
    hint("Noise is that of the original, against its speech: the higher, the worse. Choose a file to hear it."),
    items.element,
  );

  async function refresh(job) {
    element.hidden = job.counts.total < 2;
    filter.hidden = !job.counts.failed && !failed.checked;
    if (!element.hidden) await items.refresh();
  }
  return { element, refresh };
}
