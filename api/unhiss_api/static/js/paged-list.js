// One page of a list at a time, so that its length does not matter.

import { get } from "./api.js";
import { h, refill } from "./dom.js";
import { button } from "./forms.js";

export const listOf = (row) => (items) => h("ul.list", null, items.map(row));

export class PagedList {
  element = h("div.stack");
  #cursors = [null];
  #asked = 0;

  /** `draw` gets a page's items. */
  constructor(path, draw, whenEmpty, query = {}) {
    Object.assign(this, { path, draw, whenEmpty, query });
  }

  /** Changes part of the query, and goes to the first page. A null is left out. */
  filter(changes) {
    [this.query, this.#cursors] = [{ ...this.query, ...changes }, [null]];
    return this.refresh();
  }

  async refresh() {
    const [asked, cursor] = [++this.#asked, this.#cursors.at(-1)];
    const page = await get(this.path, Object.entries({ limit: 25, ...this.query, cursor }).filter(([, value]) => value !== null));
    if (asked !== this.#asked) return page.items;
    if (cursor && !page.items.length) return this.#cursors.pop(), this.refresh(); // Its last row was deleted.
    const turn = (label, change) => button(label, () => (change(), this.refresh()));
    refill(this.element, [this.query, page], () => [
      page.items.length ? this.draw(page.items) : this.whenEmpty,
      (cursor || page.next) &&
        h("div.row", null,
          cursor && turn("Previous", () => this.#cursors.pop()),
          page.next && turn("Next", () => this.#cursors.push(page.next)),
        ),
    ]);
    return page.items;
  }
}
