"""What is kept and what is not, and how well `inspect` estimates, on sources that the detector never heard.

Usage: python -m benchmarks.detector DATA_FOLDER   The folder is the one that recipes/detector.py was given.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import soxr

from unhiss.audio.level import rms
from unhiss.pipeline.runner import Runner
from unhiss.pipeline.stages.keep import FindKeepers
from unhiss.pipeline.survey import speech_and_noise
from unhiss.training.mixing import at_snr, noise_excerpt
from unhiss.training.scenes.rooms import in_a_room
from unhiss.training.scenes.sources import read_corpora, split_sources

RATE, CLIPS = 16_000, 150


def at_rate(samples, rate=RATE):
    return soxr.resample(samples, 48_000, rate)


def kept(samples):
    """Which samples lie in a stretch that is kept, and the number of tones."""
    runner, mask = Runner([FindKeepers(RATE, "auto")], RATE, 1), np.zeros(len(samples), bool)
    list(runner.run([samples[:, None]]))
    for each in runner.events.findings:
        mask[each.start : each.stop] |= each.kind != "tone"
    return mask, sum(each.kind == "tone" for each in runner.events.findings)


def talk(sources, rng, seconds):
    length, parts = round(seconds * 48_000), []
    while sum(map(len, parts)) < length:
        parts.append(sources.speech.excerpt(sources.speech.pick(rng), length, rng))
    return np.concatenate(parts)[:length]


def before_speech(sources, corpus, recording, rng):
    """The share of a sound's energy that is kept, where a pause and speech follow it under faint hiss."""
    sound = at_rate(corpus.read(recording, 0, 12 * 48_000))
    scene = np.r_[sound / rms(sound), np.zeros(2 * RATE, np.float32), at_rate(talk(sources, rng, 4))]
    mask, _ = kept(scene + 0.02 * rng.standard_normal(len(scene), np.float32))
    return float(np.square(sound[mask[: len(sound)]]).sum() / np.square(sound).sum())


def report(sources):
    rng = np.random.default_rng(0)
    for kind in ("music", "singing", "applause", "laughter"):
        corpus = getattr(sources, kind)
        shares = np.array([before_speech(sources, corpus, each, rng) for each in corpus.recordings])
        print(f"{kind}: {(shares > 0.984).sum()} of {len(shares)} kept to 18 dB; {1 - shares.mean():.1%} missed")
    alarms = Counter(
        each.folder for each in sources.noise.recordings if before_speech(sources, sources.noise, each, rng) > 0.1
    )
    print(f"noise alone, as loud as speech: {alarms.total()} of {len(sources.noise.recordings)} kept: {dict(alarms)}")

    marked, tones, snrs, rooms = [], 0, [], []
    for _ in range(CLIPS):
        speech, noise = talk(sources, rng, 6), noise_excerpt(sources.noise, 6 * 48_000, rng)
        mask, found = kept(at_rate(speech + at_snr(noise, speech, rng.uniform(0, 30))))
        marked, tones = [*marked, mask.mean()], tones + found
        speech, noise, snr_db = at_rate(speech, 8_000), at_rate(noise, 8_000), rng.uniform(0, 15)
        call = (speech + at_snr(noise, speech, snr_db)) * 10 ** rng.uniform(-3, -1)
        snrs.append((snr_db, speech_and_noise([call[:, None]], 8_000, 1).snr_db))
        heard, wanted = in_a_room(speech, 8_000, sources.rooms, rng)
        noisy = (heard + at_snr(noise, heard, 25))[:, None]
        rooms.append(
            (20 * np.log10(rms(heard - wanted) / rms(wanted)), speech_and_noise([noisy], 8_000, 1).reverberation_db)
        )
    print(f"speech in noise: {np.mean(marked):.2%} kept, in {np.count_nonzero(marked)} of {CLIPS}; {tones} tones")
    for name, pairs in (("snr_db", snrs), ("reverberation_db", rooms)):
        truth, estimate = np.array([each for each in pairs if each[1] is not None]).T
        errors, r = estimate - truth, np.corrcoef(truth, estimate)[0, 1]
        print(f"{name} of {len(truth)}: r {r:.3f}, error {errors.mean():+.1f} ± {errors.std():.1f} dB")


if __name__ == "__main__":
    with tempfile.TemporaryFile() as store:
        report(split_sources(**read_corpora(Path(sys.argv[1]), store))[1])
