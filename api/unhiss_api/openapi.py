"""The OpenAPI description, from the declared endpoints."""

import inspect
import re
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from unhiss_api.endpoints import ENDPOINTS, Endpoint
from unhiss_api.problems import MEDIA_TYPE, Problem

_BYTES = {"type": "string", "format": "binary"}
_UPLOAD = {
    "multipart/form-data": {"schema": {"type": "object", "required": ["file"], "properties": {"file": _BYTES}}},
    "application/octet-stream": {"schema": _BYTES},
}


@cache
def describe() -> dict[str, Any]:
    wanted: list[tuple[Any, JsonSchemaMode, TypeAdapter[Any]]] = [(Problem, "serialization", TypeAdapter(Problem))]
    for each in ENDPOINTS:
        wanted += [(each.view, "validation", each.body)] if each.body else []
        wanted += [(each.query, "validation", TypeAdapter(each.query))] if each.query else []
        wanted += [(model, "serialization", TypeAdapter(model)) for model in (each.reply, *each.also.values()) if model]
    found, definitions = TypeAdapter.json_schemas(wanted, ref_template="#/components/schemas/{model}")
    schemas = {key: schema for (key, _), schema in found.items()}
    paths: dict[str, dict[str, Any]] = {}
    for each in ENDPOINTS:
        paths.setdefault(each.path, {})[each.method.lower()] = _operation(each, schemas, definitions["$defs"])
    return {
        "openapi": "3.1.0",
        "info": {"title": "unhiss", "version": version("unhiss")},
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint, schemas: dict[Any, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    def json_content(key: object) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schemas[key]}}}

    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)}", endpoint.path)
    ]
    if endpoint.query:
        fields = definitions[schemas[endpoint.query]["$ref"].rpartition("/")[2]]["properties"]
        parameters += [{"name": name, "in": "query", "schema": _not_null(schema)} for name, schema in fields.items()]

    success = json_content(endpoint.reply) if endpoint.reply else {}
    if endpoint.media:
        success = {"content": {endpoint.media: {}}}
    replies = {endpoint.status: success} | {status: json_content(model) for status, model in endpoint.also.items()}
    if endpoint.path.endswith("/content"):
        replies |= {206: success, 304: {}}
    responses = {str(status): {"description": HTTPStatus(status).phrase} | reply for status, reply in replies.items()}
    responses["default"] = {"description": "An error", "content": {MEDIA_TYPE: {"schema": schemas[Problem]}}}
    if endpoint.method == "HEAD":
        del responses["default"]["content"]

    summary, _, description = (inspect.getdoc(endpoint.view) or "").partition("\n\n")
    operation = {
        "operationId": endpoint.view.__name__,
        "tags": [endpoint.view.__module__.rpartition(".")[2]],
        "summary": summary,
        "description": description,
        "parameters": parameters,
        "responses": responses,
        "security": [] if endpoint.public else [{"key": []}],
    }
    if endpoint.body or endpoint.upload:
        operation["requestBody"] = {"required": True} | (
            json_content(endpoint.view) if endpoint.body else {"content": _UPLOAD}
        )
    return operation


def _not_null(schema: dict[str, Any]) -> dict[str, Any]:
    """A query has no null: the parameter is left out instead."""
    kinds: list[dict[str, Any]] = [kind for kind in schema.get("anyOf", [schema]) if kind.get("type") != "null"]
    return kinds[0] | {key: schema[key] for key in ("description",) if key in schema}
