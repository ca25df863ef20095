"""What learning from recordings gains in noises that `general` handles badly, and what it loses elsewhere.

Usage: python -m benchmarks.recordings DATA OUT [--steps N] [NOISE]...
DATA holds train/speech/SPEAKER/ for the recordings, train/voices/singing/, test/unseen-noise/clean/ for the speech that
is scored, and test/voicebank/{clean,noisy}/. Without --steps, each model learns for five minutes.
"""

import argparse
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import iirpeak, lfilter

import unhiss
from unhiss.base.process import keep_freed_memory
from unhiss.training.mixing import at_snr
from unhiss.training.validation import mean_scores

RATE, RECORDED_SECONDS, SPEAKERS, CLIPS = 16_000, 360, 12, 32
METRICS = ("pesq_wb", "stoi", "si_sdr")

Noise = Callable[[int, np.random.Generator], np.ndarray]
Pairs = list[tuple[np.ndarray, np.ndarray]]


def read(path: Path) -> np.ndarray:
    return unhiss.read_audio(path, rate=RATE)[0].mean(axis=1).astype(np.float32)


def sawtooth(pitch: np.ndarray) -> np.ndarray:
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    return sum(np.sin(number * phase) * (number * pitch < 7_000) / number for number in range(1, 30))


def motors(length: int, rng: np.random.Generator) -> np.ndarray:
    """Stepper motors: short moves at a voice's pitches, through a ringing frame."""
    ends = np.cumsum([0, *rng.uniform(0.15, 0.6, length // 2_000 + 2)]) * RATE
    place = np.interp(np.arange(length), ends, np.arange(len(ends)))
    swell = np.sin(np.pi * (place % 1))
    pitch = np.exp(rng.uniform(np.log(110), np.log(330), len(ends)))[place.astype(int)] * (0.8 + 0.2 * swell**0.5)
    buzz = sawtooth(pitch)
    return sum(lfilter(*iirpeak(hz, q, RATE), buzz) for hz, q in ((600, 4), (1400, 6), (2700, 8))) * swell**0.3


def alarm(length: int, rng: np.random.Generator) -> np.ndarray:
    """A warble around 220 Hz."""
    seconds = np.arange(length) / RATE + rng.uniform(0, 10)
    knots = np.arange(seconds[-1] + 1)
    drift = np.interp(seconds, knots, rng.normal(0, 0.1, len(knots)))
    pitch = 220 * np.exp(drift + 0.15 * np.sin(2 * np.pi * 2.3 * seconds))
    return sawtooth(pitch) * (1 + 0.6 * np.sin(2 * np.pi * 3.7 * seconds))


def recorded(folder: Path) -> tuple[Noise, Noise]:
    """From two thirds of the files for the recordings, and from the others for the test."""
    sounds = [each / each.std() for each in map(read, sorted(path for path in folder.rglob("*") if path.is_file()))]

    def drawn_from(parts: list[np.ndarray]) -> Noise:
        whole = np.concatenate(parts)
        return lambda length, rng: whole.take(rng.integers(len(whole)) + np.arange(length), mode="wrap")

    return drawn_from([each for number, each in enumerate(sounds) if number % 3]), drawn_from(sounds[::3])


def mixed(speech: Iterable[np.ndarray], noise: Noise, seed: int) -> Pairs:
    """At SNRs from 0 to 10 dB."""
    rng, pairs = np.random.default_rng(seed), []
    for each in speech:
        clean = each * np.float32(0.03 / each.std())
        pairs.append((clean, clean + at_snr(noise(len(clean), rng).astype(np.float32), clean, rng.uniform(0, 10))))
    return pairs


def write_recordings(speech: Path, noise: Noise, folder: Path) -> Path:
    """Six minutes of read speech, with no pauses but its own."""
    share = RECORDED_SECONDS * RATE // SPEAKERS
    voices = (np.concatenate([read(path) for path in sorted(each.iterdir())]) for each in sorted(speech.iterdir()))
    long_enough = (each[:share] for each in voices if len(each) >= share)
    parts = (half for _ in range(SPEAKERS) for half in np.split(next(long_enough), 2))
    folder.mkdir(parents=True, exist_ok=True)
    for number, (_, noisy) in enumerate(mixed(parts, noise, seed=0)):
        soundfile.write(folder / f"{number}.flac", noisy, RATE)
    return folder


def scored(pairs: Pairs, model: unhiss.Model | None) -> str:
    return " / ".join(f"{value:.3f}" for value in mean_scores(pairs, model, RATE, METRICS, "cpu").values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("noises", nargs="*", default=["motors", "alarm", "singing"])
    parser.add_argument("--steps", type=int)
    given = parser.parse_intermixed_args()
    keep_freed_memory()
    data, general = given.data, unhiss.load_model()

    voicebank = [
        (read(path), read(data / "test/voicebank/noisy" / path.name))
        for path in sorted((data / "test/voicebank/clean").iterdir())
    ]
    speech = [read(path) for path in sorted((data / "test/unseen-noise/clean").iterdir())]
    print(f"{' / '.join(METRICS)}\nvoicebank, general: {scored(voicebank, general)}", flush=True)
    for name in given.noises:
        generated = {"motors": motors, "alarm": alarm}.get(name)
        heard, unheard = (generated, generated) if generated else recorded(data / "train/voices" / name)
        folder = write_recordings(data / "train/speech", heard, given.out / name)
        started = time.process_time()
        model = unhiss.train("masknet", recordings=folder, settings={"steps": given.steps})
        print(f"{name}: {time.process_time() - started:.0f} s of processor time")
        model.save(given.out / f"{name}.safetensors")
        pairs = mixed(speech[:: len(speech) // CLIPS], unheard, seed=1)
        for label, subject in (("unprocessed", None), ("general", general), ("learnt", model)):
            print(f"{name}, {label}: {scored(pairs, subject)}")
        print(f"voicebank, learnt from {name}: {scored(voicebank, model)}")
        print(f"{name}: {model.header.validation and model.header.validation.verdict}", flush=True)


if __name__ == "__main__":
    main()
