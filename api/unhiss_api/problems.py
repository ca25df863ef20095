"""Errors as RFC 9457 problem details."""

import logging
from http import HTTPStatus

from flask import Response
from pydantic import BaseModel, ValidationError
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from werkzeug.exceptions import HTTPException

from unhiss.base.errors import UnhissError, describe_invalid
from unhiss_store.errors import ConflictError, NotFoundError, QuotaError, is_disk_full

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_STATUSES = {NotFoundError: 404, ConflictError: 409, QuotaError: 429}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


def problem(status: int, detail: str) -> Response:
    detail = detail.encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return Response(body.model_dump_json(), status, mimetype=MEDIA_TYPE)


def explain(error: Exception) -> Response:
    match error:
        case HTTPException():
            response = problem(error.code or 500, error.description or "")
            response.headers.extend(header for header in error.get_headers() if header[0] != "Content-Type")
            return response
        case ValidationError():
            return problem(422, describe_invalid(error))
        case UnhissError():
            return problem(_STATUSES.get(type(error), 422), str(error))
        case _ if is_disk_full(error):
            return problem(507, "the server's disk is full; nothing was stored, and deleting makes room")
        case BlockingIOError():  # The socket's time-out.
            return problem(408, "the request stalled; nothing was stored")
        case OperationalError() | PoolTimeoutError() | OSError():
            log.warning("the database or the storage failed: %s", str(error).splitlines()[0])
            return problem(503, "the database or the storage is unavailable; try again")
    log.error("unexpected error", exc_info=error)
    return problem(500, "internal error; see the server's log")
