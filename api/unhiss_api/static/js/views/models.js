import { call, everything, upload } from "../api.js";
import { button, complain, deleteButton, download, empty, fill, h, hint } from "../dom.js";
import { scoreTable } from "../words.js";

const use = (model, style) => h(`a.button${style}`, { href: `#/clean/${model.id}` }, "Use this model");

export function modelSummary(model) {
  const scores = model.validation;
  return [
    h("div.row.spread", null, h("h2", null, model.name), use(model, ".primary")),
    model.notes.map((note) => h("p.note", null, note)),
    scores && [
      h("p", null, `${scores.verdict[0].toUpperCase()}${scores.verdict.slice(1)}.`),
      scoreTable({ Noisy: scores.input, Start: scores.baseline, Trained: scores.output }),
      hint(`Means over ${scores.mixtures} mixtures that training did not see. Higher is better.`),
    ],
  ];
}

export function modelsCard(models) {
  const list = h("div");
  const reload = async () => draw(await everything("/v1/models"));
  const row = (model) =>
    h("li", null,
      h("div.name", null, h("span", null, model.name), hint([model.method, model.validation?.verdict].filter(Boolean).join(" · "))),
      use(model, ".quiet"),
      download(`/v1/models/${model.id}/content`, "Download", ".quiet"),
      deleteButton(model.name, () => call("DELETE", `/v1/models/${model.id}`).then(reload)),
    );
  function draw(all) {
    const own = all.filter((model) => !model.bundled);
    fill(list, own.length ? h("ul.list", null, own.map(row)) : empty("Models that you train appear here."));
  }
  draw(models);
  const send = ({ target: { files: [file] } }) => file && upload("/v1/models", file, file.name).then(reload, complain);
  const input = h("input", { type: "file", hidden: true, onchange: send });
  const head = h("div.row.spread", null, h("h2", null, "Your models"), button("Upload a model", () => input.click(), ".quiet"), input);
  return h("section.card", null, head, list);
}
