from flask import Response, request
from pydantic import Field
from sqlalchemy import delete
from werkzeug.exceptions import Unauthorized

from unhiss.base.settings import Settings
from unhiss_api.auth import COOKIE, refuse_other_sites
from unhiss_api.endpoints import endpoint
from unhiss_api.schemas import Session
from unhiss_api.state import store
from unhiss_store import keys
from unhiss_store.tables import Key


class SignIn(Settings):
    secret: str = Field(max_length=200, description="A key, or the token of a sign-in link.")


@endpoint("POST", "/session", 204, public=True)
def sign_in(body: SignIn) -> Response:
    """Trade a key or a link's token for a cookie.

    This call, and any other that changes something and relies on the cookie, needs the header `X-Unhiss-Page`.
    """
    refuse_other_sites()
    with store().db.write(to_free_room=True) as session:
        key = keys.find(session, body.secret.strip(), "key", "link")
        # Of two who hold one link, only the one whose delete finds it gets in.
        if not key or (
            key.kind == "link" and not session.scalar(delete(Key).where(Key.id == key.id).returning(Key.id))
        ):
            raise Unauthorized("this key is unknown, or this link has expired or been used")
        secret = keys.create(session, key.owner, "session", key.id if key.kind == "key" else key.parent_id)
    response, lifetime = Response(status=204), int(keys.LIFETIME_SECONDS["session"] or 0)
    over_https = request.is_secure or request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(COOKIE, secret, lifetime, httponly=True, samesite="Strict", secure=over_https)
    return response


@endpoint("GET", "/session", public=True)
def read_session() -> Session:
    """Learn whose cookie this browser has, if any."""
    with store().db.read() as session:
        key = keys.find(session, request.cookies.get(COOKIE, ""), "session")
        return Session(owner=key.owner if key else None)


@endpoint("DELETE", "/session", 204, public=True)
def sign_out() -> Response:
    """End the cookie's session."""
    refuse_other_sites()
    with store().db.write() as session:
        if key := keys.find(session, request.cookies.get(COOKIE, ""), "session"):
            session.delete(key)
    response = Response(status=204)
    response.delete_cookie(COOKIE, httponly=True, samesite="Strict")
    return response
