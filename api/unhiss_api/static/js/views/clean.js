import { everything, startAndShow } from "../api.js";
import { button, field, fill, form, h, heading, hint, more, select } from "../dom.js";
import { cleaningOptions, optionField, readOptions } from "../options.js";
import { Picker } from "../picker.js";
import { player } from "../player.js";
import { count } from "../words.js";

export async function cleanView(signal, chosenModel) {
  const [models, offered] = await Promise.all([everything("/v1/models"), cleaningOptions()]);
  const [start, previewCard] = [h("button.primary", { disabled: true }, "Clean"), h("section.card")];
  const previewable = () => picker.ready.find((file) => !file.is_archive && !/\.(txt|csv|json|jpg|png|pdf)$/i.test(file.name));
  let previewing = null;

  function options() {
    const data = new FormData(settings);
    return { model: data.get("model"), dnsmos: data.has("dnsmos"), ...readOptions(offered, data) };
  }

  function showPreview(wanted = true) {
    previewing?.abort();
    const file = wanted && previewable();
    previewing = file ? new AbortController() : null;
    fill(previewCard, file && [
      h("h2", null, `Preview of ${file.name}`),
      player({ fileId: file.id, options: options() }, AbortSignal.any([signal, previewing.signal])),
    ]);
    if (file) previewCard.scrollIntoView({ block: "nearest" });
  }

  const preview = Object.assign(button("Preview first", showPreview), { disabled: true });
  const picker = new Picker("Drop recordings or a folder here", () => {
    start.disabled = !picker.ready.length;
    start.textContent = picker.ready.length > 1 ? `Clean ${count(picker.ready.length, "file")}` : "Clean";
    preview.disabled = !previewable();
    if (preview.disabled) showPreview(false);
  });
  const inputs = () => picker.ready.map((file) => ({ file: file.id, skip_if_not_audio: file.inFolder }));
  const modelChoices = models.map((model) => [model.id, model.default ? `${model.name} (recommended)` : model.name]);
  const modelField = field("Model", select("model", modelChoices, chosenModel ?? models.find((model) => model.default).id));
  const settings = form("form.card", () => startAndShow({ type: "enhance", inputs: inputs(), ...options() }),
    offered.filter((option) => option.prominent).map(optionField),
    chosenModel && h("div.fields", null, modelField),
    more("More options",
      !chosenModel && modelField,
      offered.filter((option) => !option.prominent).map(optionField),
      field("Estimate the quality", h("input", { type: "checkbox", name: "dnsmos" }), "With DNSMOS, if it is installed. Slow."),
    ),
    h("div.row", null, start, preview, hint("Your originals are never changed.")),
  );
  settings.addEventListener("change", () => previewing && showPreview());

  return [
    heading("Clean your recordings", "You get the same files back, with their tags and length, and without the noise."),
    h("section.card", null, picker.element),
    settings,
    previewCard,
  ];
}
