"""Seconds for each feature through each interface. Usage: python -m benchmarks.features DATA_FOLDER [PART]...

The library and the service are warm. The command's time includes its start.
"""

import sys
import tempfile
import tomllib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

import unhiss
from benchmarks.measuring import clean_speech, heading, noise, noisy_speech, report, run, seconds_of
from tests.support.processes import UNHISS
from tests.support.service import Caller, Service, zip_of
from tests.support.signals import EXAMPLES, ffmpeg, write
from tests.support.sounds import clipped, with_clicks
from unhiss.base.process import available_cores, keep_freed_memory, limit_threads
from unhiss.experiments.plots import plot_spectrograms
from unhiss.methods.table import METHODS

SIZES = (5, 300)  # Seconds of a recording.
DAMAGED_SIZES = (5, 20)
CORPUS_SIZES = (60, 1800)
UPLOAD_MEGABYTES, ARCHIVE_FILES = (1, 500), (2, 1000)
RATE, FULL_RATE = 16_000, 48_000
TRAINING_STEPS = 20
FORMATS = ("wav", "flac", "aiff", "mp3", "m4a", "aac", "opus", "ogg", "webm")
Ways = tuple[Callable[[], object] | None, ...]


@dataclass(frozen=True, eq=False)
class Bench:
    data: Path
    folder: Path
    api: Caller
    numbers = count()

    def fresh(self, suffix: str = "") -> Path:
        return self.folder / f"{next(self.numbers)}{suffix}"

    def job(self, **request: object) -> dict:
        job = self.api.finish(self.api.submit(**request), seconds=900)
        assert job["status"] == "succeeded", job["error"]
        return job

    def cleaning(self, source: Path, suffix: str, model: Path | str = "general", model_id: str = "", **options) -> Ways:
        flags = [each for name, value in options.items() for each in (f"--{name.replace('_', '-')}", value)]
        chosen = {"model": model, "options": unhiss.EnhanceOptions(**options), "threads": available_cores()}

        def over_http() -> None:
            fields = options | {"name": source.name, "model": model_id or model, "format": suffix[1:]}
            with source.open("rb") as content:
                answer = self.api.post("/v1/enhance", params=fields, content=content)
            assert answer.status_code == 200, answer.text

        return (
            lambda: unhiss.enhance(source, self.fresh(suffix), **chosen),
            lambda: run(*UNHISS, "enhance", source, "-o", self.fresh(suffix), "--model", model, *flags),
            over_http,
        )


def row(what: str, ways: Callable[[int], Ways], sizes: tuple[int, int] | None = None) -> None:
    small, large = map(ways, sizes or SIZES)
    for warm in filter(None, small[:3:2]):
        warm()
    pairs = zip(small, large, strict=True)
    report(what, *(" / ".join(f"{seconds_of(each):.2f}" for each in pair) if pair[0] else "" for pair in pairs))


@cache
def recording(bench: Bench, seconds: int, rate: int, make: Callable = noisy_speech) -> Path:
    return write(bench.fresh(".wav"), make(bench.data, seconds, rate), rate)


@cache
def corpora(bench: Bench, seconds: int) -> tuple[Path, Path, dict[str, str]]:
    """Speech in twelve speakers' folders, a quarter as much noise, and their ids in the service."""
    folder, ids = bench.fresh(), {}
    for number, part in enumerate(np.array_split(clean_speech(bench.data, seconds, RATE), seconds // 5)):
        write(folder / "speech" / str(number % 12) / f"{number}.flac", part, RATE)
    write(folder / "noise" / "fan.flac", noise(bench.data, seconds / 4, RATE), RATE)
    for kind in ("speech", "noise"):
        files = {str(path.relative_to(folder / kind)): path for path in (folder / kind).rglob("*.flac")}
        ids[kind] = bench.api.corpus(kind, bench.api.upload(zip_of(files), f"{kind}.zip"))
    bench.job(type="train", method="nmf", **ids)  # Waits until they are unpacked.
    return folder / "speech", folder / "noise", ids


def methods(bench: Bench) -> None:
    for name, method in METHODS.items():
        model, trained = bench.fresh(".safetensors"), {}
        settings = {"steps": TRAINING_STEPS} if "steps" in method.settings.model_fields else {}

        def training(seconds: int, name=name, model=model, trained=trained, settings=settings) -> Ways:
            speech, noises, ids = corpora(bench, seconds)
            flags = ["--speech", speech, "--noise", noises, *(f"--set={key}={each}" for key, each in settings.items())]
            return (
                lambda: unhiss.train(name, speech=speech, noise=noises, settings=settings).save(model),
                lambda: run(*UNHISS, "train", name, *flags, "-o", bench.fresh(".safetensors")),
                lambda: trained.update(bench.job(type="train", method=name, settings=settings, **ids)),
            )

        if method.trainable:
            row(f"Training `{name}`", training, CORPUS_SIZES)
        chosen = (model, trained["model"]) if method.trainable else (name,)
        row(
            f"Cleaning with `{name}`",
            lambda size, chosen=chosen: bench.cleaning(recording(bench, size, RATE), ".wav", *chosen),
        )


def formats(bench: Bench) -> None:
    """Beside the ffmpeg program, with its own defaults. With no attenuation, nothing is done to the samples."""

    def converting(seconds: int, source_format: str, target_format: str) -> Ways:
        source = bench.fresh(f".{source_format}")
        original = recording(bench, seconds, FULL_RATE)
        unhiss.enhance(original, source, model="wiener", options=unhiss.EnhanceOptions(max_attenuation=0))
        ours = bench.cleaning(source, f".{target_format}", "wiener", max_attenuation=0)
        return *ours, lambda: ffmpeg("-i", source, bench.fresh(f".{target_format}"))

    for name in FORMATS:
        row(f"{name} to wav", lambda size, name=name: converting(size, name, "wav"))
        if name != "wav":
            row(f"wav to {name}", lambda size, name=name: converting(size, "wav", name))


def repairs(bench: Bench) -> None:
    damages = {
        "Six clicks a second": lambda samples: with_clicks(samples, FULL_RATE),
        "3% of the samples clipped": clipped,
        "20% of the samples clipped": lambda samples: clipped(samples, 0.2),
    }
    for name, damage in damages.items():

        def repairing(seconds: int, damage=damage) -> Ways:
            source = write(bench.fresh(".wav"), damage(clean_speech(bench.data, seconds, FULL_RATE)), FULL_RATE)
            return bench.cleaning(source, ".wav")[0], None, None

        row(f"{name}, {' s / '.join(map(str, DAMAGED_SIZES))} s", repairing, DAMAGED_SIZES)


def scores(bench: Bench) -> None:
    def scoring(seconds: int) -> Ways:
        clean, noisy = recording(bench, seconds, RATE, clean_speech), recording(bench, seconds, RATE)
        cleaned = unhiss.enhance(noisy, bench.fresh(".wav"), model="wiener").output
        inputs = [{"file": bench.api.upload(noisy), "reference": bench.api.upload(clean)}]
        return (
            lambda: unhiss.evaluate(clean, cleaned, noisy),
            lambda: run(*UNHISS, "evaluate", "--clean", clean, "--enhanced", cleaned, "--noisy", noisy),
            lambda: bench.job(type="enhance", model="wiener", inputs=inputs),
        )

    row("All scores, of input and output", scoring)


def experiments(bench: Bench) -> None:
    def experiment(seconds: int) -> Ways:
        speech, _, ids = corpora(bench, seconds)
        recipe, data = EXAMPLES / "experiment.toml", speech.parent
        request = tomllib.loads(recipe.read_text()) | {"noises": {"fan": ids["noise"]}}
        request["speech"]["corpus"] = ids["speech"]
        return (
            lambda: unhiss.experiment(recipe, data, bench.fresh()),
            lambda: run(*UNHISS, "experiment", recipe, "--data", data, "-o", bench.fresh()),
            lambda: bench.job(type="experiment", **request),
        )

    def spectrograms(seconds: int) -> Ways:
        signals = dict.fromkeys("abcde", noisy_speech(bench.data, seconds, RATE))
        return (lambda: plot_spectrograms(bench.fresh(".png"), "", signals, RATE), None, None)

    def player_window(seconds: int) -> Ways:
        inputs = [{"file": bench.api.upload(recording(bench, seconds, FULL_RATE))}]
        window = {"range": f"{max(0, seconds - 20)}:{seconds}", "format": "flac", "keep_noise": True, "transient": True}
        return None, None, lambda: bench.job(type="enhance", inputs=inputs, **window)

    row("The example experiment", experiment, CORPUS_SIZES)
    row("A figure of five spectrograms, 5 s / 30 s", spectrograms, (5, 30))
    row("The player's last window, for its spectrogram", player_window)


def transfers(bench: Bench) -> None:
    def upload(megabytes: int) -> Ways:
        megabyte = np.random.default_rng(0).bytes(10**6)
        return None, None, lambda: bench.api.upload([b"%d" % next(bench.numbers), *[megabyte] * megabytes], "a.wav")

    def archive(files: int) -> Ways:
        inputs = [{"file": bench.api.upload(recording(bench, SIZES[0], FULL_RATE))}] * files
        job = bench.job(type="enhance", inputs=inputs, model="wiener", max_attenuation=0)

        def download() -> None:
            with bench.api.stream("GET", f"/v1/jobs/{job['id']}/archive") as response:
                deque(response.raise_for_status().iter_raw(), maxlen=0)

        return None, None, download

    row("Upload, 1 MB / 500 MB", upload, UPLOAD_MEGABYTES)
    row("Archive download, 2 / 1,000 files of 0.5 MB", archive, ARCHIVE_FILES)


def start_up(bench: Bench) -> None:
    def serve() -> None:
        (folder := bench.fresh()).mkdir()
        with Service(folder) as service, service.new_owner() as api:
            api.post("/v1/enhance", content=recording(bench, SIZES[0], RATE).read_bytes()).raise_for_status()

    costs = run(sys.executable, "-c", "import unhiss").seconds, run(*UNHISS, "--help").seconds, seconds_of(serve)
    report("Start: `import`, `--help`, and `serve` to a first result", *(f"{each:.2f}" for each in costs))


PARTS = {part.__name__: part for part in (methods, formats, repairs, scores, experiments, transfers, start_up)}


def main(data: Path, parts: list[str]) -> None:
    limit_threads(available_cores())
    keep_freed_memory()
    heading("Small / large", "Library", "Command", "HTTP", "ffmpeg")
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service, service.new_owner() as api:
        bench = Bench(data, Path(folder), api)
        for name in parts or PARTS:
            PARTS[name](bench)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
