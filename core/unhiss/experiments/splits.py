"""Dividing speech and noise into parts that share no sample, and mixing the clips to score."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise, zip_longest

import numpy as np

from unhiss.audio.level import rms
from unhiss.base.arrays import Floats
from unhiss.base.errors import InputError, UsageError
from unhiss.batch.sources import is_clutter
from unhiss.experiments.recipe import Recipe, Speech
from unhiss.training.corpus import Corpus, Recording
from unhiss.training.mixing import at_snr, noise_excerpt
from unhiss.training.speakers import find_speakers

_QUIETEST_CLIP = 0.2  # Of its recording's level. Anything less is a pause.


@dataclass(frozen=True)
class Parts:
    training: Corpus
    validation: Corpus
    test: Corpus


def choose_speakers(names: Sequence[str], speech: Speech, seed: int) -> dict[str, str]:
    """The speaker of each file to use. They come in the order in which they go to training, validation and test."""
    found = find_speakers(name for name in names if not is_clutter(name, headerless=True))
    if isinstance(speech.speakers, list):
        chosen: dict[str, str] = {}
        for speaker in speech.speakers:  # By name, or by its path.
            files = [name for name in found if found[name] == speaker or f"{name}/".startswith(f"{speaker}/")]
            if not files:
                raise UsageError(f"the speech corpus has no folder called {speaker}")
            chosen |= dict.fromkeys(files, speaker)
        return chosen
    present = sorted(set(found.values()))
    if (speech.speakers or 0) > len(present):
        raise UsageError(f"the recipe asks for {speech.speakers} speakers, and the corpus has {len(present)}")
    drawn = np.random.default_rng(seed).permutation(len(present))[: speech.speakers]
    places = {present[index]: place for place, index in enumerate(drawn)}
    return dict(sorted((each for each in found.items() if each[1] in places), key=lambda each: places[each[1]]))


def _cut(corpus: Corpus, first_seconds: float, second_seconds: float) -> list[list[Recording]]:
    edges = (0, first_seconds, first_seconds + second_seconds, corpus.seconds)
    return [corpus.between(start, end) for start, end in pairwise(edges)]


def split_speech(corpus: Corpus, speakers: Mapping[str, str], speech: Speech) -> Parts:
    by_speaker: dict[str, list[Recording]] = {speaker: [] for speaker in speakers.values()}
    for recording in corpus.recordings:
        by_speaker[speakers[recording.name]].append(recording)
    voices = [corpus.subset(recordings) for recordings in by_speaker.values() if recordings]
    if speech.split == "time":
        shares = (1 - speech.validation_share - speech.test_share, speech.validation_share)
        cuts = [_cut(voice, *(share * voice.seconds for share in shares)) for voice in voices]
        return Parts(*(corpus.subset(chain(*part)) for part in zip(*cuts, strict=True)))

    validation, test = (max(1, round(share * len(voices))) for share in (speech.validation_share, speech.test_share))
    if len(voices) <= validation + test:
        raise InputError(f'{len(voices)} speakers are too few to hold some out; set split = "time"')
    groups = voices[: -validation - test], voices[-validation - test : -test], voices[-test:]
    return Parts(*(corpus.subset(chain(*(voice.recordings for voice in group))) for group in groups))


def split_noise(corpus: Corpus, name: str, training_seconds: float | None) -> Parts:
    """Training takes the start. Validation takes a third of the rest, and test the end."""
    training = training_seconds or corpus.seconds / 2
    if corpus.seconds - training < 1.5:
        raise InputError(
            f"the noise {name} has {corpus.seconds:.1f} s, too little to train on {training:.1f} s and test"
        )
    return Parts(*map(corpus.subset, _cut(corpus, training, (corpus.seconds - training) / 3)))


@dataclass(frozen=True)
class Clip:
    name: str
    recording: Recording
    start: int
    length: int


def choose_clips(corpus: Corpus, speakers: Mapping[str, str], speech: Speech) -> list[Clip]:
    """Taken from the speakers in turn."""
    by_speaker: dict[str, list[Clip]] = {}
    for each in corpus.recordings:
        count = max(1, round(each.length / (speech.clip_seconds * corpus.rate)))
        length = min(each.length // count, round(speech.clip_seconds * corpus.rate))
        clips = [Clip(f"{each.name}#{number + 1}", each, number * length, length) for number in range(count)]
        by_speaker.setdefault(speakers[each.name], []).extend(clips if length >= corpus.rate else [])
    in_turn = (clip for turn in zip_longest(*by_speaker.values()) for clip in turn if clip)
    spoken = (clip for clip in in_turn if rms(corpus.read(clip.recording, clip.start, clip.length)) > _QUIETEST_CLIP)
    if len(chosen := list(islice(spoken, speech.clips))) < 2:
        raise InputError("there is too little speech to score: two clips of a second are the least")
    return chosen


def mixtures(
    recipe: Recipe, speech: Corpus, clips: Sequence[Clip], noise: Corpus, snr_db: float
) -> Iterator[tuple[Clip, Floats, Floats]]:
    """Each clip, clean and noisy. A clip meets the same stretch of a noise at every SNR and for every system."""
    for number, clip in enumerate(clips):
        clean = speech.read(clip.recording, clip.start, clip.length)
        clean = clean * np.float32(10 ** (recipe.level_db / 20) / rms(clean))
        stretch = noise_excerpt(noise, len(clean), np.random.default_rng([recipe.seed, number]))
        yield clip, clean, clean + at_snr(stretch, clean, snr_db)
