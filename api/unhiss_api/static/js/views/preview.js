import { fill, h, hint } from "../dom.js";
import { ofFile } from "../excerpts.js";
import { field, fields, offer } from "../forms.js";
import { learning } from "../learning.js";
import { isSound } from "../picker.js";
import { player } from "../player.js";
import { previewVersions } from "../versions.js";

const DOCUMENT = /\.(md|txt|rtf|csv|tsv|json|xml|log|srt|vtt|pdf|docx?|xlsx?|pptx?|od[tsp]|jpe?g|png|gif)$|(^|\/)(readme|licen[cs]e)$/i;

/** Hearing one of the picked files before the job starts. `options` and `request` give the form's present ones. */
export function previewCard(picker, options, request, signal) {
  const [element, stage] = [h("section.card", { hidden: true }), h("div")];
  const choice = h("select", { onchange: () => open() });
  let [files, playing] = [[], null];

  function close() {
    playing?.stop.abort();
    [playing, element.hidden] = [null, true];
  }

  const showFiles = () => offer(choice, files.map((file) => [file.id, file.name]));

  function open() {
    if (!playing) delete choice.dataset.offered;
    showFiles();
    close();
    const [file, stop] = [files.find(({ id }) => id === choice.value), new AbortController()];
    const [recording, until] = [ofFile(file.id), AbortSignal.any([signal, stop.signal])];
    const isOne = picker.stored.length === 1;
    const learn = learning({ recording, name: file.name }, { isOne, request: wholeRequest }, until);
    playing = { file, recording, stop, isOne, ...player(previewVersions(recording, options()), {}, learn, until) };
    fill(stage, playing.element);
    element.hidden = false;
    element.scrollIntoView({ block: "nearest" });
  }

  function wholeRequest() {
    if (picker.isBusy) throw new Error("Wait until all the files are uploaded.");
    return request();
  }

  /** Returns whether there is anything to preview. */
  function offerFiles(stored) {
    const possible = stored.filter((file) => !file.is_archive && !DOCUMENT.test(file.name));
    files = possible.toSorted((a, b) => isSound(b.name) - isSound(a.name));
    if (playing && !files.includes(playing.file)) close();
    if (playing) showFiles();
    if (playing && playing.isOne !== (stored.length === 1)) open(); // What there is to learn for has changed.
    return files.length > 0;
  }

  fill(element, h("h2", null, "Preview"), fields(field("File to preview", choice)), stage, hint("A preview leaves the loudness as it is."));
  return { element, open, offer: offerFiles, follow: () => playing?.use(previewVersions(playing.recording, options())) };
}
