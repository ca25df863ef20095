"""Connections and transactions, on SQLite or PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

from sqlalchemy import Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError
from sqlalchemy.orm import Session

from unhiss.base.errors import UnhissError, UsageError

_MIGRATION_LOCK = 0x756E68697373


class Database:
    def __init__(self, url: str) -> None:
        self.engine = _create_engine(url)
        self._writer = self.engine.execution_options(writes=True)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Commits if the block ends well."""
        with Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Sees one moment throughout. SQLite's transactions always do."""
        options = {"isolation_level": "REPEATABLE READ"} if self.engine.dialect.name == "postgresql" else {}
        with self.engine.execution_options(**options).connect() as connection:
            yield connection

    @contextmanager
    def migrating(self, revision: str = "head") -> Iterator[Session]:
        """Bring the schema up to date, in a transaction that one process at a time can have."""
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        with self.write() as session:
            if self.engine.dialect.name == "postgresql":
                session.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config = Config(attributes={"connection": session.connection()})
            config.set_main_option("script_location", str(files("unhiss_migrations")).replace("%", "%%"))
            try:
                command.upgrade(config, revision)
            except CommandError as error:
                raise UnhissError(f"the database was written by a newer unhiss ({error})") from None
            yield session


def _create_engine(text: str) -> Engine:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise UsageError("UNHISS_DATABASE_URL is not a URL") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        # A worker that freezes inside a transaction must not hold a job's row for ever.
        arguments = {"connect_timeout": 5, "options": "-c idle_in_transaction_session_timeout=60s"}
        url = url.set(drivername="postgresql+psycopg")
        return create_engine(url, pool_pre_ping=True, connect_args=arguments, hide_parameters=True, max_overflow=15)
    if url.get_backend_name() != "sqlite":
        raise UsageError("UNHISS_DATABASE_URL must name SQLite or PostgreSQL")
    engine = create_engine(url, connect_args={"timeout": 60}, hide_parameters=True, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.isolation_level = None  # Transactions begin below instead.
        for pragma in ("journal_mode = WAL", "foreign_keys = ON", "synchronous = FULL"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A transaction that reads and then writes would fail at once if another had written meanwhile.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")

    return engine
