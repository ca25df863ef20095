"""API keys, sign-in links and browser sessions."""

import base64
import hashlib
import re
import secrets
from typing import Literal

from sqlalchemy import delete, func, or_, select
from sqlalchemy.orm import Session

from unhiss.base.errors import UsageError
from unhiss_store.errors import NotFoundError
from unhiss_store.tables import Key, Now, Owner

Kind = Literal["key", "link", "session"]
LIFETIME_SECONDS: dict[Kind, float | None] = {"key": None, "link": 15 * 60, "session": 30 * 86_400}
_HINT_LENGTH = 11


def _digest(secret: str) -> str:
    # The secrets are 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create(session: Session, owner: str, kind: Kind = "key", parent_id: str | None = None) -> str:
    """Returns the secret, which cannot be had again. Revoking `parent_id` revokes this one too."""
    if not re.fullmatch(r"\w[\w .@+-]{0,99}", owner):
        raise UsageError("an owner's name is up to 100 letters, digits, spaces and . @ + - _")
    if not session.get(Owner, owner):
        session.add(Owner(name=owner, webhook_secret=f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"))
        session.flush()
    secret, lifetime = f"unh_{secrets.token_hex(32)}", LIFETIME_SECONDS[kind]
    key = Key(owner=owner, kind=kind, digest=_digest(secret), hint=secret[:_HINT_LENGTH], parent_id=parent_id)
    key.expires_at = lifetime and Now() + lifetime
    session.add(key)
    return secret


def create_link(session: Session) -> str | None:
    """A sign-in token for the owner of the oldest key, if there is a key."""
    oldest = session.scalar(select(Key).where(Key.kind == "key").order_by(Key.id).limit(1))
    return create(session, oldest.owner, "link", oldest.id) if oldest else None


def find(session: Session, secret: str, *kinds: Kind) -> Key | None:
    unexpired = or_(Key.expires_at.is_(None), Key.expires_at > Now())
    return session.scalar(select(Key).where(Key.digest == _digest(secret), Key.kind.in_(kinds), unexpired))


def listed(session: Session) -> list[Key]:
    return list(session.scalars(select(Key).where(Key.kind == "key").order_by(Key.id)))


def revoke(session: Session, hint_or_secret: str) -> None:
    match = or_(Key.hint == hint_or_secret, Key.digest == _digest(hint_or_secret))
    if not session.scalars(delete(Key).where(match).returning(Key.id)).all():
        raise NotFoundError("there is no such key")


def has_owners(session: Session) -> bool:
    return bool(session.scalar(select(func.count()).select_from(Owner)))
