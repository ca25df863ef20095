"""Declaring an endpoint once, for both validation and the OpenAPI description.

A view's parameters `body` and `query` are validated as their annotations say, and a model that it
returns is sent as JSON.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, get_type_hints

from flask import Response, request
from pydantic import BaseModel, TypeAdapter
from werkzeug.exceptions import UnsupportedMediaType

from unhiss_api.state import owners_turn

_MAX_JSON_BYTES = 4 * 2**20


@dataclass
class Endpoint:
    method: str
    path: str
    view: Callable[..., Any]
    status: int
    media: str | None
    """The type of a reply that is not JSON."""
    upload: bool
    waits: bool
    """On its client or on a long transfer, so it takes no turn of its owner's for the whole of that."""
    public: bool
    also: dict[int, type[BaseModel]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        hints = get_type_hints(self.view, include_extras=True)
        self.body: TypeAdapter[Any] | None = TypeAdapter(hints["body"]) if "body" in hints else None
        self.query: type[BaseModel] | None = hints.get("query")
        reply = hints["return"]
        self.reply: type[BaseModel] | None = reply if isinstance(reply, type) and issubclass(reply, BaseModel) else None

    def __call__(self, **arguments: Any) -> Response:
        if self.query:
            arguments["query"] = self.query.model_validate(request.args.to_dict())
        if self.body:
            if not request.is_json:
                raise UnsupportedMediaType("send the body as application/json")
            request.max_content_length = _MAX_JSON_BYTES
            arguments["body"] = self.body.validate_json(request.get_data())
        with nullcontext() if self.public or self.waits else owners_turn():
            result = self.view(**arguments)
        if isinstance(result, BaseModel):
            return json_reply(result, self.status)
        return result if isinstance(result, Response) else Response(status=self.status)


ENDPOINTS: list[Endpoint] = []


def json_reply(model: BaseModel, status: int) -> Response:
    return Response(model.model_dump_json(), status, mimetype="application/json")


def endpoint[View: Callable[..., Any]](
    method: str,
    path: str,
    status: int = 200,
    *,
    media: str | None = None,
    upload: bool = False,
    waits: bool = False,
    public: bool = False,
    also: dict[int, type[BaseModel]] | None = None,
) -> Callable[[View], View]:
    """`path` names parameters as OpenAPI does, in braces. All but public endpoints need a key."""

    def declare(view: View) -> View:
        ENDPOINTS.append(Endpoint(method, path, view, status, media, upload, upload or waits, public, also or {}))
        return view

    return declare
