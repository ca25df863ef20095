"""Where a network's examples come from: mixed afresh, taken from pairs, or in part rehearsed."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from unhiss.audio.stft import stft
from unhiss.methods.neural.settings import NeuralSettings
from unhiss.methods.table import find_method
from unhiss.training.mixing import paired_excerpt
from unhiss.training.run import Material, Rehearsal
from unhiss.training.scenes.maker import Scene, SceneMaker

SceneSource = Callable[[Generator], Scene]


def scene_source(material: Material, settings: NeuralSettings, stft_size: int) -> SceneSource:
    """The share `variety` of its scenes is varied, and the rest have the material as it is."""
    if not (material.paired or material.rehearsal):
        return SceneMaker(material, settings, stft_size).make
    plain: SceneSource
    varied: SceneSource
    all_varied = settings.model_copy(update={"variety": 1})
    if material.rehearsal:
        plain = SceneMaker(material, settings.model_copy(update={"variety": 0}), stft_size).make
        varied = _rehearsed(material.rehearsal, all_varied, stft_size)
    else:
        maker = SceneMaker(material, all_varied, stft_size)
        plain, varied = _paired(material, maker.length, settings, stft_size), maker.make
    return lambda rng: varied(rng) if rng.random() < settings.variety else plain(rng)


def _paired(material: Material, length: int, settings: NeuralSettings, stft_size: int) -> SceneSource:
    def make(rng: Generator) -> Scene:
        parts = paired_excerpt(material, material.speech.draw(rng), length, rng)
        speech, noise = (stft(np.resize(each, length), stft_size, settings.window) for each in parts)
        return Scene(speech, noise)

    return make


def _rehearsed(rehearsal: Rehearsal, settings: NeuralSettings, stft_size: int) -> SceneSource:
    """The target is what the model makes of a scene. The true speech would pull it towards these few voices."""
    scenes, model = SceneMaker(rehearsal.material, settings, stft_size), rehearsal.model
    enhancer = find_method(model.header.method).maths.load(model.header, model.settings, model.tensors, "cpu")

    def make(rng: Generator) -> Scene:
        scene = scenes.make(rng)
        noisy = scene.speech + scene.noise
        kept = enhancer.clean(noisy[None])[0]
        return replace(scene, speech=kept, noise=noisy - kept)

    return make
