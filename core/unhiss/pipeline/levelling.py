"""The gains that bring every turn of a conversation to one level. Arrays have a value for each step of 64 ms.

A level that is smoothed over time lags at each change of speaker. So the speech is cut into turns of one level each,
by the cheapest path through all levels, where a change costs less in a pause.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from unhiss.audio.level import TINY, local_maximum, local_mean, local_minimum, runs, widened
from unhiss.base.arrays import Floats

Mask = NDArray[np.bool_]
MOST_LIFT_DB = 30
_RANGE_DB = 40  # What lies further under the loudest speech is a breath, or the next room.
_LEVEL_STEP_DB = 1.5
# In dB times steps: a change by 10 dB pays after half a second in a pause, and after a second inside a phrase.
_CHANGE_IN_A_PAUSE, _CHANGE_IN_A_PHRASE = 70, 150
_PAUSE, _HOLD, _LONGEST_GAP, _SHORTEST_TURN = 3, 3, 8, 5
_SAME_SOUND_DB, _BLEED_DB = 12, 6


def _db(power: Floats) -> Floats:
    level: Floats = 10 * np.log10(power + TINY)
    return level


def _mean(values: Floats, radius: int) -> Floats:
    return local_mean(values, np.ones(len(values), bool), radius)


def speech_level_db(power: Floats) -> float:
    """Of steps of speech, with the soft ones gated out as in BS.1770."""
    return float(_db(power[power >= power.mean() / 10].mean(keepdims=True))[0])


def _turn_starts(peaks_db: Floats, after_pause: Mask) -> list[int]:
    levels = np.arange(peaks_db.min(), peaks_db.max() + _LEVEL_STEP_DB, _LEVEL_STEP_DB)
    costs, began = np.zeros(len(levels)), np.zeros(len(levels), np.intp)
    earlier = np.zeros(len(peaks_db) + 1, np.intp)  # Where the turn began that a change at each step would end.
    changes = np.where(after_pause, _CHANGE_IN_A_PAUSE, _CHANGE_IN_A_PHRASE).tolist()
    for step, (peak, change) in enumerate(zip(peaks_db.tolist(), changes, strict=True)):
        best = costs.argmin()
        earlier[step], changed = began[best], costs[best] + change
        began[costs > changed] = step
        costs = np.minimum(costs, changed) + np.abs(levels - peak)
    starts = [len(peaks_db), int(began[costs.argmin()])]
    while starts[-1]:
        starts.append(int(earlier[starts[-1]]))
    return starts[::-1]


def gains_db(power: Floats, speech: Mask, kept: Mask, target_db: float) -> Floats:
    """Pauses are never lifted, and what is kept keeps its level."""
    gains, steps = np.zeros(len(power)), np.flatnonzero(speech)
    if len(steps) < _SHORTEST_TURN:
        return gains
    peaks = _db(local_maximum(_mean(power, 1), 1))[steps]
    turns = _turn_starts(peaks, np.diff(steps, prepend=0) > _PAUSE)
    of_speech = np.zeros(len(steps))
    for first, last in pairwise(turns):
        lift = min(MOST_LIFT_DB, target_db - speech_level_db(power[steps[first:last]]))
        of_speech[first:last] = lift if last - first >= _SHORTEST_TURN else min(lift, 0)
    # Between two turns the gain changes half-way, and it comes down early for the louder one.
    gains = of_speech[np.searchsorted((steps[1:] + steps[:-1]) / 2, np.arange(len(power)))]
    talking = widened(speech, _HOLD)
    for first, last in runs(~talking):
        if last - first > _LONGEST_GAP - 2 * _HOLD:
            gains[first:last] = np.minimum(gains[first:last], 0)
    gains[kept] = 0
    return _mean(local_minimum(gains, 1), 1)


def audible(power: Floats, speech: Mask) -> Mask:
    return speech & (_db(power) > np.quantile(_db(power[speech]), 0.95) - _RANGE_DB) if speech.any() else speech


def microphones(power: Floats, speech: Mask) -> list[list[int]]:
    """Of (steps, channels): the groups of channels that rise and fall together, and so need one gain."""
    levels, groups = _db(_mean(power, 2)), list[list[int]]()
    for channel in range(power.shape[1]):
        for group in groups:
            spoken = speech[:, [channel, group[0]]].any(1)
            differences = (levels[:, channel] - levels[:, group[0]])[spoken]
            if not spoken.any() or np.ptp(np.quantile(differences, [0.03, 0.97])) < _SAME_SOUND_DB:
                group.append(channel)
                break
        else:
            groups.append([channel])
    return groups


def own_speech(power: Floats, speech: Mask) -> Mask:
    """Of (steps, microphones): the speech that is not another's, bleeding in."""
    levels = _db(_mean(power, 2))
    for each, spoken in zip(levels.T, speech.T, strict=True):
        each -= np.quantile(each[spoken], 0.9) if spoken.any() else np.inf
    own: Mask = speech & (levels >= np.where(speech, levels, -np.inf).max(1, keepdims=True) - _BLEED_DB)
    return own
