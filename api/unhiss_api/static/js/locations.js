// Choosing a folder in one of the operator's locations.

import { complain } from "./alerts.js";
import { folded, h, hint } from "./dom.js";
import { button, field, fields, select } from "./forms.js";
import { listOf, PagedList } from "./paged-list.js";
import { size } from "./words.js";

export const placeName = ({ location, prefix }) => (prefix ? `${location}/${prefix}` : location);

/** `name` is the request's field: source or destination. `none` labels the choice of no location. */
export function locationChooser({ name, label, none, locations, given, onChange = () => {} }) {
  const location = select(name, [["", none], ...locations.map((each) => [each.id, each.name])], given?.location);
  const prefix = h("input", { name: `${name}.prefix`, value: given?.prefix, placeholder: "all of it", autocapitalize: "off" });
  const folder = field(name === "source" ? "Folder or file to read" : "Folder to write to", prefix);

  const go = (path) => ((prefix.value = path), changed());
  function row(entry) {
    const own = entry.name.replace(/\/$/, "").split("/").at(-1);
    return h("li", null, entry.is_folder
      ? button(`${own}/`, () => go(entry.name.replace(/\/$/, "")), ".quiet")
      : [h("span.name", null, own), hint(size(entry.size))]);
  }
  const entries = new PagedList(null, listOf(row), hint("Nothing is listed here."));
  const up = button("Up one folder", () => go(prefix.value.replace(/\/?[^/]*\/?$/, "")), ".quiet");
  const browser = folded("Browse", h("div.row", null, up), entries.element);
  browser.addEventListener("toggle", () => changed());

  function show() {
    folder.hidden = !location.value;
    browser.hidden = !locations.find((each) => each.id === location.value)?.read;
    up.hidden = !prefix.value;
  }
  function changed() {
    show();
    onChange();
    entries.path = `/v1/locations/${encodeURIComponent(location.value)}/entries`;
    if (browser.open && !browser.hidden) entries.filter({ prefix: prefix.value }).catch(complain);
  }
  for (const control of [location, prefix]) control.addEventListener("change", changed);
  show();

  return {
    element: h("div.stack", null, fields(field(label, location), folder), browser),
    get value() {
      return location.value ? { location: location.value, prefix: prefix.value.trim() } : null;
    },
  };
}
