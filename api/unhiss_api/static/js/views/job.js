import { complain } from "../alerts.js";
import { call, contentOf, get, isLive, poll, unless } from "../api.js";
import { lossChart } from "../chart.js";
import { card, download, empty, facts, fill, h, hint, refill, table } from "../dom.js";
import { excerptsEnded } from "../excerpts.js";
import { button, confirmed } from "../forms.js";
import { placeName } from "../locations.js";
import { plain } from "../messages.js";
import { knownScores, scoreName } from "../scores.js";
import { settingsDescriber } from "../settings.js";
import { badge, count, jobTitle, size, when } from "../words.js";
import { itemsCard } from "./items.js";
import { listenCard } from "./listen.js";
import { modelSummary } from "./models.js";

const DONE_TO_FILES = { enhance: "cleaned", inspect: "measured" };

function statusLine({ counts, detail, waiting_for: waitingFor, ...job }) {
  if (waitingFor) return `Waiting for ${waitingFor}`;
  if (!DONE_TO_FILES[job.type] || counts.total === 1) return isLive(job) ? detail?.stage : null;
  if (!counts.total) return isLive(job) ? "Looking for files" : null;
  return `${counts.succeeded.toLocaleString()} of ${count(counts.total, "file")}${job.listing ? " so far" : ""} ${DONE_TO_FILES[job.type]}`;
}

async function experimentResults({ caption, tables, files }) {
  const known = await knownScores();
  const plot = (name) => h("img.plot", { src: contentOf(files[name]), alt: name.replace(/[-.].*/, " of each system") });
  const plots = Object.keys(files).filter((name) => name.endsWith(".png")).map(plot);
  const scores = ([id, [[, ...conditions], ...rows]]) => h("div", null, h("h3", null, scoreName(known, id)), table([["System", ...conditions], ...rows]));
  return [
    card("Scores", hint(caption), Object.entries(tables).map(scores)),
    plots.length > 0 && card("Plots", plots),
  ];
}

async function results(signal, job) {
  const path = `/v1/jobs/${job.id}`;
  if (job.type === "experiment") return experimentResults(job.result);
  if (job.model) {
    const model = await get(`/v1/models/${job.model}`).catch(unless(404));
    return h("section.card", null, model ? await modelSummary(model) : empty("The model has been deleted."));
  }
  return job.counts.total === 1 && listenCard(signal, job, await get(`${path}/items/${(await get(`${path}/items`)).items[0].id}`));
}

async function mayDelete(path) {
  const { results_bytes: resultBytes, uploads_bytes: uploadBytes } = await get(`${path}/storage`);
  const uploads = uploadBytes ? ` and the uploads that only it uses (${size(uploadBytes)})` : "";
  return confirmed(`this job, with its stored results (${size(resultBytes)})${uploads}`);
}

export async function jobView(signal, id) {
  const path = `/v1/jobs/${id}`;
  const [title, status, settings, actions, curve, outcome] = ["h1", "div.stack", "div.stack", "div.row", "section.card", "div"].map((tag) => h(tag));
  const [items, describe] = [itemsCard(id), await settingsDescriber()];
  const watch = () => poll(signal, async () => isLive(await refresh())).catch(complain);
  const act = (verb) => () => call("POST", `${path}/${verb}`).then(() => void watch());
  let showing = null; // Stops the results' player, once they are shown.

  async function remove() {
    if (!(await mayDelete(path))) return;
    showing?.abort();
    await excerptsEnded();
    try {
      await call("DELETE", `${path}?uploads=true`);
      location.hash = "#/jobs";
    } catch (error) {
      showing = null;
      watch();
      throw error;
    }
  }

  function buttons(job) {
    const [isOfFiles, several] = [job.type in DONE_TO_FILES, job.counts.total > 1];
    const hasOutputs = job.type === "experiment" || (job.type === "enhance" && several && !job.request.destination);
    const again = job.type === "inspect" ? h("a.button.primary", { href: `#/clean?job=${id}` }, "Clean these") : h("a.button", { href: `#/clean?job=${id}` }, "Clean again");
    return [
      hasOutputs && job.counts.succeeded > 0 && download(`${path}/archive`, "Download all", ".primary"),
      isLive(job) ? button("Cancel", act("cancel")) : [
        isOfFiles && again,
        isOfFiles && several && download(`${path}/metrics.csv`, "Table (CSV)"),
        job.counts.failed + job.counts.canceled > 0 && button(job.counts.canceled ? "Resume" : "Retry failed", act("retry")),
        button("Delete", remove),
      ],
    ];
  }

  async function refresh() {
    const job = await get(path);
    const { counts, request } = job;
    title.textContent = jobTitle(job);
    refill(status, job, () => [
      h("div.row", { role: "status" }, badge(job.status), h("span", null, statusLine(job)), hint(when(job.created_at))),
      isLive(job) && h("progress", { value: job.progress, "aria-label": "Progress" }),
      job.error && h("p.error", null, counts.total > 1 && counts.failed ? `${count(counts.failed, "file")} failed.` : plain(job.error)),
      counts.unchanged > 0 && hint(`${count(counts.unchanged, "file")} needed nothing: an earlier run has done the same.`),
      counts.skipped > 0 && hint(`Skipped ${count(counts.skipped, "other file")}: ${job.skipped.slice(0, 10).join(", ")}`),
    ]);
    refill(actions, [job.status, counts.succeeded > 0], () => buttons(job));
    fill(curve, job.detail?.curve?.length > 1 && [h("h2", null, "Learning"), lossChart(job.detail.curve)]);
    await items.refresh(job);
    if (job.status === "succeeded" && !showing) {
      const stop = new AbortController();
      fill(outcome, await results(AbortSignal.any([signal, stop.signal]), job));
      showing = stop;
    }
    // The player of a single result says these itself.
    const made = job.type === "enhance" && !outcome.firstChild ? await describe(request) : [];
    const places = [["From", request.source], ["To", request.destination]].filter(([, place]) => place).map(([label, place]) => [label, placeName(place)]);
    refill(settings, made, () => made.length + places.length > 0 && facts([...places, ...made]));
    return job;
  }

  if (isLive(await refresh())) watch();
  return [title, h("section.card", null, status, settings, actions), outcome, curve, items.element];
}
