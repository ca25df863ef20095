// Building elements. Strings always become text, never markup.

const SVG_TAGS = new Set(["svg", "polyline", "line", "text"]);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("a.button", {href}, "Text")`. Properties named on* are listeners. */
export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

export const fill = (element, ...children) => element.replaceChildren(...present(children));

/** Like `fill`, but only when `state` has changed, so that polling does not take the focus away. */
export function refill(element, state, draw) {
  const key = JSON.stringify(state);
  if (element.shownState === key) return;
  element.shownState = key;
  fill(element, draw());
}

export function complain(error) {
  if (error.name === "AbortError") return;
  const dismiss = h("button.quiet", { onclick: () => notice.remove() }, "Dismiss");
  const notice = h("div.card", null, h("span.error", null, error.message), dismiss);
  fill(document.querySelector("#alerts"), notice);
}

async function whileDisabled(control, action) {
  control.disabled = true;
  await Promise.resolve().then(action).catch(complain);
  control.disabled = false;
}

export function button(label, action, style = "") {
  const element = h(`button${style}`, { type: "button", onclick: () => whileDisabled(element, action) }, label);
  return element;
}

export function deleteButton(what, action, style = ".quiet") {
  return button("Delete", () => confirm(`Delete ${what}? This cannot be undone.`) && action(), style);
}

export function form(selector, action, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    whileDisabled(event.submitter ?? {}, () => action(new FormData(event.target)));
  };
  return h(selector, { onsubmit }, ...children);
}

export const hint = (text) => text && h("span.hint", null, text);
export const empty = (...text) => h("p.empty", null, ...text);
export const heading = (title, lead) => [h("h1", null, title), h("p.lead", null, lead)];
export const field = (label, control, help) => h("label.field", null, label, control, hint(help));
export const more = (title, ...fields) => h("details", null, h("summary", null, title), h("div.fields", null, fields));
export const download = (href, label, style = "") => h(`a.button${style}`, { href, download: true }, label);

/** `options` is a list of [value, label]. */
export function select(name, options, chosen) {
  return h("select", { name }, options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

/** `options` is a list of {value, label, help, checked}. */
export function choices(legend, type, name, options) {
  const choice = ({ value, label, help, checked }) =>
    h("label.choice", null, h("input", { type, name, value, checked }), h("span", null, label), hint(help));
  return h("fieldset", null, legend && h("legend", null, legend), h("div.choices", null, options.map(choice)));
}

export function table([head, ...body], style = ".numbers") {
  const row = ([label, ...cells]) =>
    h("tr", null, h("th", { scope: "row" }, label), cells.map((cell) => h("td", null, cell)));
  const top = h("thead", null, h("tr", null, head.map((cell) => h("th", { scope: "col" }, cell))));
  return h("div.scroll", { tabindex: 0 }, h(`table${style}`, null, top, h("tbody", null, body.map(row))));
}
