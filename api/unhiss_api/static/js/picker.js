// Choosing files and folders, and uploading them as soon as they are chosen.

import { upload } from "./api.js";
import { button, fill, h, hint } from "./dom.js";
import { count, megabytes } from "./words.js";

const AT_ONCE = 3;
const LISTED = 6;
const MOST_FILES = 10000;
const CLUTTER = /(^|\/)(\.|__MACOSX\/|Thumbs\.db$|desktop\.ini$)/i;

async function* filesUnder(entry) {
  if (entry.isFile) {
    yield { file: await new Promise((...settle) => entry.file(...settle)), name: entry.fullPath.slice(1) };
    return;
  }
  const reader = entry.createReader();
  for (let batch; (batch = await new Promise((...settle) => reader.readEntries(...settle))).length; ) {
    for (const child of batch) yield* filesUnder(child);
  }
}

export class Picker {
  #entries = [];
  #sending = 0;
  #status = h("div.stack");
  #drawing = false;

  constructor(prompt, onChange = () => {}) {
    this.onChange = onChange;
    const [files, folder] = [{ multiple: true }, { webkitdirectory: true }].map((kind) =>
      h("input", { type: "file", hidden: true, ...kind, onchange: (event) => this.#chosen(event.target) }),
    );
    const hover = (event) => {
      event.preventDefault();
      zone.classList.toggle("over", event.type === "dragover");
    };
    const zone = h(
      "div.drop",
      { ondragover: hover, ondragleave: hover, ondrop: (event) => (hover(event), this.#dropped(event.dataTransfer)) },
      h("strong", null, prompt),
      h("div.row", null, button("Choose files", () => files.click()), button("Choose a folder", () => folder.click())),
      hint("WAV, MP3, M4A, FLAC, Opus, videos and more, or a zip of them"),
      files,
      folder,
    );
    this.element = h("div.stack", null, zone, this.#status);
  }

  /** The uploads, as {id, name, is_archive, inFolder}, once all of them have ended. */
  get ready() {
    const ended = this.#entries.every((entry) => entry.stored || entry.error);
    return ended ? this.#entries.flatMap((entry) => entry.stored ?? []) : [];
  }

  clear() {
    this.#entries = [];
    this.#changed();
  }

  #chosen(input) {
    this.#add([...input.files].map((file) => ({ file, name: file.webkitRelativePath || file.name })));
    input.value = "";
  }

  async #dropped(transfer) {
    const found = [];
    // The items are gone after the first await, so take them all now.
    for (const [entry, file] of [...transfer.items].map((item) => [item.webkitGetAsEntry(), item.getAsFile()])) {
      if (entry) for await (const each of filesUnder(entry)) found.push(each);
      else if (file) found.push({ file, name: file.name });
    }
    this.#add(found);
  }

  #add(found) {
    const wanted = found.filter(({ name }) => !CLUTTER.test(name));
    if (this.#entries.length + wanted.length > MOST_FILES) {
      fill(this.#status, h("p.error", null, `For more than ${count(MOST_FILES, "file")}, make a zip and add that.`));
      return;
    }
    this.#entries.push(...wanted.map((each) => ({ ...each, sent: 0, error: each.file.size ? null : "The file is empty" })));
    for (; this.#sending < AT_ONCE; this.#sending++) this.#sendRest().finally(() => this.#sending--);
    this.#changed();
  }

  async #sendRest() {
    for (let next; (next = this.#entries.find((entry) => !entry.started && !entry.error)); ) {
      const entry = Object.assign(next, { started: true });
      try {
        const stored = await upload("/v1/files", entry.file, entry.name, (sent) => this.#changed((entry.sent = sent)));
        entry.stored = { ...stored, inFolder: entry.name.includes("/") };
      } catch (error) {
        entry.error = error.message;
      }
      this.#changed();
    }
  }

  #changed() {
    if (this.#drawing) return;
    this.#drawing = true;
    setTimeout(() => {
      this.#drawing = false;
      this.#draw();
      this.onChange();
    }, 50);
  }

  #draw() {
    const [failed, good] = [true, false].map((bad) => this.#entries.filter((entry) => Boolean(entry.error) === bad));
    const sum = (part) => good.reduce((total, entry) => total + part(entry), 0);
    const size = sum((entry) => entry.file.size);
    const busy = good.some((entry) => !entry.stored);
    const line = (entry) =>
      h("li", null, h("span.name", null, entry.name), entry.error ? h("span.error", null, entry.error) : hint(megabytes(entry.file.size)));
    const summary = `${busy ? "Uploading" : "Ready:"} ${count(good.length, "file")}, ${megabytes(size)}`;
    fill(this.#status, this.#entries.length > 0 && [
      h("div.row.spread", null, h("strong", { role: "status" }, summary), button("Clear", () => this.clear(), ".quiet")),
      busy && h("progress", { max: size, value: sum((entry) => entry.sent), "aria-label": "Upload" }),
      h("ul.list", null, [...failed.slice(0, 50), ...good.slice(0, LISTED)].map(line)),
      good.length > LISTED && hint(`and ${(good.length - LISTED).toLocaleString()} more`),
    ]);
  }
}
