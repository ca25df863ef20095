"""Who is calling: the owner of a key, or of a browser's session."""

from flask import g, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from unhiss_api.state import store
from unhiss_store import keys

COOKIE = "unhiss_session"
PAGE_HEADER = "X-Unhiss-Page"


def refuse_other_sites() -> None:
    """Another site cannot set this header without CORS, which is never granted. That stops forged requests."""
    if request.method not in ("GET", "HEAD") and PAGE_HEADER not in request.headers:
        raise Forbidden(f"a request that relies on a cookie needs the header {PAGE_HEADER}")


def authenticate() -> None:
    given, cookie = request.authorization, request.cookies.get(COOKIE)
    with store().db.read() as session:
        key = None
        if given and given.type == "bearer":
            key = keys.find(session, given.token or "", "key")
        elif cookie and (key := keys.find(session, cookie, "session")):
            refuse_other_sites()
    if not key:
        detail = "the key is unknown or revoked" if given else "send a key as Authorization: Bearer KEY"
        raise Unauthorized(detail, www_authenticate=WWWAuthenticate("Bearer"))
    g.owner = key.owner
