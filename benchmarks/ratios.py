"""The speed targets, as ratios within one run. Usage: python -m benchmarks.ratios DATA_FOLDER PEERS_PYTHON [MINUTES]"""

import json
import math
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import unhiss
from benchmarks import nmf
from benchmarks.measuring import Cost, Target, clean_speech, heading, noise, noisy_speech, report, run
from tests.support.processes import UNHISS
from tests.support.signals import write

RATE, SCORING_RATE = 48_000, 16_000
SHORT_FILES, SHORT_SECONDS = 1000, 3
SCORED_FILES, SCORED_SECONDS = 100, 4
PRECISION_SECONDS, NMF_SECONDS = 60, 200
START_REPEATS = 5
HERE = Path(__file__).parent


@dataclass(frozen=True)
class Bench:
    data: Path
    peers_python: str
    minutes: float
    folder: Path

    def ours(self, source: Path, model: object = "general", cores: int = 1) -> Cost:
        output = self.folder / f"cleaned-{source.name}"
        options = ["--model", model, "--device", "cpu", "--overwrite"]
        return run(*UNHISS, "enhance", source, "-o", output, *options, cores=cores)

    def peer(self, name: str, source: Path) -> Cost:
        return run(self.peers_python, HERE / "peer.py", name, source, self.folder / f"cleaned-{source.name}", cores=1)

    def recording(self, minutes: float) -> Path:
        path = self.folder / f"{minutes:g}.wav"
        return path if path.exists() else write(path, noisy_speech(self.data, 60 * minutes, RATE), RATE)

    def pesq_of(self, cleaned: Path) -> float:
        seconds = len(unhiss.read_audio(cleaned)[0]) / RATE
        clean = write(self.folder / "clean.wav", clean_speech(self.data, seconds, RATE), RATE)
        return unhiss.evaluate(clean, cleaned, metrics=["pesq_wb"]).output.pesq_wb


def faster(what: str, ours: Cost, theirs: Cost, at_least: float = -math.inf) -> Target:
    detail = f"{ours.seconds:.1f} s against {theirs.seconds:.1f} s"
    return Target(what, theirs.seconds / ours.seconds, detail, at_least=at_least)


def general(bench: Bench) -> Iterable[Target]:
    long, tenth = bench.recording(bench.minutes), bench.ours(bench.recording(bench.minutes / 10))
    ours, fast, theirs = bench.ours(long), bench.ours(long, "fast"), bench.peer("deepfilternet3", long)
    yield faster("`general` against DeepFilterNet3", ours, theirs, 6)
    yield faster("`fast` against DeepFilterNet3", fast, theirs, 25)
    yield faster("`fast` against RNNoise", fast, bench.peer("rnnoise", long), 5)
    yield faster("`general` on two cores against one", bench.ours(long, cores=2), ours, 1.8)

    clips = noisy_speech(bench.data, SHORT_FILES * SHORT_SECONDS, RATE).reshape(SHORT_FILES, -1)
    for number, clip in enumerate(clips):
        write(bench.folder / "short" / f"{number}.wav", clip, RATE)
    short, whole = SHORT_FILES * SHORT_SECONDS / bench.ours(bench.folder / "short").seconds, 60 * bench.minutes
    detail = f"{short:.0f} against {whole / ours.seconds:.0f} times real time"
    yield Target("1,000 files of 3 s against the long one", short * ours.seconds / whole, detail, at_least=0.7)

    detail = f"{ours.seconds:.1f} s against {tenth.seconds:.1f} s"
    yield Target("Ten times the audio: time", ours.seconds / tenth.seconds, detail, at_most=11)
    detail = f"{ours.peak_megabytes:.0f} MB against {tenth.peak_megabytes:.0f} MB"
    yield Target("Ten times the audio: memory", ours.peak_megabytes / tenth.peak_megabytes, detail, at_most=1)


def reduced_precision(bench: Bench) -> Iterable[Target]:
    clean, noisy = (make(bench.data, PRECISION_SECONDS, SCORING_RATE) for make in (clean_speech, noisy_speech))

    def pesq(int8: bool) -> float:
        model = unhiss.load_model("fast").with_settings(int8=int8)
        cleaned = unhiss.enhance_array(noisy, SCORING_RATE, model=model, device="cpu")
        return unhiss.evaluate_arrays(clean, cleaned, rate=SCORING_RATE, metrics=["pesq_wb"]).output.pesq_wb

    full, reduced = pesq(False), pesq(True)
    yield Target("PESQ that `fast` loses to int8", full - reduced, f"{reduced:.3f} against {full:.3f}", at_most=0.02)


def wiener(bench: Bench) -> Iterable[Target]:
    long, tenth = bench.recording(bench.minutes), bench.recording(bench.minutes / 10)
    yield faster("`wiener` against noisereduce", bench.ours(long, "wiener"), bench.peer("noisereduce", long), 2)
    bench.ours(tenth, "wiener")
    ours = bench.pesq_of(bench.folder / f"cleaned-{tenth.name}")
    bench.peer("noisereduce", tenth)
    theirs = bench.pesq_of(bench.folder / f"cleaned-{tenth.name}")
    yield Target("Its PESQ above noisereduce's", ours - theirs, f"{ours:.2f} against {theirs:.2f}", at_least=0)


def scoring(bench: Bench) -> Iterable[Target]:
    references, estimates = bench.folder / "references", bench.folder / "estimates"
    signals = (make(bench.data, SCORED_FILES * SCORED_SECONDS, SCORING_RATE) for make in (clean_speech, noise))
    for number, (clean, added) in enumerate(zip(*(each.reshape(SCORED_FILES, -1) for each in signals), strict=True)):
        write(references / f"{number:03}.wav", clean, SCORING_RATE)
        write(estimates / f"{number:03}.wav", clean + added, SCORING_RATE)
    command = [*UNHISS, "evaluate", "--clean", references, "--enhanced", estimates, "--json"]
    theirs, ours = run(sys.executable, HERE / "plain_scoring.py", references, estimates), run(*command)
    yield faster("Scoring a folder against a plain loop", ours, theirs, 2)
    one_core = run(sys.executable, HERE / "plain_scoring.py", references, estimates, cores=1)
    yield faster("The same, both on one core", run(*command, cores=1), one_core)
    rows = zip(json.loads(ours.output)["files"], map(json.loads, theirs.output.splitlines()), strict=True)
    differences = [abs(mine["output"][name] - value) for mine, plain in rows for name, value in plain.items()]
    detail = f"{fmean(differences):.0e} on average"
    yield Target("The largest difference in any score", max(differences), detail, at_most=0.001)


def start_up(bench: Bench) -> Iterable[Target]:
    short = write(bench.folder / "call.wav", noisy_speech(bench.data, SHORT_SECONDS, RATE), RATE)
    cleaning = [*UNHISS, "enhance", short, "-o", bench.folder / "call.mp3", "--overwrite"]
    ours, torch = (
        min(run(*command).seconds for _ in range(START_REPEATS))
        for command in (cleaning, [sys.executable, "-c", "import torch"])
    )
    detail = f"{ours:.2f} s against {torch:.2f} s"
    yield Target("Cleaning 3 s to MP3, as a share of importing torch", ours / torch, detail, at_most=0.8)


def main(data: Path, peers_python: str, minutes: float) -> None:
    heading("Measure", "Result", "From", "Target", "Met")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(data, peers_python, minutes, Path(folder))
        for measure in (
            general,
            reduced_precision,
            wiener,
            scoring,
            start_up,
            lambda _: nmf.targets(data, NMF_SECONDS),
        ):
            for target in measure(bench):
                report(*target.cells())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]) if sys.argv[3:] else 30)
