"""Unpacking a corpus that has archives among its files. The service makes these jobs itself."""

from typing import Literal

from sqlalchemy import update
from sqlalchemy.orm import Session

from unhiss_store.job_types.base import Id, JobRequest
from unhiss_store.tables import Corpus, Job


class UnpackRequest(JobRequest):
    type: Literal["unpack"]
    corpus: Id
    uploads: list[Id]

    def files(self) -> list[str]:
        return self.uploads

    def is_transient(self) -> bool:
        return True

    @classmethod
    def on_end(cls, session: Session, job: Job) -> None:
        """The corpus takes over the job's status."""
        corpus = update(Corpus).where(Corpus.id == job.request["corpus"])
        session.execute(corpus.values(status=job.status, error=job.error))
        session.delete(job)
