"""Lists, a page at a time. A cursor is the last id, so any page costs the same."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from unhiss.base.settings import Settings
from unhiss_api.state import owner
from unhiss_store.tables import Owned


class Page[Shown: BaseModel](BaseModel):
    items: list[Shown]
    next: str | None = Field(None, description="Pass it as ?cursor= for the next page.")


class Paging(Settings, extra="ignore"):
    cursor: str | None = Field(None, pattern=r"^[0-9a-f]{1,32}$")
    limit: int = Field(100, ge=1, le=1000)


def page_of[Shown: BaseModel](
    session: Session,
    ordered: Select[Any],
    limit: int,
    show: Callable[[Any], Shown],
    cursor: Callable[[Any], str] | None = None,
) -> Page[Shown]:
    rows = session.scalars(ordered.limit(limit + 1)).all()
    last = rows[limit - 1] if len(rows) > limit else None
    return Page(items=list(map(show, rows[:limit])), next=last and (cursor(last) if cursor else str(last.id)))


def newest_first[Shown: BaseModel](
    session: Session, table: type[Owned], paging: Paging, show: Callable[[Any], Shown], *conditions: Any
) -> Page[Shown]:
    """The caller's own rows."""
    query = select(table).where(table.owner == owner(), *conditions).order_by(table.id.desc())
    return page_of(session, query.where(table.id < paging.cursor) if paging.cursor else query, paging.limit, show)
