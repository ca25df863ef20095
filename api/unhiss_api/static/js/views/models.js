import { complain } from "../alerts.js";
import { call, everything, get } from "../api.js";
import { card, download, facts, fill, h, hint, table } from "../dom.js";
import { button, deleteButton } from "../forms.js";
import { plain } from "../messages.js";
import { settingText } from "../schema-form.js";
import { knownScores, scoreTable } from "../scores.js";
import { uploadWhole } from "../uploads.js";
import { dotted, measure, when } from "../words.js";

const use = (model, style) => h(`a.button${style}`, { href: `#/clean?model=${model.id}` }, "Use this model");
const about = (model, ...children) => h("a", { href: `#/train/models/${model.id}` }, ...children);

function verdictOf({ better, verdict }) {
  const advice = better == null ? null : better ? "It helped." : "It did not help.";
  return verdict && h(`p.verdict${better == null ? "" : better ? ".better" : ".no-better"}`, null, advice && h("strong", null, `${advice} `), plain(verdict));
}

async function judgement({ validation: scores, notes }) {
  return [
    scores && verdictOf(scores),
    notes.map((note) => h("p.note", null, plain(note))),
    scores && [
      scoreTable(await knownScores(), { Noisy: scores.input, Start: scores.baseline, Trained: scores.output }),
      hint(`Means over ${scores.mixtures} mixtures that training did not see.${scores.baseline ? " Start is the model that it started from." : ""}`),
    ],
  ];
}

export const modelSummary = async (model) => [
  h("div.row.spread", null, h("h2", null, model.name), use(model, model.validation?.better === false ? "" : ".primary")),
  !model.validation && h("p.verdict", null, h("strong", null, "It is not known whether it helped.")),
  await judgement(model),
  h("p", null, about(model, "Its settings")),
];

export async function modelView(_, id) {
  const [model, methods] = await Promise.all([get(`/v1/models/${id}`), everything("/v1/methods")]);
  const method = methods.find((each) => each.id === model.method);
  const setting = ([name, value]) => [h("span.score", null, h("code", null, name), hint(method?.settings.properties[name]?.description)), settingText(value) || "–"];
  return [
    h("h1", null, model.name),
    h("section.card", null,
      facts([
        ["Method", dotted(model.method, method?.summary)],
        ["Sample rate", measure(model.sample_rate && model.sample_rate / 1000, "kHz") ?? "Any"],
        ["Made", model.bundled ? "Comes with unhiss" : when(model.created_at)],
        ["Seed", model.seed?.toString()],
      ]),
      h("div.row", null, use(model, ".primary"), method?.trainable && download(`/v1/models/${id}/content`, "Download")),
    ),
    card("Scores", await judgement(model), !model.validation && hint("This model holds no scores.")),
    card("Settings", table([["Setting", "Value"], ...Object.entries(model.settings).map(setting)])),
  ];
}

/** `models` is a LiveList. */
export function modelsCard(models) {
  const list = h("div");
  const row = (model) =>
    h("li", null,
      h("div.name", null,
        about(model, model.name),
        hint(dotted(model.method, model.bundled ? "Comes with unhiss" : model.validation?.verdict && plain(model.validation.verdict))),
      ),
      h("div.row", null,
        use(model, ".quiet"),
        !model.bundled && deleteButton(model.name, () => call("DELETE", `/v1/models/${model.id}`).then(() => models.refresh())),
      ),
    );
  models.follow((all) => fill(list, h("ul.list", null, all.map(row))));

  function send() {
    const [file] = input.files;
    input.value = ""; // So that the same file can be chosen again.
    if (file) uploadWhole("/v1/models", file, file.name).then(() => models.refresh()).catch(complain);
  }
  const input = h("input", { type: "file", hidden: true, accept: ".safetensors", onchange: send });
  const head = h("div.row.spread", null, h("h2", null, "Models"), button("Upload a model", () => input.click(), ".quiet"), input);
  return h("section.card", null, head, list);
}
