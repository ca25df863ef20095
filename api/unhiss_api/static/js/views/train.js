import { call, everything, startAndShow } from "../api.js";
import { fill, h, heading, hint } from "../dom.js";
import { field, fields, form, more, offer, select, toNumber } from "../forms.js";
import { LiveList } from "../live-list.js";
import { Picker } from "../picker.js";
import { readSettings, settingFields, showDefaults } from "../schema-form.js";
import { asOptions, corporaCard, createCorpus, usable } from "./corpora.js";
import { modelsCard } from "./models.js";

export const RATES = [["16000", "16 kHz (most recordings)"], ["8000", "8 kHz (telephone)"]];

const nameField = (label) => field(label, h("input", { name: "name", maxlength: 200, placeholder: "optional" }));
const minutesField = (label, value) => field(label, h("input", { name: "minutes", inputmode: "decimal", value }));
const given = (data, name, parse = String) => (data.get(name) ? parse(data.get(name)) : null);

function recordingsCard(signal) {
  const start = h("button.primary", { disabled: true }, "Learn from my recordings");
  const picker = new Picker("Drop noisy recordings here", signal, () => (start.disabled = !picker.isReady));

  async function submit(data) {
    const [name, minutes] = [given(data, "name"), given(data, "minutes", toNumber)];
    const corpus = await createCorpus(name ?? picker.stored[0].name.split("/")[0].slice(0, 200), "recordings", picker);
    try {
      await startAndShow({ type: "train", method: "masknet", recordings: corpus.id, name: name ?? corpus.name, minutes });
    } catch (error) {
      await call("DELETE", `/v1/corpora/${corpus.id}`).catch(() => {}); // Or each try would leave one.
      throw error;
    }
  }
  return form("form.card", submit,
    h("h2", null, "From your recordings"),
    hint("Give it five minutes or more of speech in your noise, just as it was recorded. It tells you whether the new model is any better."),
    picker.element,
    more("More options", nameField("Name for the model"), minutesField("Minutes to learn for", 5)),
    h("div.row", null, start),
  );
}

function corporaTrainingCard(methods, models, corpora) {
  const [settings, summary, start] = [h("div"), hint(" "), h("button.primary", null, "Start training")];
  const trainable = methods.filter((method) => method.trainable);
  const [methodChoice, rate] = [select("method", asOptions(trainable), "masknet"), select("sample_rate", RATES)];
  const [from, speech, noise] = ["from", "speech", "noise"].map((name) => h("select", { name }));
  const [minutes, lacking] = [minutesField("Minutes", 10), hint("This needs a corpus of clean speech and one of noise. Add them above.")];
  const corpusFields = fields(field("Speech corpus", speech), field("Noise corpus", noise));
  const rateField = field("Sample rate", rate);
  const chosen = () => trainable.find((method) => method.id === methodChoice.value);

  function followStart() {
    rateField.hidden = rate.disabled = Boolean(from.value); // A model keeps its own.
    showDefaults(chosen().settings, settings, models.items.find((model) => model.id === from.value));
  }
  function showStarts() {
    const starts = models.items.filter((model) => model.method === methodChoice.value);
    offer(from, [["", "Nothing"], ...asOptions(starts)], starts.find((model) => model.default)?.id ?? "");
    followStart();
  }
  function showMethod() {
    summary.textContent = chosen().summary;
    minutes.hidden = !chosen().neural;
    fill(settings, more("Settings of the method", hint("An empty field keeps the value that it shows."), settingFields(chosen().settings)));
    delete from.dataset.offered;
    showStarts();
  }
  methodChoice.addEventListener("change", showMethod);
  for (const element of [from, settings]) element.addEventListener("change", followStart);
  showMethod();
  models.follow(showStarts);
  corpora.follow((all) => {
    for (const control of [speech, noise]) offer(control, asOptions(usable(all, control.name)));
    corpusFields.hidden = start.disabled = [speech, noise].some((control) => !usable(all, control.name).length);
    lacking.hidden = !start.disabled;
  });

  const submit = (data) =>
    startAndShow({
      type: "train",
      ...Object.fromEntries(["method", "speech", "noise", "from", "name"].map((name) => [name, given(data, name)])),
      sample_rate: given(data, "sample_rate", Number),
      minutes: chosen().neural ? given(data, "minutes", toNumber) : null,
      settings: readSettings(chosen().settings, data),
    });

  return form("form.card", submit,
    h("h2", null, "From clean speech and noise"),
    lacking,
    corpusFields,
    fields(
      field("Method", methodChoice, summary),
      field("Start from", from, "Starting from a model takes far less time."),
      rateField,
      minutes,
      nameField("Model name"),
    ),
    settings,
    h("div.row", null, start),
  );
}

export async function trainView(signal) {
  const [methods, models, corpora] = await Promise.all([
    everything("/v1/methods"), LiveList.open("/v1/models", signal), LiveList.open("/v1/corpora", signal),
  ]);
  return [
    heading("Train on your own noise", "A model that has heard your machines, rooms or lines can remove them better."),
    recordingsCard(signal),
    modelsCard(models),
    corporaCard(corpora, signal),
    corporaTrainingCard(methods, models, corpora),
  ];
}
