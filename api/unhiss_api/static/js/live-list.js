// A whole list that follows the service, whether it changes here, in another tab or through a job.

import { complain } from "./alerts.js";
import { everything, poll, sleep } from "./api.js";

const PAUSE = 2000;

export class LiveList {
  items = [];
  #listeners = [];
  #asked = 0;

  constructor(path) {
    this.path = path;
  }

  static async open(path, signal) {
    const list = new LiveList(path);
    await list.refresh();
    const step = async () => (document.hidden || (await list.refresh()), true);
    sleep(PAUSE).then(() => poll(signal, step, PAUSE, PAUSE)).catch(complain);
    return list;
  }

  /** Calls the listener now, and after each change. */
  follow(listener) {
    this.#listeners.push(listener);
    listener(this.items);
  }

  async refresh() {
    const asked = ++this.#asked;
    const items = await everything(this.path);
    if (asked !== this.#asked || JSON.stringify(items) === JSON.stringify(this.items)) return;
    this.items = items;
    for (const listener of this.#listeners) listener(items);
  }
}
