import { call } from "../api.js";
import { card, empty, fill, folded, h, hint } from "../dom.js";
import { choices, deleteButton, field, fields, form } from "../forms.js";
import { plain } from "../messages.js";
import { Picker } from "../picker.js";
import { badge, count, dotted } from "../words.js";

const KINDS = [
  { value: "noise", label: "Noise", help: "Your noise alone, with nobody speaking.", checked: true },
  { value: "speech", label: "Clean speech", help: "Many voices if you can, a folder for each." },
];

export const usable = (corpora, kind) => corpora.filter((corpus) => corpus.kind === kind && corpus.status !== "failed");
export const asOptions = (things) => things.map((thing) => [thing.id, thing.name]);

export async function createCorpus(name, kind, picker) {
  if (picker.failed.length) throw new Error(`${count(picker.failed.length, "file")} could not be uploaded. Try again, or remove what failed.`);
  return call("POST", "/v1/corpora", { name, kind, files: picker.stored.map((file) => file.id) });
}

/** `corpora` is a LiveList. */
export function corporaCard(corpora, signal) {
  const [list, create] = [h("div"), h("button.primary", { disabled: true }, "Add corpus")];
  const picker = new Picker("Drop the audio here", signal, () => (create.disabled = !picker.isReady));
  const row = (corpus) =>
    h("li", null,
      h("div.name", null,
        h("span", null, corpus.name),
        hint(dotted(corpus.kind, count(corpus.file_count, "file"))),
        corpus.error && h("span.error", null, plain(corpus.error)),
      ),
      corpus.status !== "succeeded" && badge(corpus.status),
      deleteButton(corpus.name, () => call("DELETE", `/v1/corpora/${corpus.id}`).then(() => corpora.refresh())),
    );
  corpora.follow((all) => fill(list, all.length ? h("ul.list", null, all.map(row)) : empty("Add one corpus of noise and one of clean speech.")));

  async function add(data) {
    await createCorpus(data.get("name"), data.get("kind"), picker);
    adding.elements.name.value = "";
    picker.release();
    await corpora.refresh();
  }
  const adding = form("form.stack", add,
    choices("What it holds", "radio", "kind", KINDS),
    picker.element,
    fields(field("Corpus name", h("input", { name: "name", required: true, maxlength: 200 }))),
    h("div.row", null, create),
  );
  return card("Corpora", list, folded("Add a corpus", adding));
}
