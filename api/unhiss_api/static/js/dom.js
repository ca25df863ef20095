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

/** From and to are shares of the parent's width. */
export function place(element, from, to) {
  element.style.left = `${100 * from}%`;
  if (to !== undefined) element.style.width = `${100 * (to - from)}%`;
  return element;
}

export const hint = (text) => text && h("span.hint", null, text);
export const empty = (...text) => h("p.empty", null, ...text);
export const heading = (title, lead) => [h("h1", null, title), h("p.lead", null, lead)];
export const card = (title, ...children) => h("section.card", null, h("h2", null, title), children);
export const folded = (title, ...children) => h("details", null, h("summary", null, title), h("div.stack", null, children));
export const download = (href, label, style = "") => h(`a.button${style}`, { href, download: true }, label);

/** A list of [term, value]. Those with no value are left out. */
export function facts(pairs) {
  const shown = pairs.filter(([, value]) => value);
  return h("dl.facts", null, shown.map(([term, value]) => h("div", null, h("dt", null, term), h("dd", null, value))));
}

export function table([head, ...body], style = ".numbers") {
  const row = ([label, ...cells]) =>
    h("tr", null, h("th", { scope: "row" }, label), cells.map((cell) => h("td", null, cell)));
  const top = head.map((cell) => (cell?.tagName === "TH" ? cell : h("th", { scope: "col" }, cell)));
  return h("div.scroll", { tabindex: 0 }, h(`table${style}`, null, h("thead", null, h("tr", null, top)), h("tbody", null, body.map(row))));
}
