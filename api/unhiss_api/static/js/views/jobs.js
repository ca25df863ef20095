import { complain } from "../alerts.js";
import { isLive, poll } from "../api.js";
import { empty, h, heading, hint } from "../dom.js";
import { listOf, PagedList } from "../paged-list.js";
import { settingsDescriber } from "../settings.js";
import { badge, dotted, jobTitle, when } from "../words.js";

export async function jobsView(signal) {
  const describe = await settingsDescriber();

  function row(job) {
    const failures = job.counts.failed > 0 && job.counts.total > 1 && `${job.counts.failed.toLocaleString()} failed`;
    const about = hint(dotted(when(job.created_at), failures));
    if (job.type === "enhance") describe(job.request).then((made) => about.append(` · ${dotted(made.map((pair) => pair.join(": ")))}`), complain);
    return h("li", null,
      h("div.name", null, h("a", { href: `#/jobs/${job.id}` }, jobTitle(job)), about),
      isLive(job) && h("progress", { value: job.progress, "aria-label": "Progress" }),
      badge(job.status),
    );
  }

  const list = new PagedList("/v1/jobs", listOf(row), empty("Nothing here yet. ", h("a", { href: "#/clean" }, "Clean a recording")));
  await list.refresh();
  poll(signal, () => list.refresh(), 2000, 500).catch(complain);
  return [heading("Jobs", "Work goes on when you close this page."), h("section.card", null, list.element)];
}
