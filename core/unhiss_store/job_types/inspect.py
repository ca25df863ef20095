"""Measuring recordings, and changing nothing."""

from typing import ClassVar, Literal

from pydantic import Field

from unhiss.audio.formats import RawFormat
from unhiss_store.job_types.base import Table
from unhiss_store.job_types.recordings import RecordingsRequest


class InspectRequest(RecordingsRequest):
    TABLE: ClassVar[Table] = "inspections"

    type: Literal["inspect"]
    raw: RawFormat | None = Field(None, description="Read the input as headerless samples of this format.")
