// One page of a list at a time, so that its length does not matter.

import { get } from "./api.js";
import { button, h, refill } from "./dom.js";

export class PagedList {
  element = h("div.stack");
  #cursors = [null];
  #filter = {};

  constructor(path, row, whenEmpty) {
    Object.assign(this, { path, row, whenEmpty });
  }

  filter(query) {
    [this.#filter, this.#cursors] = [query, [null]];
    return this.refresh();
  }

  async refresh() {
    const cursor = this.#cursors.at(-1);
    const page = await get(`${this.path}?${new URLSearchParams({ limit: 25, ...this.#filter, ...(cursor && { cursor }) })}`);
    const turn = (label, change) => button(label, () => (change(), this.refresh()));
    if (cursor !== this.#cursors.at(-1)) return page.items;
    refill(this.element, page, () => [
      page.items.length ? h("ul.list", null, page.items.map(this.row)) : this.whenEmpty,
      (cursor || page.next) &&
        h("div.row", null,
          cursor && turn("Previous", () => this.#cursors.pop()),
          page.next && turn("Next", () => this.#cursors.push(page.next)),
        ),
    ]);
    return page.items;
  }
}
