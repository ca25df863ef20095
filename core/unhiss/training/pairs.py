"""Clean and noisy recordings of the same speech, as VoiceBank+DEMAND is distributed."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from unhiss.base.arrays import Samples
from unhiss.base.errors import InputError
from unhiss.metrics.alignment import find_lag
from unhiss.metrics.folders import stem_of
from unhiss.training.corpus import Corpus, Recording, append_recording, some_of
from unhiss.training.run import Material
from unhiss.training.speakers import unwrapped

_BLOCK_SECONDS = 30
_LENGTH_TOLERANCE_SECONDS = 0.25
_LEAST_LIKENESS = 0.05  # A correlation. Speech at an SNR of -20 dB still has 0.1.


def _by_stem(corpus: Corpus) -> dict[str, list[Recording]]:
    """Beneath any folders that wrap the whole corpus, since an archive of each side has its own."""
    found = defaultdict(list)
    for recording, name in zip(corpus.recordings, unwrapped([each.name for each in corpus.recordings]), strict=True):
        found[stem_of(name)].append(recording)
    return found


def _pair(clean: Corpus, speech: Recording, noisy: Corpus, mixture: Recording) -> tuple[Recording, Recording]:
    """The speech that the two share, and the noise, which is added to the clean corpus's store."""
    block, rate = _BLOCK_SECONDS * clean.rate, max(clean.stored_rate(speech), noisy.stored_rate(mixture))
    lag = find_lag(clean.read(speech, 0, block)[:, None], noisy.read(mixture, 0, block)[:, None], clean.rate)
    speech, mixture = speech.part(max(0, -lag), speech.length), mixture.part(max(0, lag), mixture.length)
    if abs(speech.length - mixture.length) > _LENGTH_TOLERANCE_SECONDS * clean.rate + abs(lag):
        raise InputError("the two differ in length")
    speech, mixture = (each.part(0, min(speech.length, mixture.length)) for each in (speech, mixture))
    products = np.zeros(3)

    def differences() -> Iterator[Samples]:
        for start in range(0, speech.length, block):
            wanted = clean.read(speech, start, block, rate) * speech.rms
            heard = noisy.read(mixture, start, block, rate) * mixture.rms
            products[:] += (wanted @ heard, wanted @ wanted, heard @ heard)
            yield (heard - wanted)[:, None]

    try:
        noise = append_recording(clean.store, speech.name, differences(), rate, clean.rate)
    except InputError:
        raise InputError("the two are the same") from None
    if products[0] < _LEAST_LIKENESS * np.sqrt(products[1] * products[2]):
        raise InputError("the noisy file does not hold the clean one")
    return speech.part(0, min(speech.length, noise.length)), replace(noise, top_hz=mixture.top_hz)


def paired_material(clean: Corpus, noisy: Corpus, tick: Callable[[], None]) -> Material:
    """Files are paired by path without the extension. `noisy` is not needed afterwards."""
    pairs, failures, sides = [], [], {"clean": _by_stem(clean), "noisy": _by_stem(noisy)}
    for stem in sides["clean"] | sides["noisy"]:
        tick()
        try:
            for side, files in sides.items():
                if len(files.get(stem, ())) != 1:
                    raise InputError(f"{'several' if stem in files else 'no'} {side} files have this name")
            pairs.append(_pair(clean, sides["clean"][stem][0], noisy, sides["noisy"][stem][0]))
        except InputError as error:
            failures.append(f"{stem}: {error}")
    if not pairs:
        raise InputError(f"the clean and noisy corpora have no pair in common ({some_of(failures)})")
    speech, noise = zip(*pairs, strict=True)
    notes = [f"{len(failures)} names have no usable pair ({some_of(failures)})"] if failures else []
    return Material(clean.subset(speech), replace(clean, recordings=noise, notes=noisy.notes + notes), paired=True)


def split_pairs(material: Material) -> list[Material]:
    """As `Corpus.split` divides the speech, with each noise following its own."""
    pairs = {
        each.name: (each, noise)
        for each, noise in zip(material.speech.recordings, material.noise.recordings, strict=True)
    }

    def noise_of(part: Recording) -> Recording:
        whole, noise = pairs[part.name]
        return noise.part(part.offset - whole.offset, part.offset - whole.offset + part.length)

    return [
        replace(material, speech=side, noise=material.noise.subset(map(noise_of, side.recordings)))
        for side in material.speech.split()
    ]
