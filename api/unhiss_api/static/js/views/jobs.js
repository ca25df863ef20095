import { isLive, poll } from "../api.js";
import { complain, empty, h, heading, hint } from "../dom.js";
import { PagedList } from "../paged-list.js";
import { badge, jobTitle, when } from "../words.js";

function row(job) {
  const failures = job.counts.failed > 0 && job.counts.total > 1 ? ` · ${job.counts.failed.toLocaleString()} failed` : "";
  return h("li", null,
    h("div.name", null, h("a", { href: `#/jobs/${job.id}` }, jobTitle(job)), hint(when(job.created_at) + failures)),
    isLive(job) && h("progress", { value: job.progress, "aria-label": "Progress" }),
    badge(job.status),
  );
}

export async function jobsView(signal) {
  const list = new PagedList("/v1/jobs", row, empty("Nothing here yet. ", h("a", { href: "#/clean" }, "Clean a recording")));
  await list.refresh();
  poll(signal, () => list.refresh(), 2000).catch(complain);
  return [heading("Jobs", "Work goes on when you close this page."), h("section.card", null, list.element)];
}
