import { contentOf, get, unless } from "../api.js";
import { download, facts, h } from "../dom.js";
import { filesOf } from "../earlier.js";
import { ofFile, ofLocation } from "../excerpts.js";
import { learning } from "../learning.js";
import { placeName } from "../locations.js";
import { plain } from "../messages.js";
import { player } from "../player.js";
import { knownScores, scoreTable } from "../scores.js";
import { optionsOf, settingsDescriber } from "../settings.js";
import { previewVersions, resultVersions } from "../versions.js";
import { measure } from "../words.js";
import { findings } from "./items.js";

const fileOrNull = (id) => id && get(`/v1/files/${id}`).catch(unless(404));
const extension = (name) => name.split(".").at(-1);
const notesOf = (...notes) => notes.flat().filter(Boolean).map((note) => h("p.note", null, plain(note)));

async function inputOf({ request }, item) {
  if (request.source) return ofLocation(request.source.location, item.source);
  return (await fileOrNull(item.input)) && ofFile(item.input);
}

/** The job's files and options, to clean them all again. */
function batchOf(job, options) {
  const { source, corpus, destination, suffix, labels, keep_noise: keepNoise, dnsmos } = job.request;
  const asInputs = ({ files, failed }) => ({ inputs: files.map(({ id }) => ({ file: id })), not_uploaded: failed });
  const recordings = async () => (source || corpus ? { source, corpus } : asInputs(await filesOf(job)));
  const request = async () => ({ ...options, ...(await recordings()), destination, suffix, labels, keep_noise: keepNoise, dnsmos });
  return { isOne: job.counts.total === 1 && !source, request };
}

async function resultCard(signal, job, item) {
  const [input, stored, options, known, describe] = await Promise.all([
    inputOf(job, item), fileOrNull(item.output), optionsOf(job.request), knownScores(), settingsDescriber(),
  ]);
  const { destination, range } = job.request;
  const output = item.written ? ofLocation(destination.location, item.written) : stored && ofFile(stored.id);
  const keptTracks = !range && extension(item.written ?? stored?.name ?? "") === extension(item.name);
  const [report, offset] = [item.report ?? {}, Number(range?.split(":")[0] ?? 0)];
  const versions = resultVersions({ input, output, keptTracks, offset, report }, options);
  const events = report.events?.map((event) => ({ ...event, start: event.start - offset, end: event.end - offset }));
  const whole = { seconds: item.seconds, outline: item.outline, events };
  const learn = input && learning({ recording: input, name: item.name, offset }, batchOf(job, options), signal);
  const [before, after] = [report.input_lufs, report.output_lufs].map((level) => measure(level, "LUFS", 1));
  return h("section.card", null,
    h("div.row.spread", null,
      h("h2", null, "Listen"),
      h("div.row", null,
        report.events?.length > 0 && download(`/v1/jobs/${job.id}/items/${item.id}/labels`, "Labels for Audacity"),
        stored && download(contentOf(stored.id), "Download", ".primary"),
      ),
    ),
    facts([
      ...(await describe(job.request)),
      ["Loudness, before and after", before && after && `${before} → ${after}`],
      ["Written to", item.written && placeName({ ...destination, prefix: item.written })],
    ]),
    notesOf(item.notes, job.request.dnsmos && item.metrics?.output.missing.dnsmos_ovrl, !input && "the original has been deleted", !output && "the result has been deleted"),
    (input || output) && player(versions, whole, learn, signal).element,
    scoreTable(known, { Before: item.metrics?.input, After: item.metrics?.output }),
  );
}

async function inspectionCard(signal, job, item) {
  const input = await inputOf(job, item);
  const versions = input && previewVersions(input, { raw: job.request.raw });
  return h("section.card", null,
    h("h2", null, "Listen"),
    facts(findings(item.inspection)),
    notesOf(item.notes, input ? "“Cleaned” is a preview with the usual settings" : "the recording has been deleted"),
    input && player(versions, { seconds: item.seconds }, null, signal).element,
  );
}

export const listenCard = (signal, job, item) => (job.type === "inspect" ? inspectionCard : resultCard)(signal, job, item);

export async function listenView(signal, jobId, itemId) {
  const [job, item] = await Promise.all([get(`/v1/jobs/${jobId}`), get(`/v1/jobs/${jobId}/items/${itemId}`)]);
  if (item.status !== "succeeded") throw new Error(item.error ?? "This file is not done yet.");
  return [
    h("h1", null, item.name),
    h("p.lead", null, h("a", { href: `#/jobs/${jobId}` }, "All files of this job")),
    await listenCard(signal, job, item),
  ];
}
