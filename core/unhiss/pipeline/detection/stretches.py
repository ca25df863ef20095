"""From the detector's chances to the stretches that are kept.

Music under talk goes with the noise, also in the talk's pauses, where keeping it would make it pump. Music that is as
loud as the talk stays.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhiss.audio.level import local_mean, runs, widened
from unhiss.base.arrays import Floats
from unhiss.pipeline.detection.detector import Heard
from unhiss.pipeline.detection.features import step_power
from unhiss.pipeline.detection.frames import FRAMES_A_STEP
from unhiss.pipeline.report import EventKind

Mask = NDArray[np.bool_]
_KINDS: tuple[EventKind, ...] = ("music", "singing", "applause", "laughter")
# In steps of 64 ms.
_GROWTH = 32
_LONGEST_HOLE, _SHORTEST, _LONGEST_PAUSE_IN_A_BED = 24, 14, 56
REACH = _LONGEST_PAUSE_IN_A_BED + _LONGEST_HOLE
_ENOUGH = {8: 0.8, 24: 0.5, 48: 0.16}  # A radius, and the mean chance within it.
_POSSIBLE, _UNLIKELY = 0.02, 0.3
_OVER_A_BED = 5  # In power.
# In frames of 16 ms.
_FLOOR_FRAMES, _EDGE_FRAMES, _PAUSE_FRAMES = 190, 50, 10
_SHORT_FADE, _LONG_FADE = 0.6, 16.0


class Stretch(NamedTuple):
    kind: EventKind
    first: float
    """In frames."""
    last: float
    fades: tuple[float, float]


def _mean(values: Floats, radius: int) -> Floats:
    return local_mean(values, np.ones(len(values), bool), radius)


def _content(heard: Heard) -> Floats:
    chance: Floats = np.minimum(1, heard.music + heard.singing + heard.applause + heard.laughter)
    return chance


def _under_talk(heard: Heard, steps: slice) -> bool:
    return bool((np.minimum(1, heard.music + heard.applause)[steps] * heard.talk[steps]).sum() > _LONGEST_HOLE / 3)


def has_a_bed(heard: Heard, step: int) -> bool:
    """Whether the talk around that step has music under it."""
    return _under_talk(heard, slice(max(0, step - _GROWTH), step + _GROWTH))


def _is_in_a_bed(heard: Heard, power: Floats, first: int, last: int) -> bool:
    """Under talk a soft bed is hard to hear. Its level in the pause gives it away."""
    own, sides = slice(first, last), (slice(max(0, first - _LONGEST_HOLE), first), slice(last, last + _LONGEST_HOLE))
    is_music = heard.music[own].sum() > (heard.applause + heard.laughter + heard.singing)[own].sum()
    return all(
        _under_talk(heard, each)
        or (is_music and (power * heard.talk)[each].sum() > _OVER_A_BED * _LONGEST_HOLE * power[own].mean())
        for each in sides
    )


def kept_steps(heard: Heard, power: Floats) -> Mask:
    """`power` is that of each step."""
    content = _content(heard)
    alone = content * (1 - heard.talk)
    # The longer it goes on, the less sure each moment needs to be.
    certain = np.any([_mean(alone, radius) > enough for radius, enough in _ENOUGH.items()], axis=0)
    possible = (_mean(content, 2) > _POSSIBLE) & (heard.talk < 0.5)
    near, kept = widened(certain, _GROWTH), np.zeros(len(content), bool)
    for first, last in runs(possible & near):
        kept[first:last] = certain[first:last].any()
    for first, last in runs(~kept):
        if first and last < len(kept) and last - first <= _LONGEST_HOLE:
            kept[first:last] = heard.talk[first:last].mean() < 0.5 or content[first:last].mean() > 0.5
    for first, last in runs(kept):
        in_a_bed = _is_in_a_bed(heard, power, first, last)
        kept[first:last] = last - first >= (_LONGEST_PAUSE_IN_A_BED if in_a_bed else _SHORTEST)
    return kept


def _end(level: Floats, talk: Mask, content: Floats, last: int) -> tuple[float, float]:
    """Where the sound that ends near a frame sinks into the noise, and the length of its fade. Steps are too coarse."""
    start = max(0, last - _FLOOR_FRAMES)
    around = level[start : last + _FLOOR_FRAMES]
    floor = float(_mean(around, 3).min())
    if last < len(level) and around[: last - start].mean() > 6 * floor:
        pauses = [(start + a, start + b) for a, b in runs(around <= 3 * floor, _PAUSE_FRAMES)]
        # A soft passage of the music itself is no pause.
        past = min(last + _PAUSE_FRAMES, len(level))
        ending = [a for a, b in pauses if b >= past or (b > last - _EDGE_FRAMES and content[a:b].mean() < _UNLIKELY)]
        near = [a for a in ending if start < a < last + _EDGE_FRAMES]
        if near and not talk[last : near[0]].any():
            is_cut = level[max(0, near[0] - 8) : near[0]].max() > 20 * floor
            return (near[0] - 0.6, _SHORT_FADE) if is_cut else (near[0] - _LONG_FADE / 4, _LONG_FADE)
    return (len(level), 0) if last > len(level) - _EDGE_FRAMES and not talk[last:].any() else (last, _LONG_FADE)


def find_stretches(heard: Heard, power: Floats) -> list[Stretch]:
    stretches = []
    level, talk, final = power[:, 1:].sum(1), np.repeat(heard.talk > 0.5, FRAMES_A_STEP), len(power) - 1
    content = np.repeat(_content(heard), FRAMES_A_STEP)
    for first, last in runs(kept_steps(heard, step_power(power))):
        kind = max(_KINDS, key=lambda name: getattr(heard, name)[first:last].sum())
        backwards, fade_in = _end(level[::-1], talk[::-1], content[::-1], len(level) - first * FRAMES_A_STEP)
        end, fade_out = _end(level, talk, content, last * FRAMES_A_STEP)
        if end > final - backwards:
            stretches.append(Stretch(kind, final - backwards, end, (fade_in, fade_out)))
    return stretches
