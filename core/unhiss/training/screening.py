"""Checking that corpora are what they are said to be: noise with no speech in it, and speech with no noise."""

from collections.abc import Callable
from statistics import median

import numpy as np

from unhiss.base.errors import InputError
from unhiss.training.corpus import Corpus, Recording, some_of
from unhiss.training.listening import PIECE_SECONDS, Detector, listen, spans

_MARGIN_SECONDS = 0.3
_SHORTEST_NOISE_SECONDS = 0.25
_LEAST_NOISE_LEFT = 0.05
_SAMPLED_SECONDS = 600
_NOISY_SNR_DB, _NOISY_SHARE = 22, 0.2
_SPEECHLESS_SHARE = 0.8


def without_speech(noise: Corpus, detector: Detector, tick: Callable[[], None]) -> tuple[Corpus, list[str]]:
    """A model that met speech in its noise would learn to remove voices, and would score well for it."""
    kept, spoken_in = [], list[str]()
    for recording in noise.recordings:
        talk = []
        for piece in noise.subset([recording]).pieces(PIECE_SECONDS):
            tick()
            found = spans(listen(noise, piece, detector).talk(_MARGIN_SECONDS), noise.rate, piece.length)
            talk += [piece.offset - recording.offset + edge for span in found for edge in span]
        if not talk:
            kept.append(recording)
            continue
        spoken_in.append(recording.name)
        gaps = (recording.part(*span) for span in np.reshape([0, *talk, recording.length], (-1, 2)).tolist())
        kept += [each for each in gaps if each.length >= _SHORTEST_NOISE_SECONDS * noise.rate and _sounds(noise, each)]
    left = noise.subset(kept)
    if not spoken_in:
        return noise, []
    if left.seconds < _LEAST_NOISE_LEFT * noise.seconds:
        raise InputError(
            f"the noise has speech in it throughout ({some_of(spoken_in)}); "
            "give such audio as recordings to learn from, or set noise_as_is if those voices are the noise"
        )
    lost = f"{noise.seconds - left.seconds:.0f} of its {noise.seconds:.0f} s"
    return left, [f"the noise has speech in it, so {lost} were left out ({some_of(spoken_in)})"]


def _sounds(corpus: Corpus, recording: Recording) -> bool:
    return any(corpus.read(piece).any() for piece in corpus.subset([recording]).pieces(PIECE_SECONDS))


def doubts_about_speech(speech: Corpus, detector: Detector, tick: Callable[[], None]) -> list[str]:
    """From ten minutes of it at most."""
    heard = []
    for piece in speech.pieces(PIECE_SECONDS, _SAMPLED_SECONDS):
        tick()
        heard.append(listen(speech, piece, detector))
    if sum(not each.spoken.any() for each in heard) > _SPEECHLESS_SHARE * len(heard):
        return ["little speech was found in the clean speech; check that it is the right corpus"]
    # The median passes over breaths.
    measured = sorted((snr_db, each.piece.name) for each in heard if (snr_db := each.snr_db(np.median)) is not None)
    noisy = [(snr_db, name) for snr_db, name in measured if snr_db < _NOISY_SNR_DB]
    if len(noisy) <= _NOISY_SHARE * len(measured):
        return []
    return [
        f"the clean speech is noisy, and a model learns to keep the noise in it: {len(noisy)} of {len(measured)} "
        f"stretches have an SNR of about {median(snr_db for snr_db, _ in noisy):.0f} dB "
        f"({some_of(list(dict.fromkeys(name for _, name in noisy)))})"
    ]
