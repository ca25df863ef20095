"""The schema. Times are seconds since 1970 by the database's clock, so that hosts need not agree."""

import secrets
import time
from enum import StrEnum
from typing import Any, ClassVar, Literal

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    Enum,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Text,
    UniqueConstraint,
    false,
    true,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column
from sqlalchemy.sql.functions import FunctionElement

ID_PATTERN = r"^[0-9a-f]{32}$"
Pool = Literal["cpu", "gpu"]
UNRANKED = 10**6


def new_id() -> str:
    """Ids sort by age, which makes them cursors, and cannot be guessed."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


class Now(FunctionElement[float]):
    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _now_in_sqlite(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _now_in_postgresql(*_: Any, **__: Any) -> str:
    return "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"  # now() stands still in a transaction.


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    PARTIAL = "partial"
    FAILED = "failed"
    CANCELED = "canceled"


LIVE = (Status.QUEUED, Status.RUNNING)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        float: Double,
        dict[str, Any]: JSON(none_as_null=True),
        list[Any]: JSON(none_as_null=True),
        Status: Enum(Status, native_enum=False, length=16, values_callable=lambda kind: [each.value for each in kind]),
    }


class Owned(Base):
    __abstract__ = True
    NOUN: ClassVar[str]

    id: Mapped[str] = mapped_column(String(32), primary_key=True, default=new_id)
    owner: Mapped[str] = mapped_column(ForeignKey("owners.name"))
    created_at: Mapped[float] = mapped_column(default=Now())


class Installation(Base):
    """One row, whose id the blob store holds too, so that neither is used with a stranger."""

    __tablename__ = "installation"
    id: Mapped[str] = mapped_column(String(32), primary_key=True)
    tidied_at: Mapped[float] = mapped_column(default=0)


class Owner(Base):
    __tablename__ = "owners"
    name: Mapped[str] = mapped_column(primary_key=True)
    webhook_secret: Mapped[str]


class Key(Owned):
    """An API key, a sign-in link or a browser's session. Only the digest of its secret is kept."""

    __tablename__ = "keys"
    NOUN = "key"
    kind: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    hint: Mapped[str]
    parent_id: Mapped[str | None] = mapped_column(ForeignKey("keys.id", ondelete="CASCADE"))
    expires_at: Mapped[float | None]


class File(Owned):
    """Its bytes are the blob with its id. It is an upload, or else belongs to a job or a corpus and goes with it."""

    __tablename__ = "files"
    __table_args__ = (Index(None, "owner", "parent_id", "id"), Index(None, "parent_id"))
    NOUN = "file"
    name: Mapped[str]
    size: Mapped[int] = mapped_column(BigInteger)
    sha256: Mapped[str] = mapped_column(index=True)
    is_archive: Mapped[bool] = mapped_column(default=False)
    is_piece: Mapped[bool] = mapped_column(default=False, server_default=false())
    parent_id: Mapped[str | None] = mapped_column(String(32))


class Upload(Owned):
    """One that is unfinished. Its parts are the files that belong to it, and in the end it is the file with its id."""

    __tablename__ = "uploads"
    __table_args__ = (Index(None, "owner", "id"),)
    NOUN = "upload"
    name: Mapped[str]
    size: Mapped[int] = mapped_column(BigInteger)
    offset: Mapped[int] = mapped_column("received", BigInteger)
    tus_metadata: Mapped[str]
    sha256: Mapped[str | None]
    expires_at: Mapped[float]


class Location(Base):
    __tablename__ = "locations"
    name: Mapped[str] = mapped_column(primary_key=True)
    url: Mapped[str]
    readers: Mapped[list[Any]]
    writers: Mapped[list[Any]]


class Turn(Base):
    """When an owner last got a worker. Apart from the owner's row, which workers must not wait for."""

    __tablename__ = "turns"
    owner: Mapped[str] = mapped_column(primary_key=True)
    taken_at: Mapped[float]


class Total(Base):
    __tablename__ = "totals"
    figure: Mapped[str] = mapped_column(primary_key=True)
    label: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[float]


class Corpus(Owned):
    __tablename__ = "corpora"
    __table_args__ = (Index(None, "owner", "id"),)
    NOUN = "corpus"
    name: Mapped[str]
    kind: Mapped[str]
    status: Mapped[Status]
    error: Mapped[str | None]
    file_count: Mapped[int] = mapped_column(default=0)
    skipped: Mapped[list[Any]] = mapped_column(default=list)


class Entry(Base):
    __tablename__ = "corpus_entries"
    corpus_id: Mapped[str] = mapped_column(ForeignKey("corpora.id", ondelete="CASCADE"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    stem: Mapped[str | None]
    file_id: Mapped[str] = mapped_column(ForeignKey("files.id"), index=True)
    problem: Mapped[str | None]
    """Why it could not be unpacked. Its file is then empty."""


class StoredModel(Owned):
    """Its file is the blob with its id."""

    __tablename__ = "models"
    __table_args__ = (Index(None, "owner", "id"),)
    NOUN = "model"
    name: Mapped[str]
    size: Mapped[int] = mapped_column(BigInteger)
    header: Mapped[dict[str, Any]]


class Job(Owned):
    __tablename__ = "jobs"
    __table_args__ = (Index(None, "owner", "id"), Index(None, "status"), UniqueConstraint("owner", "idempotency_key"))
    NOUN = "job"
    type: Mapped[str]
    request: Mapped[dict[str, Any]]
    status: Mapped[Status] = mapped_column(default=Status.QUEUED)
    error: Mapped[str | None]
    released: Mapped[bool] = mapped_column(default=False)
    """False while a corpus that it names is being unpacked. It has no items until then."""
    is_long: Mapped[bool] = mapped_column(default=False)
    transient: Mapped[bool] = mapped_column(default=False)
    is_preview: Mapped[bool] = mapped_column(server_default=false())
    """Someone is waiting to hear it."""
    has_helpers: Mapped[bool] = mapped_column(server_default=false())
    """It has had items with a role. They are in its counts here, and are left out of those that are shown."""
    pool: Mapped[str | None]
    trains_network: Mapped[bool] = mapped_column(default=False)
    """Then it needs a worker with torch, and prefers one with a GPU."""

    # Kept in step with the items, so that a status call costs the same for any size of job.
    queued: Mapped[int] = mapped_column(default=0)
    running: Mapped[int] = mapped_column(default=0)
    succeeded: Mapped[int] = mapped_column(default=0)
    failed: Mapped[int] = mapped_column(default=0)
    canceled: Mapped[int] = mapped_column(default=0)
    skipped: Mapped[int] = mapped_column(default=0)
    skipped_names: Mapped[list[Any]] = mapped_column(default=list)
    unchanged: Mapped[int] = mapped_column(server_default="0")

    claimed_at: Mapped[float] = mapped_column(default=0)
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]
    detail: Mapped[dict[str, Any] | None]
    result: Mapped[dict[str, Any] | None]
    checkpoint_id: Mapped[str | None] = mapped_column(String(32))

    idempotency_key: Mapped[str | None]
    request_digest: Mapped[str | None]
    webhook_due_at: Mapped[float | None] = mapped_column(index=True)
    webhook_attempts: Mapped[int] = mapped_column(default=0)
    webhook_outcome: Mapped[str | None]

    @property
    def total(self) -> int:
        return self.queued + self.running + self.succeeded + self.failed + self.canceled


class Use(Base):
    """A file, corpus or model that a job names."""

    __tablename__ = "job_uses"
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    resource_id: Mapped[str] = mapped_column(String(32), primary_key=True, index=True)


class Item(Base):
    """The unit of work: one recording, a helper, or the whole of a job that has no recordings of its own."""

    __tablename__ = "items"
    __table_args__ = (
        Index(None, "job_id", "id"),
        Index(None, "job_id", "status", "id"),
        Index(None, "job_id", "noise_rank", "id"),
        Index(None, "job_id", "role", "status", "id"),
    )
    id: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    name: Mapped[str]
    stem: Mapped[str | None]
    """For a result in another format, if the name's own stem is shared with another item."""
    file_id: Mapped[str | None] = mapped_column(String(32))
    reference_id: Mapped[str | None] = mapped_column(String(32))
    source: Mapped[str | None]
    """Its path in the job's source location."""
    problem: Mapped[str | None]
    """Why it will fail, if that was known when it was made."""
    role: Mapped[str | None]
    """Of a helper: a "listing" goes on through a location, and a "piece" is a stretch of its parent."""
    parent_id: Mapped[int | None] = mapped_column(BigInteger)
    """While a parent's pieces are under way, it is running with no lease."""
    task: Mapped[dict[str, Any] | None]
    """What a helper is to do, or how a parent was cut."""
    share: Mapped[float | None]
    """Of its parent's work."""
    size: Mapped[int] = mapped_column(BigInteger, default=0)
    may_skip: Mapped[bool] = mapped_column(default=False)
    """It came from a folder or an archive, so it is no failure if it turns out not to be a recording."""
    status: Mapped[Status] = mapped_column(default=Status.QUEUED)
    attempts: Mapped[int] = mapped_column(default=0)
    losses: Mapped[int] = mapped_column(default=0)
    """Times that its worker vanished."""
    lease_id: Mapped[str | None] = mapped_column(String(32), index=True)
    output_id: Mapped[str | None] = mapped_column(String(32))
    noise_id: Mapped[str | None] = mapped_column(String(32))
    seconds: Mapped[float | None]
    written: Mapped[str | None]
    """Its output's path in the job's destination."""
    error: Mapped[str | None]
    cause: Mapped[str | None]
    report: Mapped[dict[str, Any] | None]
    events: Mapped[list[Any] | None] = mapped_column(deferred=True)
    inspection: Mapped[dict[str, Any] | None]
    noise_rank: Mapped[int] = mapped_column(server_default=str(UNRANKED))
    """Hundredths of a dB by which the sound is above its noise, so the worst come first."""
    notes: Mapped[list[Any] | None]
    metrics: Mapped[dict[str, Any] | None]
    outline: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)


class Lease(Base):
    """One attempt at a group of items. Results count only while it exists, which fences off a late worker."""

    __tablename__ = "leases"
    id: Mapped[str] = mapped_column(String(32), primary_key=True, default=new_id)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), index=True)
    worker_id: Mapped[str] = mapped_column(String(32))
    pid: Mapped[int]
    created_at: Mapped[float] = mapped_column(default=Now())
    is_long: Mapped[bool]
    """It has the worker's spare place, and no slot."""
    expires_at: Mapped[float]
    progress: Mapped[float] = mapped_column(default=0)
    """Items' worth of work that is done but not yet recorded."""


class Worker(Base):
    __tablename__ = "workers"
    id: Mapped[str] = mapped_column(String(32), primary_key=True, default=new_id)
    host: Mapped[str]
    pool: Mapped[str]
    slots: Mapped[int]
    cores: Mapped[int]
    can_train_networks: Mapped[bool] = mapped_column(server_default=true())
    trains_on_gpu: Mapped[bool] = mapped_column(server_default=false())
    problem: Mapped[str | None]
    """Why a worker of the gpu pool cannot use a GPU."""
    stopping: Mapped[bool] = mapped_column(default=False)
    expires_at: Mapped[float]
