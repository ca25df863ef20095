"""Whether a worker can use a GPU. It is tried in a process of its own, which takes its CUDA context with it."""

import subprocess
import sys

from pydantic import BaseModel

_SECONDS = 180


class GpuCheck(BaseModel):
    problem: str | None = None
    trains: bool = False


def check_gpu() -> GpuCheck:
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__], stdout=subprocess.PIPE, timeout=_SECONDS, check=True
        )
    except subprocess.SubprocessError:
        return GpuCheck(problem="trying the GPU crashed or hung")
    return GpuCheck.model_validate_json(done.stdout.splitlines()[-1])


def _try_gpu() -> GpuCheck:
    from unhiss.methods import devices as cleaning
    from unhiss.training import devices as training
    from unhiss.training.plan import can_train_networks

    problems = {"clean": cleaning.gpu_problem(), "train": training.gpu_problem() if can_train_networks() else None}
    problem = "; ".join(f"it cannot {task} on a GPU: {cause}" for task, cause in problems.items() if cause)
    return GpuCheck(problem=problem or None, trains=not training.gpu_problem())


if __name__ == "__main__":
    print(_try_gpu().model_dump_json())
