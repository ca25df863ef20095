"""A dictionary from each corpus."""

from functools import partial
from itertools import count

import numpy as np

from unhiss.base.arrays import Floats, Tensors
from unhiss.base.errors import explaining_memory
from unhiss.methods.model import Model
from unhiss.methods.nmf.dictionary import Kind, frames_of, learn, learning_steps
from unhiss.methods.nmf.settings import NmfSettings, PriorSettings
from unhiss.training.corpus import Corpus
from unhiss.training.nmf.search import search
from unhiss.training.run import TrainingProgress, TrainingRun

_EXCERPT_FRAMES = 64


def sample_frames(corpus: Corpus, size: int, settings: NmfSettings, rng: np.random.Generator) -> Floats:
    """Magnitudes of the whole corpus, or of `training_frames` drawn from all over it. Recordings have an RMS of 1."""
    hop, wanted = size // 2, settings.training_frames
    if corpus.seconds * corpus.rate <= wanted * hop:
        return frames_of(map(corpus.read, corpus.recordings), size, settings.window)
    picks = (corpus.pick(rng) for _ in range(-(-wanted // _EXCERPT_FRAMES)))
    return frames_of((corpus.excerpt(each, (_EXCERPT_FRAMES + 1) * hop, rng) for each in picks), size, settings.window)


def _dictionary(run: TrainingRun, kind: Kind, blank: Model) -> Tensors:
    if run.start and kind == "speech":
        return {name: tensor for name, tensor in run.start.tensors.items() if name.startswith(kind)}
    settings, steps = blank.settings, count(1)
    assert isinstance(settings, NmfSettings)

    def tick() -> None:
        done = next(steps) / learning_steps(settings)
        run.report(TrainingProgress(f"learning the {kind}", done if run.start else (done + (kind == "noise")) / 2))

    corpus, rng = getattr(run.training, kind), np.random.default_rng(run.seed)
    with explaining_memory("lower training_frames"):
        return learn(sample_frames(corpus, run.stft_size, settings, rng), settings, kind, rng, tick).tensors(kind)


def train(run: TrainingRun, blank: Model) -> Model:
    """When starting from a model, keep its speech dictionary and learn only the noise."""
    if isinstance(blank.settings, PriorSettings) and blank.settings.search:
        return search(run, blank, partial(_dictionary, run))
    return Model(blank.header, _dictionary(run, "speech", blank) | _dictionary(run, "noise", blank))
