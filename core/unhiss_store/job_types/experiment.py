"""Running a recipe."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy.orm import Session

from unhiss.experiments.recipe import Recipe
from unhiss.methods.table import find_method
from unhiss_store.job_types.base import JobRequest
from unhiss_store.tables import Job


class ExperimentRequest(Recipe, JobRequest):
    """A recipe, with ids of corpora and models in place of paths."""

    IS_LONG: ClassVar[bool] = True

    type: Literal["experiment"]
    mixtures: bool | None = Field(None, description="Only write the clips to score, for another program to clean.")

    @model_validator(mode="after")
    def _speech_is_no_noise(self) -> Self:
        if self.speech.corpus in self.noises.values():
            raise ValueError("speech and noise must be different corpora")
        return self

    def corpora(self) -> dict[str, tuple[str, ...]]:
        outputs: dict[str, tuple[str, ...]] = {each.outputs: ("recordings",) for each in self.systems if each.outputs}
        return outputs | {self.speech.corpus: ("speech",)} | dict.fromkeys(self.noises.values(), ("noise",))

    def models(self) -> list[str]:
        return [system.model for system in self.systems if system.model]

    def trains_network(self) -> bool:
        methods = [find_method(system.method) for system in self.systems if system.method]
        return not self.mixtures and any(method.neural for method in methods)

    @classmethod
    def title(cls, session: Session, job: Job) -> str:
        return ", ".join(system["name"] for system in job.request["systems"])
