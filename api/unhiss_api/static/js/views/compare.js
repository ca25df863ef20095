import { everything, startAndShow } from "../api.js";
import { empty, fill, h, heading } from "../dom.js";
import { choices, field, fields, form, more, offer, select, toNumber, toNumbers, wrong } from "../forms.js";
import { LiveList } from "../live-list.js";
import { asOptions, usable } from "./corpora.js";
import { RATES } from "./train.js";

const SPLITS = [["time", "The same speakers"], ["speakers", "Unheard speakers"]];

/** Boxes to tick, which keep their ticks when the list changes. `isUsual` picks those ticked at first. */
function ticks(legend, name, isUsual) {
  const element = h("div");
  function show(things) {
    const ticked = [...element.querySelectorAll(":checked")].map((box) => box.value);
    const isTicked = element.querySelector("input") ? (thing) => ticked.includes(thing.id) : isUsual;
    const box = (thing, index) => ({ value: thing.id, label: thing.name, help: thing.summary, checked: isTicked(thing, index) });
    fill(element, choices(legend, "checkbox", name, things.map(box)));
  }
  return { element, show };
}

export async function compareView(signal) {
  const [methods, models, corpora] = await Promise.all([
    everything("/v1/methods"), LiveList.open("/v1/models", signal), LiveList.open("/v1/corpora", signal),
  ]);

  function submit(data) {
    const picked = (name, all) => all.filter((each) => data.getAll(name).includes(each.id));
    const number = (name) => toNumber(data.get(name));
    const taken = new Set(["unprocessed"]);
    const distinct = (name) => (taken.has(name) ? distinct(`${name}′`) : (taken.add(name), name));
    const systems = [
      ...picked("model", models.items).map((model) => ({ name: distinct(model.name), model: model.id })),
      ...picked("method", methods).map(({ id, neural }) => ({ name: distinct(id), method: id, minutes: neural ? number("minutes") : null })),
    ];
    if (!data.has("noise")) throw wrong("noise", "choose at least one noise");
    if (!systems.length) throw wrong("model", "choose at least one model, or a method to train");
    return startAndShow({
      type: "experiment",
      systems,
      noises: Object.fromEntries(picked("noise", corpora.items).map((corpus) => [distinct(corpus.name), corpus.id])),
      speech: { corpus: data.get("speech"), split: data.get("split"), clips: number("clips") },
      snrs: [...new Set(toNumbers(data.get("snrs")))],
      sample_rate: number("sample_rate"),
      seed: number("seed"),
    });
  }

  const input = (name, value) => h("input", { name, value, required: true });
  const [speech, noises] = [h("select", { name: "speech" }), ticks("Noises", "noise", (_, index) => !index)];
  const [finished, toTrain] = [ticks("Finished models", "model", (model) => model.default), ticks("Methods to train on each noise", "method", () => false)];
  const comparison = form("form.card", submit,
    fields(field("Speech corpus", speech), field("Test on", select("split", SPLITS)), field("SNRs (dB)", input("snrs", "0, 5, 10"))),
    noises.element,
    finished.element,
    toTrain.element,
    more("More options",
      field("Minutes for each network", input("minutes", 5)),
      field("Sample rate", select("sample_rate", RATES)),
      field("Test clips", input("clips", 24)),
      field("Seed", input("seed", 0)),
    ),
    h("div.row", null, h("button.primary", null, "Compare")),
  );
  const link = h("a", { href: "#/train" }, "Add them under Train");
  const lacking = h("section.card", null, empty("A comparison needs a corpus of clean speech and one of noise. ", link));

  toTrain.show(methods.filter((method) => method.trainable));
  models.follow(finished.show);
  corpora.follow((all) => {
    offer(speech, asOptions(usable(all, "speech")));
    noises.show(usable(all, "noise"));
    comparison.hidden = ["speech", "noise"].some((kind) => !usable(all, kind).length);
    lacking.hidden = !comparison.hidden;
  });
  return [heading("Compare methods", "Each is scored on the same mixtures, which none of those trained here has heard."), lacking, comparison];
}
