// Fields for a method's settings, drawn from its JSON Schema. An empty field keeps the default.

import { h } from "./dom.js";
import { field, select, toNumber, toNumbers } from "./forms.js";

const kindOf = (schema) => schema.anyOf?.find((kind) => kind.type !== "null") ?? schema;
export const settingText = (value) => [value].flat().join(", ");

function control(name, schema) {
  const kind = kindOf(schema);
  const options = kind.type === "boolean" ? ["true", "false"] : kind.enum;
  return options ? select(name, [["", ""], ...options.map((value) => [value, value])]) : h("input", { name });
}

export const settingFields = ({ properties }) =>
  Object.entries(properties).map(([name, schema]) => field(name, control(`setting.${name}`, schema), schema.description));

/** Show in each empty field the value that it stands for, which depends on the model to start from and on `defaults`. */
export function showDefaults({ properties }, container, start) {
  const controlOf = (name) => container.querySelector(`[name="setting.${name}"]`);
  const asInPaper = controlOf("defaults")?.value === "paper";
  for (const [name, schema] of Object.entries(properties)) {
    const withStart = start && (schema["x-taken-from-start"] ? start.settings[name] : schema["x-default-with-start"]);
    const text = settingText(withStart ?? (asInPaper ? schema["x-default-of-paper"] : null) ?? schema.default);
    const input = controlOf(name);
    if (input.options) input.options[0].textContent = `default (${text})`;
    else input.placeholder = text;
  }
}

export function readSettings({ properties }, data) {
  const parsers = { boolean: JSON.parse, integer: toNumber, number: toNumber, array: toNumbers, string: String };
  const filled = Object.entries(properties).filter(([name]) => data.get(`setting.${name}`).trim());
  return Object.fromEntries(filled.map(([name, schema]) => [name, parsers[kindOf(schema).type](data.get(`setting.${name}`))]));
}
