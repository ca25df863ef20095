// Errors that belong to no form. One stays until the next action, or until the service answers again.

import { fill, h } from "./dom.js";
import { UNREACHABLE } from "./messages.js";

let shown = null;

export function dismiss() {
  shown = null;
  fill(document.querySelector("#alerts"));
}

export function complain(error) {
  if (error.name === "AbortError" || error.message === shown) return;
  shown = error.message;
  const notice = h("div.card", null, h("span.error", null, shown), h("button.quiet", { onclick: dismiss }, "Dismiss"));
  fill(document.querySelector("#alerts"), notice);
}

addEventListener("service-lost", () => complain(new Error(UNREACHABLE)));
addEventListener("service-answered", () => shown === UNREACHABLE && dismiss());
addEventListener("change", dismiss);
