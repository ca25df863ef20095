"""Makes a masknet of another size from one that is trained, to go on training from.

Usage: resize.py MODEL OUTPUT KEY=VALUE...   The keys are settings, and sample_rate.

A model that grows computes what it did, except above its old band. One that loses blocks, a branch or
inner_channels needs training.
"""

import re
import sys

import numpy as np

import unhiss
from unhiss.audio.stft import frame_size
from unhiss.base.arrays import Tensors
from unhiss.methods.neural.int8 import RANGES
from unhiss.methods.neural.masknet import Masknet, shapes
from unhiss.training.neural.network import first_weights, grown
from unhiss_cli.train import parse_assignments


def strongest(tensors: Tensors, count: int) -> Tensors:
    """With only that many units inside each local block of the trunk: those with the largest weights in and out."""
    kept = dict(tensors)
    for block in (found[1] for name in tensors if (found := re.fullmatch(r"(blocks\.\d+)\.spread\.weight", name))):
        spread, mix = (tensors[f"{block}.{layer}.weight"] for layer in ("spread", "mix"))
        strength = np.square(spread).sum((1, 2, 3)) * np.square(mix).sum((0, 2, 3))
        units = np.sort(np.argsort(-strength)[:count])
        kept |= {name: each[units] for name, each in tensors.items() if re.match(rf"{block}\.(spread|gate)\.", name)}
        kept[f"{block}.mix.weight"] = mix[:, units]
    return kept


model, changes = unhiss.load_model(sys.argv[1]), parse_assignments(sys.argv[3:])
rate = changes.pop("sample_rate", model.header.sample_rate)
band = {"sample_rate": rate, "stft_size": frame_size(model.frame_seconds, rate), "band_hz": None, "validation": None}
resized = unhiss.Model(model.header.model_copy(update=band)).with_settings(**changes)
inner = resized.settings.inner_channels or resized.settings.channels
tensors = grown(strongest(model.tensors, inner), first_weights(Masknet(resized.header, resized.settings), seed=0))
if resized.settings.int8:  # Training measures them anew.
    tensors[RANGES] = np.resize(
        model.tensors.get(RANGES, np.float32(0)), shapes(resized.header, resized.settings)[RANGES]
    )
unhiss.Model(resized.header, tensors).save(sys.argv[2])
