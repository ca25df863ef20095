import { everything, startAndShow } from "../api.js";
import { button, choices, field, fill, form, h, heading, hint, more, select } from "../dom.js";
import { Picker } from "../picker.js";
import { player } from "../player.js";
import { count } from "../words.js";

const STRENGTHS = [
  { value: "8", label: "Gentle", help: "Softens the noise, and keeps the feel of the room." },
  { value: "18", label: "Medium", help: "Pushes the noise well into the background." },
  { value: "", label: "Full", help: "Removes all the noise that it can.", checked: true },
];
const FORMATS = [["", "Same as each file"], ["wav", "WAV"], ["flac", "FLAC"], ["mp3", "MP3"], ["m4a", "M4A"], ["opus", "Opus"]];
const LOUDNESS = [["", "Leave it as it is"], ["-16", "Podcast (−16 LUFS)"], ["-23", "Broadcast (−23 LUFS)"]];
const CHANNELS = [["auto", "Decide for me"], ["linked", "One recording in stereo"], ["independent", "A speaker on each channel"]];

export async function cleanView(signal, chosenModel) {
  const models = await everything("/v1/models");
  const [start, previewCard] = [h("button.primary", { disabled: true }, "Clean"), h("section.card")];
  const previewable = () => picker.ready.find((file) => !file.is_archive && !/\.(txt|csv|json|jpg|png|pdf)$/i.test(file.name));
  let previewing = null;

  function options() {
    const data = Object.fromEntries(new FormData(settings));
    const number = (text) => (text ? Number(text) : null);
    return {
      model: data.model,
      max_attenuation: number(data.strength),
      format: data.format || null,
      loudness: number(data.loudness),
      channels: data.channels,
      dnsmos: "dnsmos" in data,
    };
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
    choices("How strongly?", "radio", "strength", STRENGTHS),
    chosenModel && h("div.fields", null, modelField),
    more("More options",
      !chosenModel && modelField,
      field("Format", select("format", FORMATS)),
      field("Loudness", select("loudness", LOUDNESS)),
      field("Channels", select("channels", CHANNELS)),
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
