// Choosing files and folders, and uploading them as soon as they are chosen.

import { complain } from "./alerts.js";
import { call, poll } from "./api.js";
import { fill, h, hint, refill } from "./dom.js";
import { button } from "./forms.js";
import { upload } from "./uploads.js";
import { count, size } from "./words.js";

export const MOST_FILES = 10000;
const AT_ONCE = 3;
const [LISTED, LISTED_MORE] = [6, 100];
// What systems leave in folders. A dot alone hides nothing: there are songs called "...and so".
const CLUTTER = /(^|\/)(\._|(__MACOSX|@eaDir|\.(git|hg|svn|cache|trash[^/]*|thumbnails|spotlight-v100|fseventsd))\/|(\.[^./]*|thumbs\.db|desktop\.ini)$)/i;
const SOUND = /\.(3g[2p]|aac|ac3|aif[cf]?|amr|au|avi|caf|flac|m4[ab]|mk[av]|mov|mp[234]|og[ag]|opus|sph|w64|wav|webm|wm[av]|wv)$/i;

/** Going by its name. */
export const isSound = (name) => SOUND.test(name);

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
  #listed = LISTED;
  #drawing = false;
  #summary = h("div.stack");
  #progress = h("progress", { hidden: true, "aria-label": "Upload" });
  #list = h("div.stack");

  /** `files` and `failed` are what it starts with, as `stored` and `failed` give them. */
  constructor(prompt, signal, onChange, { files: stored = [], failed = [] } = {}) {
    Object.assign(this, { signal, onChange });
    const [files, folder] = [{ multiple: true }, { webkitdirectory: true }].map((kind) =>
      h("input", { type: "file", hidden: true, ...kind, onchange: (event) => this.#chosen(event.target) }),
    );
    const hover = (event) => {
      event.preventDefault();
      zone.classList.toggle("over", event.type === "dragover");
    };
    const zone = h(
      "div.drop",
      { ondragover: hover, ondragleave: hover, ondrop: (event) => (hover(event), this.#dropped(event.dataTransfer).catch(complain)) },
      h("strong", null, prompt),
      h("div.row", null, button("Choose files", () => files.click()), button("Choose a folder", () => folder.click())),
      hint("WAV, MP3, M4A, FLAC, Opus, videos and more, or a zip of them"),
      files,
      folder,
    );
    this.element = h("div.stack", null, zone, this.#summary, this.#progress, this.#list);
    this.#entries = [
      ...stored.map((each) => ({ name: each.name, stored: each, started: true })),
      ...failed.map(({ name, reason }) => ({ name, error: reason })),
    ];
    addEventListener("beforeunload", (event) => this.isBusy && event.preventDefault(), { signal });
    this.#changed();
  }

  get isBusy() {
    return this.#entries.some((entry) => !entry.stored && !entry.error);
  }

  /** The files that have arrived, as {id, name, is_archive}. */
  get stored() {
    return this.#entries.flatMap((entry) => entry.stored ?? []);
  }

  /** Those that will not, as {name, reason}. */
  get failed() {
    return this.#entries.filter((entry) => entry.error).map(({ name, error }) => ({ name, reason: error.slice(0, 200) }));
  }

  get isReady() {
    return !this.isBusy && this.stored.length > 0;
  }

  /** Empties the list and keeps the uploads, which something now uses. */
  release() {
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
    const isEmptyStray = ({ file, name }) => !file.size && name.includes("/") && !isSound(name);
    const wanted = found.filter((each) => !CLUTTER.test(each.name) && !isEmptyStray(each));
    if (this.#entries.length + wanted.length > MOST_FILES) {
      this.#summary.shownState = null;
      fill(this.#summary, h("p.error", { role: "alert" }, `For more than ${count(MOST_FILES, "file")}, make a zip and add that.`));
      return;
    }
    this.#entries.push(...wanted.map((each) => ({ ...each, sent: 0, error: each.file.size ? null : "The file is empty." })));
    this.#start();
  }

  #start() {
    for (let idle = AT_ONCE - this.#sending; idle > 0; idle--) this.#sendRest();
    this.#changed();
  }

  async #sendRest() {
    this.#sending++;
    for (let next; (next = this.#entries.find((entry) => !entry.started && !entry.error)); ) {
      const entry = Object.assign(next, { started: true, stop: new AbortController() });
      const watching = { signal: entry.stop.signal, onProgress: (sent) => this.#changed((entry.sent = sent)) };
      try {
        entry.stored = await upload(entry.file, entry.name, watching);
        if (watching.signal.aborted) await this.#discard(entry);
      } catch (error) {
        entry.error = error.message;
      }
      this.#changed();
    }
    this.#sending--;
  }

  #retry(entry) {
    Object.assign(entry, { started: false, error: null, sent: 0 });
    this.#start();
  }

  async #remove(entries) {
    const gone = new Set(entries);
    this.#entries = this.#entries.filter((entry) => !gone.has(entry));
    this.#changed();
    for (const entry of entries) entry.stop?.abort();
    for (const entry of entries) await this.#discard(entry);
  }

  /** Deletes what this list uploaded. A preview may hold it for a moment more. */
  async #discard({ file, stored }) {
    const isHeld = (error) => error.status === 409 || (error.status !== 404 && Promise.reject(error));
    if (file && stored) await poll(this.signal, () => call("DELETE", `/v1/files/${stored.id}`).catch(isHeld));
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
    const sum = (part) => good.reduce((total, entry) => total + (entry.file ? part(entry) : 0), 0);
    const bytes = sum((entry) => entry.file.size);
    const summary = [`${this.isBusy ? "Uploading" : "Ready:"} ${count(good.length, "file")}`, bytes && size(bytes), failed.length && `${failed.length} failed`];
    refill(this.#summary, summary, () => this.#entries.length > 0 &&
      h("div.row.spread", null,
        h("strong", { role: "status" }, summary.filter(Boolean).join(", ")),
        button("Clear", () => this.#remove(this.#entries), ".quiet"),
      ));
    Object.assign(this.#progress, { hidden: !this.isBusy, max: bytes || 1, value: sum((entry) => entry.sent) });

    const shown = [...failed, ...good].slice(0, this.#listed + Math.min(failed.length, LISTED_MORE));
    const rest = this.#entries.length - shown.length;
    const showMore = () => this.#changed((this.#listed += LISTED_MORE));
    refill(this.#list, [rest, shown.map((entry) => [entry.name, entry.error, entry.stored?.id])], () => shown.length > 0 && [
      h("ul.list", null, shown.map((entry) => this.#line(entry))),
      rest > 0 && h("div.row", null, hint(`and ${rest.toLocaleString()} more`), button("Show more", showMore, ".quiet")),
    ]);
  }

  #line(entry) {
    const remove = button("Remove", () => this.#remove([entry]), ".quiet", entry.name);
    return h("li", null,
      h("div.name", null, h("span", null, entry.name), entry.error && h("span.error", null, entry.error)),
      !entry.error && entry.file && hint(size(entry.file.size)),
      entry.error && entry.file?.size > 0 ? h("div.row", null, button("Try again", () => this.#retry(entry), ".quiet", entry.name), remove) : remove,
    );
  }
}
