"""What the jobs share that have an item for each recording."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field, ValidationInfo, model_validator
from sqlalchemy import select
from sqlalchemy.orm import Session

from unhiss.base.settings import Label, Settings
from unhiss.batch.names import safe_name
from unhiss.batch.storage import join
from unhiss_store.items import add_corpus, items_for
from unhiss_store.job_types.base import MAX_LISTED_FILES, STORED, Id, JobRequest, Resources
from unhiss_store.locations import Place, check_places
from unhiss_store.store import Store
from unhiss_store.tables import Corpus, Item, Job


class Recording(Settings):
    file: Id = Field(description="A recording, or an archive of them.")
    skip_if_not_audio: bool = Field(False, description="As in a folder: a stray file is listed, and does not fail.")

    def columns(self) -> dict[str, Any]:
        return {"may_skip": self.skip_if_not_audio}


class NotUploaded(Settings):
    name: str = Field(min_length=1, max_length=1024)
    reason: Label


class RecordingsRequest(JobRequest):
    inputs: Sequence[Recording] | None = Field(None, min_length=1, max_length=MAX_LISTED_FILES)
    corpus: Id | None = None
    source: Place | None = Field(None, description="Read the recordings where they lie.")
    not_uploaded: list[NotUploaded] | None = Field(
        None, max_length=MAX_LISTED_FILES, description="Files that never arrived. Each becomes an item that fails."
    )
    transient: bool = Field(False, description="For previews: leave the job out of lists, and delete it after an hour.")

    @model_validator(mode="after")
    def _one_source(self, info: ValidationInfo) -> Self:
        if sum(each is not None for each in (self.inputs, self.corpus, self.source)) != 1 and info.context != STORED:
            raise ValueError("give either inputs or corpus or source")
        if self.not_uploaded and not self.inputs:
            raise ValueError("not_uploaded goes with inputs")
        return self

    def files(self) -> list[str]:
        return [each.file for each in self.inputs or ()]

    def corpora(self) -> dict[str, tuple[str, ...]]:
        return {self.corpus: ("recordings", "speech", "noise")} if self.corpus else {}

    def try_places(self, store: Store, owner: str) -> None:
        check_places(store, owner, self.source, None, suffixed=False)

    def is_transient(self) -> bool:
        return self.transient

    def to_store(self) -> dict[str, Any]:
        """Without the inputs, which become the items."""
        return self.model_dump(mode="json", exclude_none=True, exclude={"inputs", "not_uploaded"})

    def count_items(self, named: Resources) -> int:
        return named.corpora[self.corpus].file_count if self.corpus else len(self.inputs or ()) or 1

    def listed_items(self, named: Resources) -> list[dict[str, Any]]:
        if self.source:
            return [{"name": join(self.source.location, self.source.prefix), "role": "listing"}]
        inputs = self.inputs or []
        items = items_for([named.files[each.file] for each in inputs])
        return [item | each.columns() for item, each in zip(items, inputs, strict=True)] + [
            {"name": safe_name(each.name), "problem": "it was not uploaded", "notes": [each.reason]}
            for each in self.not_uploaded or ()
        ]

    @classmethod
    def on_release(cls, session: Session, job: Job, corpora: Sequence[Corpus]) -> None:
        for corpus in corpora:
            add_corpus(session, job, corpus)

    @classmethod
    def title(cls, session: Session, job: Job) -> str:
        if source := job.request.get("source"):
            return join(source["location"], source["prefix"])
        return session.scalar(select(Item.name).where(Item.job_id == job.id).order_by(Item.id).limit(1)) or ""
