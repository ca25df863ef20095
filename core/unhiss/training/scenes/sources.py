"""The detector's corpora, from a data folder that is laid out as the model card says."""

from pathlib import Path
from typing import IO

from unhiss.base.settings import DEFAULT_LIMITS
from unhiss.batch.unpacking import gather
from unhiss.training.corpus import Corpus, load_corpus
from unhiss.training.scenes.programmes import Sources

_RATE_HZ = 48_000
_FOLDERS = {"speech": ("speech", "speech-full", "voices"), "noise": ("noise", "music"), "rooms": ("rooms",)}
_UNHEARD_MUSIC = ("efface", "librosa", "openclonk")
_MUSIC = ("digabi", "helland", "superpowers", "tuxemon", *_UNHEARD_MUSIC)
_APPLAUSE = ("clapping/", "freesound-ibm/applause", "freesound-ibm/crowd_cheering")


def read_corpora(data: Path, store: IO[bytes]) -> dict[str, Corpus]:
    corpora = {}
    for kind, folders in _FOLDERS.items():
        with gather([data / each for each in folders]) as sources:
            corpora[kind] = load_corpus(sources, store, _RATE_HZ, kind, DEFAULT_LIMITS)
    return corpora


def _parted(corpus: Corpus, *prefixes: str) -> tuple[Corpus, Corpus]:
    """The recordings whose names do not begin so, and those that do."""
    rest, named = ([each for each in corpus.recordings if each.name.startswith(prefixes) == hit] for hit in (0, 1))
    return corpus.subset(rest), corpus.subset(named)


def _by_file(corpus: Corpus) -> tuple[Corpus, Corpus]:
    return corpus.subset(each for n, each in enumerate(corpus.recordings) if n % 6), corpus.subset(
        corpus.recordings[::6]
    )


def split_sources(speech: Corpus, noise: Corpus, rooms: Corpus) -> tuple[Sources, Sources]:
    """To train on, and to test on. They share no speaker, singer, source of music or recording of noise."""
    speech, singing = _parted(speech, "singing/")
    speech, laughter = _parted(speech, "laughter/")
    noise, music = _parted(noise, *(f"{each}/" for each in _MUSIC))
    noise, applause = _parted(noise, *_APPLAUSE)
    parts = (
        speech.split(),
        _by_file(noise),
        _by_file(rooms),
        _parted(music, *_UNHEARD_MUSIC),
        _parted(singing, "singing/f9/", "singing/m11/"),
        _by_file(applause),
        _by_file(laughter),
    )
    training, held_out = (Sources(*each) for each in zip(*parts, strict=True))
    return training, held_out
