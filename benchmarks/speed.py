"""File to file on one core, without imports and model loading. Usage: python -m benchmarks.speed FOLDER [MODEL]"""

import sys
import tempfile
import time
from pathlib import Path

import unhiss
from benchmarks.measuring import report
from unhiss.process import keep_freed_memory, limit_threads


def main(folder: Path, name: str = "general") -> None:
    limit_threads(1)
    keep_freed_memory()
    model, paths = unhiss.load_model(name), sorted(folder.iterdir())
    with tempfile.TemporaryDirectory() as output:
        unhiss.enhance(paths[0], Path(output, paths[0].name), model=model)
        started = time.process_time()
        seconds = sum(
            unhiss.enhance(path, Path(output, path.name), model=model, overwrite=True).seconds for path in paths
        )
    report(f"{name} on {folder}", f"{seconds / (time.process_time() - started):.0f} times real time")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
