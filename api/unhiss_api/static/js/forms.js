// Buttons, fields, and forms that say what is wrong beside the field that it is wrong in.

import { complain, dismiss } from "./alerts.js";
import { folded, h, hint, refill } from "./dom.js";
import { plain, problemsIn, UNREACHABLE } from "./messages.js";

let lastId = 0;
const newId = () => `part-${++lastId}`;

/** Not `disabled`, which would take the focus away and undo what the view has set meanwhile. */
async function whileBusy(control, action, onError) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  dismiss();
  await Promise.resolve().then(action).catch(onError);
  control.ariaBusy = null;
}

/** `about` tells a screen reader which row the button belongs to. */
export function button(label, action, style = "", about = null) {
  const onclick = () => whileBusy(element, action, complain);
  const element = h(`button${style}`, { type: "button", onclick, "aria-label": about && `${label} ${about}` }, label);
  return element;
}

export const confirmed = (what) => confirm(`Delete ${what}? This cannot be undone.`);
export const deleteButton = (name, action) => button("Delete", () => confirmed(name) && action(), ".quiet", name);

export function field(label, control, help) {
  const [id, helpId] = [newId(), newId()];
  control.id = id;
  control.setAttribute("aria-describedby", helpId);
  const kind = control.type === "checkbox" ? "div.field.tick" : "div.field";
  return h(kind, null, h("label", { for: id }, label), control, h("div.help", { id: helpId }, help?.tagName ? help : hint(help)));
}

export const fields = (...children) => h("div.fields", null, children);
export const more = (title, ...children) => folded(title, fields(children));

/** `options` is a list of [value, label]. */
export function select(name, options, chosen) {
  return h("select", { name }, options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

/** Gives a select new options. The choice never changes by itself: if it is gone, the form asks for another. */
export function offer(control, options, first = options[0]?.[0]) {
  const chosen = control.dataset.offered ? control.value : first;
  const isGone = !options.some(([value]) => value === chosen);
  refill(control, [isGone, options], () => [
    isGone && h("option", { value: "gone", disabled: true }, "Choose…"),
    options.map(([value, label]) => h("option", { value }, label)),
  ]);
  control.value = isGone ? "gone" : chosen;
  control.setCustomValidity(isGone ? "Choose one." : "");
  control.onchange = () => control.setCustomValidity("");
  if (options.length) control.dataset.offered = true;
}

/** `options` is a list of {value, label, help, checked}. */
export function choices(legend, type, name, options) {
  const choice = ({ value, label, help, checked }) => {
    const [labelId, helpId] = [newId(), help && newId()];
    return h("label.choice", null,
      h("input", { type, name, value, checked, "aria-labelledby": labelId, "aria-describedby": helpId }),
      h("span", { id: labelId }, label),
      help && h("span.hint", { id: helpId }, help),
    );
  };
  return h("fieldset", null, legend && h("legend", null, legend), h("div.choices", null, options.map(choice)), h("div.help"));
}

/** What is no number stays text, for the service to refuse. */
export function toNumber(text) {
  const number = Number(text.replace("−", "-"));
  return text.trim() && Number.isFinite(number) ? number : text;
}

export const toNumbers = (text) => text.split(/[\s,;]+/).filter(Boolean).map(toNumber);

/** An error that a form shows beside the field of this name. */
export const wrong = (name, text) => Object.assign(new Error(text), { status: 422, detail: `${name}: ${text}` });

function clearProblems(scope) {
  for (const problem of scope.querySelectorAll(".problem")) problem.remove();
  for (const control of scope.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
}

const holderOf = (control) => control.closest(".field, fieldset");

function showProblems(form, problems) {
  for (const [control, text] of problems) {
    const problem = h("p.error.problem", { role: "alert" }, text);
    const holder = control ? holderOf(control).querySelector(".help") : form;
    if (![...holder.children].some((shown) => shown.textContent === text)) holder[control ? "prepend" : "append"](problem);
    if (!control) continue;
    control.ariaInvalid = "true";
    for (let part = control; (part = part.parentElement.closest("details")); ) part.open = true;
  }
  const first = problems.find(([control]) => control)?.[0];
  if (first) first.focus();
  else form.lastElementChild.scrollIntoView({ block: "nearest" });
}

/** A problem of several settings has no path, but names them. */
function problemsOf(form, error) {
  if (error.status !== 422) return [[null, error.message]];
  const named = (name) => form.querySelector(`[name="${CSS.escape(name)}"]:enabled`);
  return problemsIn(error.detail).map(({ path, text, whole }) => {
    const names = [path.slice(1).join("."), ...path.toReversed().flatMap((part) => [`setting.${part}`, part]), `setting.${text.match(/^\w*/)}`];
    const control = names.map(named).find(Boolean);
    return [control, plain(control ? text : whole)];
  });
}

/** `action` gets the form's data, and the button that sent it. */
export function form(selector, action, ...children) {
  const element = h(selector, { novalidate: true }, ...children);
  const explain = (error) => (error.message === UNREACHABLE ? complain(error) : showProblems(element, problemsOf(element, error)));
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    clearProblems(element);
    const lacking = [...element.querySelectorAll(":is(input, select):invalid")];
    if (lacking.length) showProblems(element, lacking.map((control) => [control, control.options ? "Choose one." : "Fill this in."]));
    else whileBusy(event.submitter ?? element, () => action(new FormData(element), event.submitter), explain);
  });
  element.addEventListener("input", ({ target }) => {
    clearProblems(holderOf(target) ?? element);
    for (const problem of element.querySelectorAll(":scope > .problem")) problem.remove();
  });
  return element;
}
