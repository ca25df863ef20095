import { everything, startAndShow } from "../api.js";
import { fill, h, heading, hint } from "../dom.js";
import { namedIn } from "../earlier.js";
import { button, field, fields, form, more, offer } from "../forms.js";
import { LiveList } from "../live-list.js";
import { locationChooser } from "../locations.js";
import { cleaningOptions, optionFields } from "../options.js";
import { Picker } from "../picker.js";
import { count } from "../words.js";
import { previewCard } from "./preview.js";

export async function cleanView(signal, query) {
  const [models, offered, locations, earlier] = await Promise.all([
    LiveList.open("/v1/models", signal), cleaningOptions(), everything("/v1/locations"), namedIn(query),
  ]);
  const [readable, writable] = ["read", "write"].map((right) => locations.filter((location) => location[right]));
  const picker = new Picker("Drop recordings or a folder here", signal, update, earlier);
  const source = locationChooser({
    name: "source", label: "Recordings", none: "From this computer", locations: readable, given: earlier.source, onChange: update,
  });
  const destination = locationChooser({
    name: "destination", label: "Results", none: "Keep them here, to download", locations: writable, onChange: update,
  });
  const [overwrite, labels, dnsmos] = ["overwrite", "labels", "dnsmos"].map((name) => h("input", { type: "checkbox", name }));
  const suffix = h("input", { name: "suffix", placeholder: "such as -clean" });
  const writing = fields(
    field("Add to each name", suffix, "Needed to write beside the originals."),
    field("Write labels for Audacity", labels),
    field("Replace what is there", overwrite, "Otherwise, files that are done are passed over, and other files are never replaced."),
  );

  const [chosen, model] = [optionFields(offered), h("select", { name: "model" })];
  const modelChoices = (all) => all.map((each) => (each.default ? ["", `${each.name} (recommended)`] : [each.id, each.name]));
  const given = models.items.find((each) => each.id === query.get("model"))?.default ? "" : (query.get("model") ?? "");
  models.follow((all) => offer(model, modelChoices(all), given));
  const modelField = field("Model", model);

  function recordings() {
    if (source.value) return { source: source.value };
    // What was picked among others may be a stray file. Alone, it was meant.
    const inputs = picker.stored.map((file) => ({ file: file.id, skip_if_not_audio: picker.stored.length > 1 }));
    return { inputs, not_uploaded: picker.failed };
  }
  const options = () => ({ ...(model.value && { model: model.value }), ...chosen.read() });
  const request = () => ({
    type: "enhance",
    ...recordings(),
    ...(destination.value && { destination: destination.value, suffix: suffix.value || null, labels: labels.checked, overwrite: overwrite.checked }),
    ...options(),
    dnsmos: dnsmos.checked,
  });

  const preview = previewCard(picker, options, request, signal);
  const [start, previewFirst] = [h("button.primary", null, "Clean"), button("Preview first", preview.open)];
  const inspect = h("button", { value: "inspect" }, "Only measure the noise");
  const submit = (_, pressed) => startAndShow(pressed === inspect ? { type: "inspect", ...recordings() } : request());

  function update() {
    const files = source.value ? [] : picker.stored;
    picker.element.hidden = Boolean(source.value);
    writing.hidden = !destination.value;
    start.disabled = inspect.disabled = !source.value && !picker.isReady;
    fill(start, files.length > 1 ? `Clean ${count(files.length, "file")}` : "Clean");
    previewFirst.disabled = !preview.offer(files);
  }
  update();

  return [
    heading("Clean your recordings", "You get the same files back, with their tags and length, and without the noise."),
    form("form", submit,
      h("section.card", null, readable.length > 0 && source.element, picker.element),
      h("section.card", { onchange: preview.follow },
        chosen.first,
        query.has("model") && fields(modelField),
        writable.length > 0 && [destination.element, writing],
        more("More options",
          !query.has("model") && modelField,
          chosen.rest,
          field("Estimate the quality", dnsmos, "With DNSMOS, if it is installed. Slow."),
        ),
        h("div.row", null, start, previewFirst, inspect, hint("Your originals are never changed.")),
      ),
    ),
    preview.element,
  ];
}
