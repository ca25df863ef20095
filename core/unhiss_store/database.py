"""Connections and transactions, on SQLite or PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, inspect, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, OperationalError
from sqlalchemy.orm import Session

from unhiss.base.errors import UnhissError, UsageError
from unhiss_store.reserve import Reserve

_MIGRATION_LOCK = 0x756E68697373
_OLDEST_SQLITE = (3, 35)  # The first with RETURNING.
# The URL may set others. With these, a host that has gone is noticed within a minute.
_POSTGRES_DEFAULTS = {"connect_timeout": "5", "keepalives_idle": "30", "keepalives_interval": "10"}
_POSTGRES_DEFAULTS |= {"keepalives_count": "3", "tcp_user_timeout": "60000"}
# A worker that freezes in a transaction must not hold a job's row for ever. Set for each, as PgBouncer needs it.
_END_IDLE_TRANSACTION = (
    "SELECT set_config('idle_in_transaction_session_timeout', '60s', true)"
    " WHERE current_setting('idle_in_transaction_session_timeout') = '0'"
)


class Database:
    def __init__(self, url: str) -> None:
        self.engine = _create_engine(url)
        self._writer = self.engine.execution_options(writes=True)
        self._file = Path(self.engine.url.database or "") if self.engine.dialect.name == "sqlite" else None
        self._reserve = self._file and Reserve(self._file)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine) as session:
            yield session

    @contextmanager
    def write(self, *, to_free_room: bool = False) -> Iterator[Session]:
        """Commits if the block ends well. `to_free_room` lets deleting, and what leads to it, use a full disk."""
        try:
            with self._transaction(to_free_room=to_free_room) as session:
                yield session
        finally:
            if self._reserve and self._reserve.disk_is_low():
                self._save_room()

    @contextmanager
    def _transaction(self, *, to_free_room: bool) -> Iterator[Session]:
        with Session(self._writer, expire_on_commit=False) as session, session.begin():
            if self._reserve:
                session.connection()  # Takes the lock, so that no other writer gets at the room that is released.
                self._reserve.release() if to_free_room else self._reserve.fill()
            yield session

    def _save_room(self) -> None:
        # After a checkpoint, SQLite writes its log from the start again, and needs no new room for it.
        with suppress(sqlite3.Error, OperationalError), closing(self.engine.raw_connection()) as connection:
            connection.cursor().execute("PRAGMA wal_checkpoint(PASSIVE)")
        with suppress(OperationalError), self._transaction(to_free_room=False):
            pass  # That has filled the reserve again.

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Sees one moment throughout. SQLite's transactions always do."""
        options = {"isolation_level": "REPEATABLE READ"} if self.engine.dialect.name == "postgresql" else {}
        with self.engine.execution_options(**options).connect() as connection:
            yield connection

    def check_room(self) -> None:
        """Call before storing a file. Raises OSError if SQLite's disk is nearly full."""
        if self._reserve:
            self._reserve.check_room()

    def is_empty(self) -> bool:
        """Creates nothing."""
        if self._file and not self._file.exists():
            return True
        with self._opening():
            return not inspect(self.engine).get_table_names()

    @contextmanager
    def changing_schema(self) -> Iterator[Session]:
        """A transaction for `migrate`, which one process at a time can have."""
        with self._opening(), self.write(to_free_room=True) as session:
            if self.engine.dialect.name == "postgresql":
                session.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            yield session

    @contextmanager
    def _opening(self) -> Iterator[None]:
        if self._reserve:
            self._reserve.release()  # SQLite's first connection writes a file. The next write takes the room back.
        try:
            yield
        except OperationalError as error:
            raise UnhissError(f"cannot use the database: {str(error.orig).splitlines()[0]}") from None


def insert_or_update(session: Session, table: type[Any]) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that has `on_conflict_do_update`, which both databases spell alike."""
    return postgresql.insert(table) if session.get_bind().dialect.name == "postgresql" else sqlite.insert(table)


def migrate(session: Session, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.runtime.migration import MigrationContext

    if current := MigrationContext.configure(session.connection()).get_current_revision():
        check_revision(current)
    config = Config(attributes={"connection": session.connection()})
    config.set_main_option("script_location", str(files("unhiss_migrations")).replace("%", "%%"))
    command.upgrade(config, revision)


def check_revision(revision: str) -> None:
    from alembic.script import ScriptDirectory

    if all(known.revision != revision for known in ScriptDirectory(str(files("unhiss_migrations"))).walk_revisions()):
        raise UnhissError(f"the database was written by a newer unhiss (revision {revision})")


def _create_engine(text: str) -> Engine:
    try:
        url = make_url(text)
    except ArgumentError, ValueError:
        raise UsageError("UNHISS_DATABASE_URL is not a URL") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return _postgres_engine(url)
    if url.get_backend_name() == "sqlite" and url.database:
        return _sqlite_engine(url)
    raise UsageError("UNHISS_DATABASE_URL must name a SQLite file or PostgreSQL")


def _postgres_engine(url: URL) -> Engine:
    url = url.set(drivername="postgresql+psycopg", query=_POSTGRES_DEFAULTS | dict(url.query))
    unprepared = {"prepare_threshold": None}  # Behind PgBouncer, the next transaction has another session.
    engine = create_engine(url, pool_pre_ping=True, connect_args=unprepared, hide_parameters=True, max_overflow=15)

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        if connection.get_execution_options().get("writes"):
            connection.exec_driver_sql(_END_IDLE_TRANSACTION)

    return engine


def _sqlite_engine(url: URL) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise UnhissError(
            f"this Python has SQLite {'.'.join(map(str, sqlite3.sqlite_version_info))}, and the service needs 3.35 or "
            "later; use a newer one, or name PostgreSQL in UNHISS_DATABASE_URL"
        )
    engine = create_engine(url, connect_args={"timeout": 60}, hide_parameters=True, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.isolation_level = None  # Transactions begin below instead.
        log_limit = f"journal_size_limit = {4 * 2**20}"  # Or the log keeps the size of the largest transaction.
        for pragma in ("journal_mode = WAL", "foreign_keys = ON", "synchronous = FULL", log_limit):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A transaction that reads and then writes would fail at once if another had written meanwhile.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")

    return engine
