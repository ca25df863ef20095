// The options of cleaning, as the API describes them. The page lists none itself.

import { get, once } from "./api.js";
import { h } from "./dom.js";
import { choices, field, select, toNumber } from "./forms.js";

/** A list of {name, description, label, choices, prominent, several, ...}. Those with no label have no field. */
export const cleaningOptions = once(async () =>
  Object.entries((await get("/openapi.json")).components.schemas.EnhanceRequest.properties)
    .filter(([, schema]) => schema["x-option"])
    .map(([name, schema]) => {
      const types = [schema, ...(schema.anyOf ?? [])].map((kind) => kind.type);
      const kind = { numeric: types.includes("number") || types.includes("integer"), boolean: types.includes("boolean") };
      return { name, description: schema.description, default: schema.default, ...kind, ...schema["x-option"] };
    }));

/** A value as a field holds it. */
const textOf = (value) => (value === false ? "" : String(value ?? "").split(",").sort().join(","));

/** The value that an option has unless it is given: the preset's, or else its default. */
export function usualValue(offered, preset, name) {
  const ofPreset = offered.find((option) => option.name === "preset").sets[preset] ?? {};
  return name in ofPreset ? ofPreset[name] : offered.find((option) => option.name === name)?.default;
}

function draw({ name, description, label, choices: listed, prominent, several, boolean }) {
  if (boolean) return field(label, h("input", { name, type: "checkbox", value: "true" }), description);
  if (!listed) return field(label, h("input", { name }), description);
  if (!prominent && !several) return field(label, select(name, listed.map(([value, text]) => [value, text])));
  return choices(label, several ? "checkbox" : "radio", name, listed.map(([value, text, help]) => ({ value, label: text, help })));
}

class OptionField {
  isOwn = false; // Whether the user has set it, so that a preset leaves it.

  constructor(option) {
    Object.assign(this, { option, element: draw(option) });
    this.controls = [...this.element.querySelectorAll("input, select")];
  }

  get #isTicked() {
    return ["checkbox", "radio"].includes(this.controls[0].type);
  }

  get text() {
    return textOf(this.controls.filter((control) => !this.#isTicked || control.checked).map((control) => control.value.trim()).join(","));
  }

  set text(text) {
    const [first] = this.controls;
    if (first.options && ![...first.options].some(({ value }) => value === text)) first.append(h("option", null, text));
    if (this.#isTicked) for (const control of this.controls) control.checked = text.split(",").includes(control.value);
    else first.value = text;
  }

  get value() {
    const { boolean, numeric, choices: listed } = this.option;
    const text = listed ? this.text : this.controls[0].value.trim();
    if (boolean) return Boolean(this.text);
    return text ? (numeric ? toNumber(text) : text) : null;
  }
}

/** The fields, which show what the chosen preset stands for until they are set. */
export function optionFields(offered) {
  const all = offered.filter((option) => option.label).map((option) => new OptionField(option));
  const preset = all.find(({ option }) => option.name === "preset");
  const usual = ({ option }) => textOf(usualValue(offered, preset.text, option.name));

  function followPreset() {
    for (const each of all) if (each !== preset && !each.isOwn) each.text = usual(each);
  }
  for (const each of all) each.element.addEventListener("change", () => ((each.isOwn = true), followPreset()));
  preset.text = "";
  followPreset();

  const changed = () => all.filter((each) => each.text !== usual(each));
  return {
    first: preset.element,
    rest: all.filter((each) => each !== preset).map((each) => each.element),
    /** Only what the user changed, since an option that is sent wins over the preset. */
    read: () => Object.fromEntries(changed().map((each) => [each.option.name, each.value])),
  };
}

/** The options in a job's request, as [label, value]: the preset, the strength, and whatever else was changed. */
export function describeOptions(offered, request) {
  const always = ["preset", "max_attenuation"];
  const describe = ({ name, label, boolean, several, choices: listed = [] }) => {
    const usual = textOf(usualValue(offered, request.preset, name));
    const text = name in request ? textOf(request[name]) : usual;
    const word = (value) => listed?.find((choice) => choice[0] === value)?.[1] ?? (name === "max_attenuation" ? `${value} dB` : value);
    const said = boolean ? (text ? "Yes" : "No") : (several ? text.split(",") : [text]).map(word).join(", ");
    return (always.includes(name) || text !== usual) && { name, label, said: said || "None" };
  };
  return offered.filter((option) => option.label).map(describe).filter(Boolean);
}
