"""The types of job. Each is one class: what can be asked of it, and how it differs from the others.

The API checks a request and stores it in the job's row. A worker reads it back and gives it to the type's handler.
"""

from typing import Annotated, Any

from pydantic import Field

from unhiss_store.job_types.base import STORED, JobRequest
from unhiss_store.job_types.enhance import EnhanceRequest
from unhiss_store.job_types.experiment import ExperimentRequest
from unhiss_store.job_types.inspect import InspectRequest
from unhiss_store.job_types.train import TrainRequest
from unhiss_store.job_types.unpack import UnpackRequest

PublicRequest = Annotated[
    EnhanceRequest | InspectRequest | TrainRequest | ExperimentRequest, Field(discriminator="type")
]
JOB_TYPES: dict[str, type[JobRequest]] = {
    each.type_name(): each for each in (EnhanceRequest, InspectRequest, TrainRequest, ExperimentRequest, UnpackRequest)
}


def read_stored(request: dict[str, Any]) -> JobRequest:
    return JOB_TYPES[request["type"]].model_validate(request, context=STORED)
