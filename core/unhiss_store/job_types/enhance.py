"""Cleaning recordings."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from unhiss.base.errors import UsageError
from unhiss.batch.outputs import SUFFIX_PATTERN
from unhiss.methods.table import check_has_speech_dictionary
from unhiss.pipeline.options import EnhanceOptions
from unhiss_store.job_types.base import MAX_LISTED_FILES, Id, Resources
from unhiss_store.job_types.recordings import Recording, RecordingsRequest
from unhiss_store.locations import Place, check_places
from unhiss_store.store import Store

_LONGEST_PREVIEW_SECONDS = 120


class Input(Recording):
    reference: Id | None = Field(None, description="The clean speech, to score against.")

    def columns(self) -> dict[str, Any]:
        return super().columns() | {"reference_id": self.reference}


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


class EnhanceRequest(Cleaning, RecordingsRequest):
    type: Literal["enhance"]
    inputs: Sequence[Input] | None = Field(None, min_length=1, max_length=MAX_LISTED_FILES)
    destination: Place | None = Field(None, description="Write the results there, and pass over those that are done.")
    suffix: str | None = Field(None, pattern=SUFFIX_PATTERN, description="Added to each name in the destination.")
    labels: bool | None = Field(None, description="Also write NAME.labels.txt in the destination, for Audacity.")
    overwrite: bool | None = Field(None, description="Clean everything again, and replace what has an output's name.")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.range and any(each.reference for each in self.inputs or ()):
            raise ValueError("a range cannot be scored against a reference")
        if (self.suffix or self.labels or self.overwrite) and not self.destination:
            raise ValueError("suffix, labels and overwrite go with a destination")
        return self

    def files(self) -> list[str]:
        named = [self.noise, *(each.reference for each in self.inputs or ())]
        return super().files() + [name for name in named if name]

    def models(self) -> list[str]:
        return [self.model] if self.model else []

    def try_places(self, store: Store, owner: str) -> None:
        check_places(store, owner, self.source, self.destination, suffixed=bool(self.suffix))

    def check(self, named: Resources) -> None:
        if self.model and (self.noise or self.noise_from):
            check_has_speech_dictionary(named.models[self.model].method)
        for each in self.inputs or ():
            if each.reference and (named.files[each.file].is_archive or named.files[each.reference].is_archive):
                raise UsageError("a reference goes with a single recording, not with an archive")

    def to_store(self) -> dict[str, Any]:
        """An option that is turned off beside a preset stays off."""
        return super().to_store() | self.in_force

    def is_preview(self) -> bool:
        is_short = self.span is not None and self.span.end - self.span.start <= _LONGEST_PREVIEW_SECONDS
        return self.transient and is_short and not self.corpus and len(self.inputs or ()) <= 1
