import { everything, startAndShow } from "../api.js";
import { choices, empty, field, form, h, heading, more, select } from "../dom.js";
import { numberList } from "../schema-form.js";
import { usable } from "./corpora.js";
import { RATES } from "./train.js";

const SPLITS = [["time", "The same speakers"], ["speakers", "Unheard speakers"]];

export async function compareView() {
  const [methods, models, corpora] = await Promise.all(["/v1/methods", "/v1/models", "/v1/corpora"].map((path) => everything(path)));
  const [speech, noises] = ["speech", "noise"].map((kind) => usable(corpora, kind));
  const head = heading("Compare methods", "Each is scored on the same mixtures, which none of those trained here has heard.");
  if (!speech.length || !noises.length) {
    const link = h("a", { href: "#/train" }, "Add them under Train");
    return [head, h("section.card", null, empty("A comparison needs a corpus of clean speech and one of noise. ", link))];
  }

  function submit(data) {
    const picked = (name, all) => all.filter((each) => data.getAll(name).includes(each.id));
    const taken = new Set(["unprocessed"]);
    const distinct = (name) => (taken.has(name) ? distinct(`${name}′`) : (taken.add(name), name));
    const systems = [
      ...picked("model", models).map((model) => ({ name: distinct(model.name), model: model.id })),
      ...picked("method", methods).map(({ id, neural }) => ({ name: distinct(id), method: id, minutes: neural ? +data.get("minutes") : null })),
    ];
    if (!systems.length || !data.has("noise")) throw new Error("Choose at least one noise, and one model or method.");
    return startAndShow({
      type: "experiment",
      systems,
      noises: Object.fromEntries(picked("noise", noises).map((corpus) => [distinct(corpus.name), corpus.id])),
      speech: { corpus: data.get("speech"), split: data.get("split"), clips: +data.get("clips") },
      snrs: numberList(data.get("snrs"), "The list of SNRs"),
      sample_rate: +data.get("sample_rate"),
      seed: +data.get("seed"),
    });
  }

  const number = (name, value, min, step = 1) => h("input", { name, type: "number", value, min, step, required: true });
  return [
    head,
    form("form.card", submit,
      h("div.fields", null,
        field("Speech corpus", select("speech", speech.map((corpus) => [corpus.id, corpus.name]))),
        field("Test on", select("split", SPLITS)),
        field("SNRs (dB)", h("input", { name: "snrs", value: "0, 5, 10", required: true })),
      ),
      choices("Noises", "checkbox", "noise", noises.map((corpus, index) => ({ value: corpus.id, label: corpus.name, checked: !index }))),
      choices("Finished models", "checkbox", "model", models.map((model) => ({ value: model.id, label: model.name, checked: model.default }))),
      choices("Methods to train on each noise", "checkbox", "method",
        methods.filter((method) => method.trainable).map((method) => ({ value: method.id, label: method.name, help: method.summary }))),
      more("More options",
        field("Minutes for each network", number("minutes", 5, 0.01, "any")),
        field("Sample rate", select("sample_rate", RATES)),
        field("Test clips", number("clips", 24, 2)),
        field("Seed", number("seed", 0, 0)),
      ),
      h("div.row", null, h("button.primary", null, "Compare")),
    ),
  ];
}
