// Fields for a method's settings, drawn from its JSON Schema. An empty field keeps the default.

import { field, h, select } from "./dom.js";

const kindOf = (schema) => schema.anyOf?.find((kind) => kind.type !== "null") ?? schema;

function control(name, schema) {
  const kind = kindOf(schema);
  const options = kind.type === "boolean" ? ["true", "false"] : kind.enum;
  if (options) return select(name, [["", ""], ...options.map((value) => [value, value])]);
  if (kind.type === "array") return h("input", { name });
  const limits = { min: kind.minimum, max: kind.maximum, step: kind.type === "integer" ? 1 : "any" };
  return h("input", { name, type: "number", ...limits });
}

export function numberList(text, what) {
  const numbers = text.replaceAll("−", "-").split(/[\s,;]+/).filter(Boolean).map(Number);
  if (numbers.some(Number.isNaN)) throw new Error(`${what} takes numbers with commas between them.`);
  return numbers;
}

export const settingFields = ({ properties }) =>
  Object.entries(properties).map(([name, schema]) => field(name, control(`setting.${name}`, schema), schema.description));

/** Show in each empty field the value that it stands for, which depends on the model to start from. */
export function showDefaults({ properties }, container, start) {
  for (const [name, schema] of Object.entries(properties)) {
    const withStart = start && (schema["x-taken-from-start"] ? start.settings[name] : schema["x-default-with-start"]);
    const text = [withStart ?? schema.default].flat().join(", ");
    const input = container.querySelector(`[name="setting.${name}"]`);
    if (input.options) input.options[0].textContent = `default (${text})`;
    else input.placeholder = text;
  }
}

export function readSettings({ properties }, data) {
  const parsers = { boolean: JSON.parse, integer: Number, number: Number, array: numberList, string: String };
  const filled = Object.entries(properties).filter(([name]) => data.get(`setting.${name}`));
  return Object.fromEntries(
    filled.map(([name, schema]) => [name, parsers[kindOf(schema).type](data.get(`setting.${name}`), name)]),
  );
}
