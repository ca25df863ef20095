"""The service's settings, from UNHISS_* environment variables."""

from pathlib import Path

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from unhiss.base.errors import UsageError
from unhiss.base.settings import Limits


class ServiceSettings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="UNHISS_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Field(Path("~/.unhiss"), description="Scratch space, and the default database and blobs.")
    database_url: str | None = Field(None, repr=False)
    broker_url: str | None = Field(None, repr=False)
    storage_url: str | None = Field(None, description="A folder, or s3://bucket/prefix.")

    lease_seconds: float = Field(30, ge=1, description="Work is given to another worker after this much silence.")
    stall_seconds: float = Field(600, ge=1, description="A worker that makes no progress for this long is ended.")
    max_attempts: int = Field(3, ge=2, description="Workers that one file may bring down before it fails.")
    piece_seconds: float = Field(180, ge=1, description="A recording of twice this is cut in pieces for any worker.")
    wait_seconds: float = Field(30, ge=0, description="How long POST /v1/enhance waits before it answers 202.")
    client_seconds: int = Field(60, ge=1, description="A client that is silent for this long in a request is cut off.")

    max_owner_requests: int = Field(256, gt=0, description="Requests that one owner may have under way.")
    max_owner_bytes: int | None = Field(None, gt=0)
    max_owner_queued: int = Field(2_000_000, gt=0, description="Unfinished items that one owner may have.")
    retention_days: float | None = Field(None, gt=0, description="Delete finished jobs and unused uploads after this.")
    orphan_hours: float = Field(24, ge=0, description="Age at which a blob that no row names is removed.")
    allow_private_webhooks: bool = False
    webhook_retry_seconds: float = Field(10, gt=0, description="The first wait; each next one is three times as long.")

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()


def load_settings() -> ServiceSettings:
    try:
        return ServiceSettings()
    except ValidationError as error:
        problems = (f"UNHISS_{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors())
        raise UsageError("; ".join(problems)) from None
