import { contentOf, get } from "../api.js";
import { download, h } from "../dom.js";
import { cleaningOptions } from "../options.js";
import { player } from "../player.js";
import { scoreTable } from "../words.js";

export function listenCard(signal, job, item, offered) {
  const names = ["model", "noise", ...offered.map(({ name }) => name)].filter((name) => name !== "range");
  const options = Object.fromEntries(names.map((name) => [name, job.request[name]]));
  // The player covers the whole input, and the outline of an excerpt does not.
  const known = job.request.range ? {} : { seconds: item.seconds, outline: item.outline };
  const notes = [...item.notes, item.metrics?.output.missing.dnsmos_ovrl].filter(Boolean);
  return h("section.card", null,
    h("div.row.spread", null, h("h2", null, "Listen"), item.output && download(contentOf(item.output), "Download", ".primary")),
    notes.map((note) => h("p.note", null, note)),
    player({ fileId: item.input, options, ...known }, signal),
    scoreTable({ Before: item.metrics?.input, After: item.metrics?.output }),
  );
}

export async function listenView(signal, jobId, itemId) {
  const [job, item] = await Promise.all([get(`/v1/jobs/${jobId}`), get(`/v1/jobs/${jobId}/items/${itemId}`)]);
  return [
    h("h1", null, item.name),
    h("p.lead", null, h("a", { href: `#/jobs/${jobId}` }, "All files of this job")),
    listenCard(signal, job, item, await cleaningOptions()),
  ];
}
