"""Training one model."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy.orm import Session

from unhiss.base.settings import MIN_RATE_HZ, Label
from unhiss.methods.table import find_method
from unhiss.models.header import MAX_MODEL_RATE_HZ, ModelHeader
from unhiss.training.plan import MAX_SEED, TrainingPlan, plan_training, start_name
from unhiss_store.job_types.base import Id, JobRequest, Resources
from unhiss_store.tables import Job

_KINDS = {"speech": "speech", "noise": "noise", "recordings": "recordings", "clean": "speech", "noisy": "recordings"}


class TrainRequest(JobRequest, serialize_by_alias=True):
    IS_LONG: ClassVar[bool] = True

    type: Literal["train"]
    method: Id
    recordings: Id | None = Field(None, description="A corpus of noisy recordings, from which masknet learns alone.")
    speech: Id | None = Field(None, description="A corpus of clean speech. NMF that starts from a model needs none.")
    noise: Id | None = Field(None, description="A corpus of noise, to mix with that.")
    clean: Id | None = Field(None, description="Or pairs: a corpus of speech, which is their clean side.")
    noisy: Id | None = Field(None, description="A corpus of recordings under the same names.")
    noise_as_is: bool | None = Field(None, description="Leave no speech out of the noise.")
    name: Label | None = Field(None, description="For the new model.")
    sample_rate: int | None = Field(None, ge=MIN_RATE_HZ, le=MAX_MODEL_RATE_HZ)
    start_from: Id | None = Field(
        None, alias="from", description="A model's id or bundled name. For recordings, general."
    )
    seed: int = Field(0, ge=0, le=MAX_SEED)
    minutes: float | None = Field(None, gt=0, le=100_000, description="Time for a neural method to learn in.")
    settings: dict[str, Any] = Field({}, description="See /v1/methods.")

    @model_validator(mode="after")
    def _corpora_differ(self) -> Self:
        if len(self.corpora()) < len(self.roles()):
            raise ValueError(f"{' and '.join(self.roles())} must be different corpora")
        return self

    def roles(self) -> dict[str, str]:
        """The id of the corpus in each role that is filled."""
        return {role: corpus for role in _KINDS if (corpus := getattr(self, role))}

    def corpora(self) -> dict[str, tuple[str, ...]]:
        return {corpus: (_KINDS[role],) for role, corpus in self.roles().items()}

    def start(self) -> str | None:
        return start_name(self.start_from, self.roles())

    def models(self) -> list[str]:
        return [start] if (start := self.start()) else []

    def plan(self, start: ModelHeader | None) -> TrainingPlan:
        return plan_training(
            self.method,
            self.settings,
            sample_rate=self.sample_rate,
            seed=self.seed,
            minutes=self.minutes,
            start=start,
            corpora=self.roles(),
            noise_as_is=bool(self.noise_as_is),
        )

    def check(self, named: Resources) -> None:
        self.plan(named.models[start] if (start := self.start()) else None)

    def trains_network(self) -> bool:
        return find_method(self.method).neural

    @classmethod
    def title(cls, session: Session, job: Job) -> str:
        return str(job.request.get("name") or job.request["method"])
