// The API's reference, from its OpenAPI description.

import { get } from "./api.js";
import { h, table } from "./dom.js";

const { paths, components } = await get("/openapi.json");

const withCode = (text = "") => text.split("`").map((part, index) => (index % 2 ? h("code", null, part) : part));

function typeOf(schema) {
  const name = schema.$ref?.split("/").at(-1);
  if (name) return h("a", { href: `#${name}` }, name);
  const kinds = schema.anyOf ?? schema.oneOf;
  if (kinds) return kinds.map((kind, index) => [index > 0 && " or ", typeOf(kind)]);
  if (schema.items) return ["list of ", typeOf(schema.items)];
  return (schema.enum ?? [schema.const ?? schema.type ?? "any"]).join(", ");
}

function fields(entries, required = []) {
  const row = ([name, schema]) => [h("code", null, name), [typeOf(schema), required.includes(name) && " (required)"], withCode(schema.description)];
  return entries.length > 0 && table([["Name", "Type", "Meaning"], ...entries.map(row)], "");
}

function content(label, holder) {
  const types = Object.entries(holder?.content ?? { "no body": {} });
  const shown = types.map(([media, { schema }], index) => [index > 0 && " or ", media === "application/json" && schema ? typeOf(schema) : media]);
  return holder && h("p", null, `${label}: `, shown);
}

function operation(path, [method, details]) {
  const query = details.parameters.filter((each) => each.in === "query").map((each) => [each.name, each.schema]);
  return h("section.card", null,
    h("h2", null, h("code", null, `${method.toUpperCase()} ${path}`)),
    h("p", null, withCode(`${details.summary} ${details.description}`)),
    fields(query),
    h("div", null,
      content("Send", details.requestBody),
      Object.entries(details.responses).map(([status, reply]) => status !== "default" && content(status, reply)),
    ),
  );
}

const schemaCard = ([name, schema]) =>
  h("section.card", { id: name }, h("h2", null, name), schema.properties ? fields(Object.entries(schema.properties), schema.required) : typeOf(schema));

document.querySelector("main").append(
  ...Object.entries(paths).flatMap(([path, methods]) => Object.entries(methods).map((each) => operation(path, each))),
  h("h1", null, "Types"),
  ...Object.entries(components.schemas).map(schemaCard),
);
