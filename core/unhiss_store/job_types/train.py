"""Training one model."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy.orm import Session

from unhiss.base.settings import MIN_RATE_HZ, Label
from unhiss.methods.table import find_method
from unhiss.models.header import MAX_MODEL_RATE_HZ, ModelHeader
from unhiss.training.plan import MAX_SEED, TrainingPlan, plan_training
from unhiss_store.job_types.base import Id, JobRequest, Resources
from unhiss_store.tables import Job


class TrainRequest(JobRequest, serialize_by_alias=True):
    IS_LONG: ClassVar[bool] = True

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

    def plan(self, start: ModelHeader | None) -> TrainingPlan:
        return plan_training(
            self.method,
            self.settings,
            sample_rate=self.sample_rate,
            seed=self.seed,
            minutes=self.minutes,
            start=start,
            has_speech=self.speech is not None,
        )

    def check(self, named: Resources) -> None:
        self.plan(named.models[self.start_from] if self.start_from else None)

    def trains_network(self) -> bool:
        return find_method(self.method).neural

    @classmethod
    def title(cls, session: Session, job: Job) -> str:
        return str(job.request.get("name") or job.request["method"])
