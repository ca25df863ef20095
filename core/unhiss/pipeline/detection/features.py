"""What the detector sees of each step of time. Nothing depends on the level.

Half an hour of music is too little to learn from a spectrum what a note is, so that is measured: how far partials
stand out, and how long they stay where they are.
"""

from functools import cache

import numpy as np

from unhiss.audio.level import local_mean, local_minimum
from unhiss.base.arrays import Floats
from unhiss.pipeline.detection.frames import BINS, FRAMES_A_STEP

RADIUS = 32
"""In steps."""
_BANDS, _WIDE_BANDS, _PITCH_RANGES = 28, 7, 8
_LAGS = (1, 2, 4, 8, 24)
_PITCH_BINS = 80
_FLOOR = 1e-8  # In power, under the local level.
SIZE = 2 * _BANDS + (2 + len(_LAGS)) * _WIDE_BANDS + _PITCH_RANGES + 2


@cache
def _bands(count: int) -> Floats:
    """(bins, count): triangles on a scale like the ear's, each of which adds up to one."""
    centres = np.geomspace(2 + 16, BINS - 8 + 16, count) - 16
    weights = np.stack([np.interp(np.arange(BINS), centres, row) for row in np.eye(count)], axis=1)
    weights[:2] = 0  # An offset, and rumble.
    shares: Floats = (weights / weights.sum(0)).astype(np.float32)
    return shares


@cache
def _fine_structure() -> Floats:
    """(bins, bins): takes the mean of its neighbours from each bin."""
    near = np.abs(np.arange(BINS)[:, None] - np.arange(BINS)) <= 4
    weights: Floats = (np.eye(BINS) - near / near.sum(0)).astype(np.float32)
    return weights


@cache
def _combs() -> Floats:
    """(bins, pitches) for the harmonics of pitches from 75 to 750 Hz."""
    spacings = np.geomspace(2.4, 24, 16 * _PITCH_RANGES)
    combs: Floats = (np.cos(2 * np.pi * np.arange(_PITCH_BINS)[:, None] / spacings) / _PITCH_BINS).astype(np.float32)
    return combs


def step_power(power: Floats) -> Floats:
    """(frames, bins) to the power of each step, rumble aside."""
    steps: Floats = power[:, 2:].sum(1).reshape(-1, FRAMES_A_STEP).mean(1)
    return steps


def features(power: Floats) -> Floats:
    """(frames, bins) to (steps, SIZE). Bins that are missing at the top count as empty."""
    bins, total = power.shape[1], step_power(power)[:, None]
    live = total[:, 0] > 0
    typical = local_mean(total, live, RADIUS) / BINS + np.float32(1e-25)
    steps = np.full((len(total), BINS), _FLOOR, np.float32)
    steps[:, :bins] += power.reshape(-1, FRAMES_A_STEP, bins).mean(1) / typical
    wide = _bands(_WIDE_BANDS)

    levels = np.log(steps @ _bands(_BANDS))
    absolute = np.where(live[:, None], levels + np.log(typical), np.inf)
    over_floor = np.minimum(absolute - local_minimum(np.minimum(absolute, 99), RADIUS), 14) * live[:, None]
    frames = (power @ wide[:bins]).reshape(len(steps), FRAMES_A_STEP, -1) / typical[:, None] + _FLOOR
    roughness = np.log(frames.mean(1)) - np.log(frames).mean(1)

    fine = np.log(steps) @ _fine_structure()
    contrast = np.square(fine) @ wide + 0.01
    pitches = (fine[:, :_PITCH_BINS] @ _combs()).reshape(len(steps), _PITCH_RANGES, -1).max(2)
    columns = [0.25 * levels + 1, 0.3 * over_floor - 1, 2 * np.sqrt(np.abs(roughness)) - 1, np.log(contrast) + 1]
    for lag in _LAGS:
        likeness = np.zeros_like(contrast)
        if len(steps) > lag:
            alike = (fine[lag:] * fine[:-lag]) @ wide / np.sqrt(contrast[lag:] * contrast[:-lag])
            likeness[lag // 2 :][: len(alike)] = alike
        columns.append(2.5 * likeness - 0.5)
    level = np.log(total / (typical * BINS) + _FLOOR)
    return np.concatenate([*columns, 3 * pitches - 0.5, 0.3 * level + 0.5, live[:, None]], axis=1, dtype=np.float32)
