"""The Flask application."""

import logging
import time
from functools import partial
from typing import cast

from flask import Flask, Response, g, request
from flask.json.provider import DefaultJSONProvider

from unhiss_api import auth, problems
from unhiss_api.connections import ADMIT
from unhiss_api.endpoints import ENDPOINTS
from unhiss_api.monitoring import REQUEST_SECONDS
from unhiss_api.routes import corpora, enhance, files, jobs, locations, models, operation, session, uploads  # noqa: F401 (declares the endpoints)
from unhiss_api.state import Parts
from unhiss_store.store import Store

log = logging.getLogger(__name__)

_SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def create_app(store: Store) -> Flask:
    app = Flask(__name__)
    app.extensions["unhiss"] = Parts(store)
    app.url_map.merge_slashes = False
    cast(DefaultJSONProvider, app.json).sort_keys = False  # The page shows options in the order of their schema.
    for each in ENDPOINTS:
        rule = each.path.replace("{", "<").replace("}", ">")
        automatic = each.path != uploads.PATH  # It has an OPTIONS of its own.
        app.add_url_rule(rule, each.view.__name__, each, methods=[each.method], provide_automatic_options=automatic)
    for rule, name in {"/": "index.html", "/docs": "docs.html"}.items():
        app.add_url_rule(rule, name, partial(app.send_static_file, name))
    public = {each.view.__name__ for each in ENDPOINTS if each.public}

    @app.before_request
    def begin() -> None:
        g.started = time.monotonic()
        if request.path.startswith("/v1/") and request.endpoint and request.endpoint not in public:
            auth.authenticate()
            request.environ[ADMIT](g.owner)

    @app.after_request
    def finish(response: Response) -> Response:
        response.headers.update(_SAFETY_HEADERS)
        if request.path.startswith(uploads.PATH):
            response.headers.update(uploads.HEADERS)
        response.headers.setdefault("Cache-Control", "private, no-cache")
        seconds, status = time.monotonic() - g.started, response.status_code
        REQUEST_SECONDS.labels(request.endpoint or "unknown", status).observe(seconds)
        if request.method not in ("GET", "HEAD") or status >= 500:
            fields = {"method": request.method, "path": request.path, "status": status, "ms": round(1000 * seconds)}
            log.info("request", extra=fields | {name: g.get(name) for name in ("owner", "job") if name in g})
        return response

    app.register_error_handler(Exception, problems.explain)
    return app
