"""Finding clicks, crackle and dropouts.

A click is over within a few milliseconds, and has nothing like it on either side: a plosive and a drum ring on, and a
voice's pulses come in rows. Only where clicks are many is a finer search made, which also finds those inside words.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unhiss.audio.level import TINY, local_maximum, local_mean, runs, widened
from unhiss.audio.stft import frame_size, istft, stft
from unhiss.base.arrays import Floats, Samples

Mask = NDArray[np.bool_]
# In blocks of a millisecond.
SURROUNDINGS = 1_000
_OWN, _SIDE, _LONGEST_CLICK, _LONGEST_DROPOUT, _PERIOD = 2, 9, 4, 10, 16
# In power. A mouth's own clicks stand out by up to 300, but seldom come three at a time.
_STANDS_OUT, _CRACKLE_STANDS_OUT, _ALONE_STANDS_OUT = 30, 100, 400
_WHITENED_STANDS_OUT, _OVER_PULSES, _EXTENT = 12, 3, 3
_LOUD, _AUDIBLE = 0.6, 0.1  # Against the RMS of the surroundings.
_MANY, _CRACKLE = 3, 10
_WHITENING_SECONDS, _WHITENING_BINS = 0.021, 6
_DROPOUT_DEPTH = 1e-5


class Suspects(NamedTuple):
    """A value for each block."""

    size: int
    clicks: Mask
    crowded: Mask
    dropouts: Mask
    level: Floats


def _block_powers(signal: Samples, size: int) -> Floats:
    blocks = signal[: len(signal) // size * size].reshape(-1, size)
    power: Floats = np.einsum("ij,ij->i", blocks, blocks) / size
    return power


def _sides(power: Floats, gap: int, radius: int) -> tuple[Floats, Floats]:
    """The highest power before and after each block, beyond a gap."""
    shift = gap + radius + 1
    highest = local_maximum(np.pad(power, shift, constant_values=np.inf), radius)
    return highest[: -2 * shift], highest[2 * shift :]


def _count_around(mask: Mask) -> NDArray[np.intp]:
    starts, blocks = runs(mask)[:, 0], np.arange(len(mask))
    return np.searchsorted(starts, blocks + SURROUNDINGS) - np.searchsorted(starts, blocks - SURROUNDINGS)


def block_size(rate: int) -> int:
    return round(rate / 1000)


def suspects(signal: Samples, rate: int) -> Suspects | None:
    """Every recording pays for this, so it is little more than a second difference. The signal begins at a block."""
    size = block_size(rate)
    if len(signal) < 4 * _SIDE * size:
        return None
    slope = np.diff(signal)
    power, rough = _block_powers(signal[1:-1], size), _block_powers(np.diff(slope), size)
    beside = np.maximum(*_sides(rough, _OWN, _SIDE))
    sharp = (rough > _STANDS_OUT * beside + TINY) & ~widened(power == 0, _OWN)  # The edge of silence is a cut.
    dropouts = power < _DROPOUT_DEPTH * np.minimum(*_sides(power, 0, _LONGEST_DROPOUT // 2))
    if not sharp.any() and not dropouts.any():
        return None
    level = np.sqrt(local_mean(power.astype(np.float64), power > 0, SURROUNDINGS))
    places = np.flatnonzero(sharp)
    heights, clicks, crackle = np.ptp(signal[size * places[:, None] + np.arange(size + 2)], axis=1), sharp.copy(), sharp
    clicks[places] = heights > _LOUD * level[places]
    crackle[places] = (heights > _AUDIBLE * level[places]) & (rough > _CRACKLE_STANDS_OUT * beside)[places]
    crowded = np.zeros(len(power), bool)
    if len(places) >= _MANY:
        many = (_count_around(clicks) >= _MANY) & (_count_around(crackle) >= _MANY - 1)
        crowded = many | (_count_around(crackle) >= _CRACKLE)
    return Suspects(size, clicks & (crowded | (rough > _ALONE_STANDS_OUT * beside)), crowded, dropouts, level)


def _whitened(signal: Samples, rate: int) -> Floats:
    spectrum = stft(signal / np.abs(signal).max(), frame_size(_WHITENING_SECONDS, rate))
    power = np.square(np.abs(spectrum)).T
    outline = local_mean(power, np.ones(len(power), bool), _WHITENING_BINS).T
    return istft(spectrum / np.sqrt(outline + 1e-7 * outline.max(1, keepdims=True) + 1e-20), len(signal))


def click_samples(signal: Samples, found: Suspects, rate: int, position: int) -> Mask:
    """Exactly which samples the clicks cover."""
    size, lost, hop = found.size, np.zeros(len(signal), bool), frame_size(_WHITENING_SECONDS, rate) // 2
    for first, last in runs(widened(found.clicks | found.crowded, 4 * _SIDE)):
        start = first * size + -(position + first * size) % hop  # Frames lie on one grid.
        part = signal[start : last * size]
        if len(part) < 2 * _SIDE * size or not part.any():
            continue
        white = _whitened(part, rate)
        energy = local_mean(np.square(white), np.ones(len(white), bool), max(1, size // 16))
        blocks = np.pad(_block_powers(np.pad(white, (start % size, size)), size), _SIDE, mode="reflect")
        usual = np.median(sliding_window_view(blocks, 2 * _SIDE + 1), axis=1)
        ratio = energy / (np.repeat(usual, size)[start % size :][: len(white)] + 1e-12)
        spans = runs(widened(ratio > _EXTENT, max(1, size // 16)))
        for begin, end in spans[np.maximum.reduceat(ratio, spans[:, 0]) > _WHITENED_STANDS_OUT] if len(spans) else ():
            near = slice(max(0, (start + begin) // size - 1), (start + end) // size + 1)
            if end - begin > _LONGEST_CLICK * size or not (found.clicks[near].any() or found.crowded[near].any()):
                continue
            sides = energy[max(0, begin - _PERIOD * size) : begin], energy[end : end + _PERIOD * size]
            if energy[begin:end].max() > _OVER_PULSES * min(each.max(initial=0) for each in sides):
                lost[start + begin : start + end] = True
    return lost


def dropout_samples(signal: Samples, found: Suspects) -> Mask:
    """Where a sound that is far above the samples' own steps falls silent for a moment."""
    size, lost = found.size, np.zeros(len(signal), bool)
    for first, last in runs(found.dropouts):
        start = max(0, (first - _LONGEST_DROPOUT) * size)
        around = signal[start : (last + _LONGEST_DROPOUT) * size]
        steps, loudness = np.abs(np.diff(around)), around.std()
        if loudness < 16 * steps[steps > 0].min(initial=np.inf) or loudness < _AUDIBLE * found.level[first]:
            continue
        for begin, end in runs(np.abs(around) < 0.005 * loudness, size):
            sides = around[max(0, begin - 2 * size) : begin], around[end : end + 2 * size]
            if end - begin <= _LONGEST_DROPOUT * size and all(
                len(each) and each.std() > 0.1 * loudness for each in sides
            ):
                lost[start + begin : start + end] = True
    return lost


def is_audible(change: Floats, found: Suspects, starts: NDArray[np.intp]) -> Mask:
    """Whether the repair of each span, which changes the samples by so much, was worth making."""
    blocks = np.minimum(starts // found.size, len(found.level) - 1)
    audible: Mask = change > np.where(found.crowded[blocks], _AUDIBLE / 2, _LOUD / 2) * found.level[blocks]
    return audible
