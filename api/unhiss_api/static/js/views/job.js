import { call, contentOf, get, isLive, poll } from "../api.js";
import { lossChart } from "../chart.js";
import { button, choices, complain, deleteButton, download, empty, fill, h, hint, refill, table } from "../dom.js";
import { cleaningOptions } from "../options.js";
import { PagedList } from "../paged-list.js";
import { badge, clock, count, jobTitle, when } from "../words.js";
import { listenCard } from "./listen.js";
import { modelSummary } from "./models.js";

function itemRow(jobId, item) {
  const [before, after] = ["input", "output"].map((side) => item.metrics?.[side].noise_db);
  const drop = before != null && after != null ? ` · noise ${Math.max(0, Math.round(before - after))} dB lower` : "";
  return h("li", null,
    h("div.name", null,
      h("span", null, item.name),
      item.seconds !== null && hint(clock(item.seconds) + drop),
      item.error && h("span.error", null, item.error.replace(`${item.name}: `, "")),
      item.notes.map((note) => h("span.note", null, note)),
    ),
    item.output
      ? h("div.row", null, h("a.button.quiet", { href: `#/jobs/${jobId}/${item.id}` }, "Listen"), download(contentOf(item.output), "Download", ".quiet"))
      : badge(item.status),
  );
}

function statusLine({ counts, detail, waiting_for: waitingFor, ...job }) {
  if (waitingFor) return `Waiting for ${waitingFor}`;
  if (job.type !== "enhance" || counts.total === 1) return isLive(job) ? detail?.stage : null;
  return `${counts.succeeded.toLocaleString()} of ${count(counts.total, "file")} cleaned`;
}

function experimentResults({ caption, tables, files }) {
  const plot = (name) => h("img.plot", { src: contentOf(files[name]), alt: name.replace(/[-.].*/, " of each system") });
  return [
    h("section.card", null, h("h2", null, "Scores"), hint(`Higher is better. ${caption}`), Object.values(tables).map((rows) => table(rows))),
    h("section.card", null, h("h2", null, "Plots"), Object.keys(files).filter((name) => name.endsWith(".png")).map(plot)),
  ];
}

export async function jobView(signal, id) {
  const path = `/v1/jobs/${id}`;
  const [title, status, actions, curve, outcome] = ["h1", "div.stack", "div.row", "section.card", "div"].map((tag) => h(tag));
  const items = new PagedList(`${path}/items`, (item) => itemRow(id, item), empty("No such files."));
  const filter = choices(null, "checkbox", "failed", [{ label: "Only the files that failed" }]);
  filter.addEventListener("change", (event) => items.filter(event.target.checked ? { status: "failed" } : {}).catch(complain));
  const files = h("section.card", { hidden: true }, h("div.row.spread", null, h("h2", null, "Files"), filter), items.element);
  const watch = () => poll(signal, async () => isLive(await refresh())).catch(complain);
  const act = (verb) => () => call("POST", `${path}/${verb}`).then(() => void watch());

  function buttons(job) {
    const several = job.type === "experiment" || job.counts.total > 1;
    return [
      several && job.counts.succeeded > 0 && download(`${path}/archive`, "Download all", ".primary"),
      several && job.type === "enhance" && !isLive(job) && download(`${path}/metrics.csv`, "Scores (CSV)"),
      isLive(job) && button("Cancel", act("cancel")),
      !isLive(job) && job.counts.failed + job.counts.canceled > 0 && button(job.counts.canceled ? "Resume" : "Retry failed", act("retry")),
      !isLive(job) && deleteButton("this job and its results", () => call("DELETE", path).then(() => (location.hash = "#/jobs")), ""),
    ];
  }

  async function results(job) {
    if (job.type === "experiment") return experimentResults(job.result);
    if (job.model) return h("section.card", null, await get(`/v1/models/${job.model}`).then(modelSummary, () => empty("The model has been deleted.")));
    const [first] = await items.refresh();
    return job.counts.total === 1 && listenCard(signal, job, await get(`${path}/items/${first.id}`), await cleaningOptions());
  }

  async function refresh() {
    const job = await get(path);
    title.textContent = jobTitle(job);
    refill(status, job, () => [
      h("div.row", { role: "status" }, badge(job.status), h("span", null, statusLine(job)), hint(when(job.created_at))),
      isLive(job) && h("progress", { value: job.progress, "aria-label": "Progress" }),
      job.error && (job.counts.total > 1 ? h("p.error", null, `${count(job.counts.failed, "file")} failed.`) : h("p.error", null, job.error)),
      job.counts.skipped > 0 && hint(`Skipped ${count(job.counts.skipped, "other file")}: ${job.skipped.slice(0, 10).join(", ")}`),
    ]);
    refill(actions, [job.status, job.counts.succeeded > 0], () => buttons(job));
    fill(curve, job.detail?.curve?.length > 1 && [h("h2", null, "Learning"), lossChart(job.detail.curve)]);
    files.hidden = job.counts.total < 2;
    filter.hidden = !job.counts.failed && !filter.querySelector(":checked");
    if (!files.hidden) await items.refresh();
    if (job.status === "succeeded" && !outcome.firstChild) fill(outcome, await results(job));
    return job;
  }

  if (isLive(await refresh())) watch();
  return [title, h("section.card", null, status, actions), outcome, curve, files];
}
