"""What can be asked of a job. The API checks these, stores them in the job's row, and a worker reads them back."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, HttpUrl, TypeAdapter, ValidationInfo, model_validator

from unhiss.base.settings import MIN_RATE_HZ, Label, Settings
from unhiss.experiments.recipe import Recipe
from unhiss.models.header import MAX_MODEL_RATE_HZ
from unhiss.pipeline.options import EnhanceOptions
from unhiss.training.plan import MAX_SEED

Pool = Literal["cpu", "gpu"]
Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
MAX_LISTED_FILES = 10_000
STORED = "stored"  # A job's row leaves the inputs out, since they became its items.


class Request(Settings):
    pool: Pool | None = Field(None, description="By default, neural training takes a GPU worker if one is alive.")
    webhook: HttpUrl | None = Field(None, description="Gets a signed POST when the job ends.")

    def files(self) -> list[str]:
        return []

    def corpora(self) -> dict[str, tuple[str, ...]]:
        """The id of each corpus that it names, and the kinds that will do."""
        return {}

    def models(self) -> list[str]:
        return []


class Input(Settings):
    file: Id = Field(description="A recording, or an archive of them.")
    reference: Id | None = Field(None, description="The clean speech, to score against.")
    skip_if_not_audio: bool = Field(False, description="As in a folder: a stray file is listed, and does not fail.")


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


class EnhanceRequest(Cleaning, Request):
    type: Literal["enhance"]
    inputs: list[Input] | None = Field(None, min_length=1, max_length=MAX_LISTED_FILES)
    corpus: Id | None = None
    transient: bool = Field(False, description="For previews: leave the job out of lists, and delete it after an hour.")

    @model_validator(mode="after")
    def _one_source(self, info: ValidationInfo) -> Self:
        if (self.inputs is None) == (self.corpus is None) and info.context != STORED:
            raise ValueError("give either inputs or corpus")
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


class TrainRequest(Request, serialize_by_alias=True):
    type: Literal["train"]
    method: Id
    speech: Id | None = Field(None, description="A corpus of clean speech. NMF that starts from a model needs none.")
    noise: Id = Field(description="A corpus of noise.")
    name: Label | None = Field(None, description="For the new model.")
    sample_rate: int | None = Field(None, ge=MIN_RATE_HZ, le=MAX_MODEL_RATE_HZ)
    start_from: Id | None = Field(None, alias="from", description="A model's id or bundled name.")
    seed: int = Field(0, ge=0, le=MAX_SEED)
    minutes: float | None = Field(None, gt=0, le=100_000, description="Time for a neural method to learn in.")
    settings: dict[str, Any] = Field({}, description="See /v1/methods.")

    @model_validator(mode="after")
    def _two_corpora(self) -> Self:
        if self.speech == self.noise:
            raise ValueError("speech and noise must be different corpora")
        return self

    def corpora(self) -> dict[str, tuple[str, ...]]:
        return {self.noise: ("noise",)} | ({self.speech: ("speech",)} if self.speech else {})

    def models(self) -> list[str]:
        return [self.start_from] if self.start_from else []


class ExperimentRequest(Recipe, Request):
    """A recipe, with ids of corpora and models in place of paths."""

    type: Literal["experiment"]

    @model_validator(mode="after")
    def _speech_is_no_noise(self) -> Self:
        if self.speech.corpus in self.noises.values():
            raise ValueError("speech and noise must be different corpora")
        return self

    def corpora(self) -> dict[str, tuple[str, ...]]:
        return {self.speech.corpus: ("speech",)} | dict.fromkeys(self.noises.values(), ("noise",))

    def models(self) -> list[str]:
        return [system.model for system in self.systems if system.model]


class UnpackRequest(Request):
    """Made by the service itself, for a corpus that has archives among its files."""

    type: Literal["unpack"]
    corpus: Id
    uploads: list[Id]

    def files(self) -> list[str]:
        return self.uploads


PublicRequest = Annotated[EnhanceRequest | TrainRequest | ExperimentRequest, Field(discriminator="type")]
AnyRequest = EnhanceRequest | TrainRequest | ExperimentRequest | UnpackRequest
_ANY_REQUEST: TypeAdapter[AnyRequest] = TypeAdapter(Annotated[AnyRequest, Field(discriminator="type")])


def read_stored(request: dict[str, Any]) -> AnyRequest:
    return _ANY_REQUEST.validate_python(request, context=STORED)
