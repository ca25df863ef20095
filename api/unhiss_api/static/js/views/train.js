import { everything, startAndShow } from "../api.js";
import { field, fill, form, h, heading, hint, more, select } from "../dom.js";
import { readSettings, settingFields, showDefaults } from "../schema-form.js";
import { corporaCard, usable } from "./corpora.js";
import { modelsCard } from "./models.js";

export const RATES = [["16000", "16 kHz (most recordings)"], ["8000", "8 kHz (telephone)"]];

export async function trainView(signal) {
  const [methods, models] = await Promise.all(["/v1/methods", "/v1/models"].map((path) => everything(path)));
  const [corpora, particulars, settings] = [h("div.fields"), h("div.fields"), h("div")];
  const [summary, start] = [hint(" "), h("button.primary", null, "Start training")];
  const trainable = methods.filter((method) => method.trainable);
  const methodChoice = select("method", trainable.map((method) => [method.id, method.name]), "masknet");
  const chosen = () => trainable.find((method) => method.id === methodChoice.value);

  function showMethod() {
    const method = chosen();
    const starts = models.filter((model) => model.method === method.id);
    const from = select("from", [["", "Nothing"], ...starts.map((model) => [model.id, model.name])], starts.find((model) => model.default)?.id);
    const rate = select("sample_rate", RATES);
    function followStart() {
      rate.disabled = Boolean(from.value);
      showDefaults(method.settings, settings, starts.find((model) => model.id === from.value));
    }
    from.addEventListener("change", followStart);
    summary.textContent = method.summary;
    fill(particulars,
      field("Start from", from, "Starting from a model takes far less time."),
      field("Sample rate", rate),
      method.neural && field("Minutes", h("input", { name: "minutes", type: "number", min: 0.01, step: "any", value: 10 })),
    );
    fill(settings, more("Settings of the method", hint("An empty field keeps the value that it shows."), settingFields(method.settings)));
    followStart();
  }
  methodChoice.addEventListener("change", showMethod);
  showMethod();

  function showCorpora(all) {
    const [speech, noise] = ["speech", "noise"].map((kind) => usable(all, kind).map((corpus) => [corpus.id, corpus.name]));
    start.disabled = !(speech.length && noise.length);
    fill(corpora, start.disabled
      ? hint("Training needs a corpus of each kind.")
      : [field("Speech corpus", select("speech", speech)), field("Noise corpus", select("noise", noise))]);
  }

  function submit(data) {
    const given = (name, parse = String) => (data.get(name) ? parse(data.get(name)) : null);
    return startAndShow({
      type: "train",
      ...Object.fromEntries(["method", "speech", "noise", "from", "name"].map((name) => [name, given(name)])),
      sample_rate: given("sample_rate", Number),
      minutes: given("minutes", Number),
      settings: readSettings(chosen().settings, data),
    });
  }

  return [
    heading("Train on your own noise", "A model that has heard your machines, rooms or lines can remove them better."),
    await corporaCard(signal, showCorpora),
    form("form.card", submit,
      h("h2", null, "New model"),
      corpora,
      h("div.fields", null,
        h("label.field", null, "Method", methodChoice, summary),
        field("Model name", h("input", { name: "name", maxlength: 200, placeholder: "optional" })),
      ),
      particulars,
      settings,
      h("div.row", null, start),
    ),
    modelsCard(models),
  ];
}
