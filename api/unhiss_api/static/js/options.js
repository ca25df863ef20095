// The options of cleaning, as the API describes them. The page lists none itself.

import { get } from "./api.js";
import { choices, field, h, select } from "./dom.js";

let described;

/** A list of {name, description, label, choices, prominent, numeric}. Those with no label have no field. */
export async function cleaningOptions() {
  described ??= await get("/openapi.json");
  return Object.entries(described.components.schemas.EnhanceRequest.properties)
    .filter(([, schema]) => schema["x-option"])
    .map(([name, schema]) => ({
      name,
      description: schema.description,
      numeric: [schema, ...(schema.anyOf ?? [])].some((kind) => ["number", "integer"].includes(kind.type)),
      ...schema["x-option"],
    }));
}

export function optionField({ name, description, label, choices: offered, prominent }) {
  if (!label) return null;
  if (!offered) return field(label, h("input", { name }), description);
  if (!prominent) return field(label, select(name, offered));
  return choices(label, "radio", name, offered.map(([value, label, help]) => ({ value, label, help, checked: !value })));
}

/** An empty field keeps the default. */
export function readOptions(options, data) {
  const filled = options.filter(({ name }) => data.get(name));
  const parse = (text, numeric) => (numeric && !Number.isNaN(Number(text)) ? Number(text) : text);
  return Object.fromEntries(filled.map(({ name, numeric }) => [name, parse(data.get(name), numeric)]));
}
