"""What the API sends."""

from datetime import datetime
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from unhiss.metrics.report import Mean, Scores
from unhiss.models.header import ModelHeader
from unhiss.pipeline.report import Inspection, Report
from unhiss_store.tables import Status

CorpusKind = Literal["speech", "noise", "recordings"]


class Resource(BaseModel):
    model_config = ConfigDict(from_attributes=True)
    id: str


class FileView(Resource):
    name: str
    size: int
    sha256: str
    is_archive: bool
    created_at: datetime


class UploadView(Resource):
    name: str
    size: int
    offset: int = Field(description="The bytes that have arrived.")
    metadata: str = Field(validation_alias=AliasChoices("tus_metadata", "metadata"), description="Its Upload-Metadata.")
    created_at: datetime
    expires_at: datetime


class LocationView(Resource):
    name: str
    kind: Literal["folder", "s3"]
    read: bool
    write: bool


class EntryView(BaseModel):
    name: str = Field(description="Its whole path in the location.")
    is_folder: bool
    size: int | None


class CorpusView(Resource):
    name: str
    kind: CorpusKind
    status: Status = Field(description="queued while archives are being unpacked.")
    error: str | None
    file_count: int
    skipped: list[str] = Field(description="Files in its archives that are no recordings; the first 1,000.")
    created_at: datetime


class ModelView(Resource, ModelHeader):
    name: str
    bundled: bool = False
    default: bool = False
    created_at: datetime | None = None


class MethodView(Resource):
    name: str
    summary: str
    trainable: bool
    neural: bool
    settings: dict[str, Any] = Field(description="JSON Schema.")


class Counts(BaseModel):
    model_config = ConfigDict(from_attributes=True)
    total: int
    queued: int
    running: int
    succeeded: int
    failed: int
    canceled: int
    skipped: int = Field(description="Files that are no recordings. They are not items, and not in the total.")
    unchanged: int = Field(0, description="Files whose results were in the destination already. Nor are these.")


class Delivery(BaseModel):
    attempts: int
    outcome: str | None


class JobView(Resource):
    type: str
    name: str = Field(description="Of its first file, or of what it trains.")
    status: Status
    progress: float = Field(ge=0, le=1)
    counts: Counts
    listing: bool = Field(False, description="Its source is still being listed, so the total will grow.")
    error: str | None
    waiting_for: str | None
    pool: str
    request: dict[str, Any]
    model: str | None = Field(description="The id of the model that it trained.")
    result: dict[str, Any] | None = Field(description="Of an experiment: its tables, and the ids of its files.")
    detail: dict[str, Any] | None = Field(description="While training: the stage, and the loss curve.")
    skipped: list[str] = Field(description="The first 1,000 names.")
    webhook: Delivery | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class Metrics(BaseModel):
    input: Scores
    output: Scores


class ItemView(Resource):
    name: str
    status: Status
    input: str | None = Field(description="A file's id.")
    output: str | None = Field(description="A file's id.")
    noise: str | None = Field(description="The id of the removed noise, if the job kept it.")
    source: str | None = Field(None, description="Its path in the job's source location.")
    written: str | None = Field(None, description="Its output's path in the job's destination location.")
    seconds: float | None
    attempts: int
    error: str | None
    cause: str | None = Field(None, description="The kind of its error, as Prometheus counts it.")
    notes: list[str]
    metrics: Metrics | None
    report: Report | None = Field(None, description="What was done. Its events are left out of lists.")
    event_counts: dict[str, int] = {}
    inspection: Inspection | None = None
    noisiness: float | None = Field(None, description="The input's noise against its sound, in dB. Higher is worse.")


class JobStorage(BaseModel):
    results_bytes: int = Field(description="What deleting the job frees.")
    uploads_bytes: int = Field(description="What deleting it with ?uploads=true frees as well.")


class Summary(BaseModel):
    input: dict[str, Mean]
    output: dict[str, Mean]


class WorkerView(Resource):
    host: str
    pool: str
    slots: int
    cores: int
    busy: int
    can_train_networks: bool = Field(description="Whether it has torch.")
    problem: str | None = Field(description="Why a worker of the gpu pool cannot use a GPU.")


class Account(BaseModel):
    owner: str
    stored_bytes: int
    max_bytes: int | None
    webhook_secret: str


class Outline(BaseModel):
    input: list[int] = Field(description="Peaks at even steps of time, from 0 to 255 for the highest of either.")
    output: list[int]


class ItemDetail(ItemView):
    outline: Outline | None


class Session(BaseModel):
    owner: str | None


class Health(BaseModel):
    status: Literal["ok", "failing"]
    checks: dict[str, bool] = {}
