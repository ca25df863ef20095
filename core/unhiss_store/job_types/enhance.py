"""Cleaning recordings: an item for each."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, model_validator
from sqlalchemy import select
from sqlalchemy.orm import Session

from unhiss.base.errors import UsageError
from unhiss.base.settings import Label, Settings
from unhiss.batch.names import safe_name
from unhiss.methods.table import check_has_speech_dictionary
from unhiss.pipeline.options import EnhanceOptions
from unhiss_store.items import add_corpus, items_for
from unhiss_store.job_types.base import MAX_LISTED_FILES, STORED, Id, JobRequest, Resources
from unhiss_store.tables import Corpus, Item, Job


class Input(Settings):
    file: Id = Field(description="A recording, or an archive of them.")
    reference: Id | None = Field(None, description="The clean speech, to score against.")
    skip_if_not_audio: bool = Field(False, description="As in a folder: a stray file is listed, and does not fail.")


class NotUploaded(Settings):
    name: str = Field(min_length=1, max_length=1024)
    reason: Label


class Cleaning(EnhanceOptions):
    model: Id | None = Field(None, description="A model's id or bundled name.")
    keep_noise: bool = Field(False, description="Also store the noise that was removed.")
    noise: Id | None = Field(None, description="A file of noise alone to learn from; a few seconds will do.")
    dnsmos: bool = Field(False, description="Add DNSMOS, an estimate of quality that needs no reference.")

    @model_validator(mode="after")
    def _one_noise(self) -> Self:
        if self.noise and self.noise_from:
            raise ValueError("give noise or noise_from, not both")
        return self


class EnhanceRequest(Cleaning, JobRequest):
    type: Literal["enhance"]
    inputs: list[Input] | None = Field(None, min_length=1, max_length=MAX_LISTED_FILES)
    corpus: Id | None = None
    not_uploaded: list[NotUploaded] | None = Field(
        None, max_length=MAX_LISTED_FILES, description="Files that never arrived. Each becomes an item that fails."
    )
    transient: bool = Field(False, description="For previews: leave the job out of lists, and delete it after an hour.")

    @model_validator(mode="after")
    def _one_source(self, info: ValidationInfo) -> Self:
        if (self.inputs is None) == (self.corpus is None) and info.context != STORED:
            raise ValueError("give either inputs or corpus")
        if self.not_uploaded and not self.inputs:
            raise ValueError("not_uploaded goes with inputs")
        if self.range and any(each.reference for each in self.inputs or ()):
            raise ValueError("a range cannot be scored against a reference")
        return self

    def files(self) -> list[str]:
        named = [self.noise, *(name for each in self.inputs or () for name in (each.file, each.reference))]
        return [name for name in named if name]

    def corpora(self) -> dict[str, tuple[str, ...]]:
        return {self.corpus: ("recordings", "speech", "noise")} if self.corpus else {}

    def models(self) -> list[str]:
        return [self.model] if self.model else []

    def check(self, named: Resources) -> None:
        if self.model and (self.noise or self.noise_from):
            check_has_speech_dictionary(named.models[self.model].method)
        for each in self.inputs or ():
            if each.reference and (named.files[each.file].is_archive or named.files[each.reference].is_archive):
                raise UsageError("a reference goes with a single recording, not with an archive")

    def is_transient(self) -> bool:
        return self.transient

    def to_store(self) -> dict[str, Any]:
        """Without the inputs, which become the items."""
        return self.model_dump(mode="json", exclude_none=True, exclude={"inputs", "not_uploaded"}) | self.in_force

    def count_items(self, named: Resources) -> int:
        return named.corpora[self.corpus].file_count if self.corpus else len(self.inputs or ())

    def listed_items(self, named: Resources) -> list[dict[str, Any]]:
        inputs = self.inputs or []
        items = items_for([named.files[each.file] for each in inputs])
        return [
            item | {"may_skip": each.skip_if_not_audio, "reference_id": each.reference}
            for item, each in zip(items, inputs, strict=True)
        ] + [{"name": safe_name(each.name), "notes": [each.reason]} for each in self.not_uploaded or ()]

    @classmethod
    def on_release(cls, session: Session, job: Job, corpora: Sequence[Corpus]) -> None:
        for corpus in corpora:
            add_corpus(session, job, corpus)

    @classmethod
    def title(cls, session: Session, job: Job) -> str:
        return session.scalar(select(Item.name).where(Item.job_id == job.id).order_by(Item.id).limit(1)) or ""
