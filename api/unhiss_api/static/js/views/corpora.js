import { call, everything, isLive, poll } from "../api.js";
import { choices, complain, deleteButton, empty, field, form, h, hint, refill } from "../dom.js";
import { Picker } from "../picker.js";
import { badge, count } from "../words.js";

const KINDS = [
  { value: "noise", label: "Noise", help: "Your noise alone, with nobody speaking.", checked: true },
  { value: "speech", label: "Clean speech", help: "Many voices if you can, a folder for each." },
];

export const usable = (corpora, kind) => corpora.filter((corpus) => corpus.kind === kind && corpus.status !== "failed");

export async function corporaCard(signal, onChange) {
  const [list, create] = [h("div"), h("button.primary", { disabled: true }, "Add corpus")];
  const picker = new Picker("Drop the audio here", () => (create.disabled = !picker.ready.length));
  const row = (corpus) =>
    h("li", null,
      h("div.name", null,
        h("span", null, corpus.name),
        hint(`${corpus.kind} · ${count(corpus.file_count, "file")}`),
        corpus.error && h("span.error", null, corpus.error),
      ),
      corpus.status !== "succeeded" && badge(corpus.status),
      deleteButton(corpus.name, () => call("DELETE", `/v1/corpora/${corpus.id}`).then(reload)),
    );

  async function reload() {
    const corpora = await everything("/v1/corpora");
    refill(list, corpora, () => {
      onChange(corpora);
      return corpora.length ? h("ul.list", null, corpora.map(row)) : empty("Add one corpus of noise and one of clean speech.");
    });
    return corpora;
  }
  const watch = () => poll(signal, async () => (await reload()).some(isLive)).catch(complain);

  async function add(data) {
    await call("POST", "/v1/corpora", { name: data.get("name"), kind: data.get("kind"), files: picker.ready.map((file) => file.id) });
    adding.elements.name.value = "";
    picker.clear();
    watch();
  }
  const adding = form("form.stack", add,
    choices("What it holds", "radio", "kind", KINDS),
    picker.element,
    h("div.fields", null, field("Corpus name", h("input", { name: "name", required: true, maxlength: 200 }))),
    h("div.row", null, create),
  );

  const corpora = await reload();
  watch();
  const lacking = KINDS.some((kind) => !usable(corpora, kind.value).length);
  return h("section.card", null, h("h2", null, "Corpora"), list, h("details", { open: lacking }, h("summary", null, "Add a corpus"), adding));
}
