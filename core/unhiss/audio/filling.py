"""Filling in samples that are lost, from the spectrum around them.

In each frame the lost samples get the values that put least power where the frame's spectrum has little: those that
minimise Σ |X|² / P. The spectrum P is then measured again, and so on (after Janssen, Veldhuis and Vries, 1986, with a
periodogram in place of their all-pole model, so that a voice's harmonics count). Long gaps come out too quiet.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhiss.audio.stft import frame_size, rfft
from unhiss.base.arrays import Floats, Samples

Indexes = NDArray[np.intp]
_CLIPPED_FRAME_SECONDS, _FRAME_SECONDS = 0.064, 0.043
_MOST_LOST = 1_000  # In a frame. The cost goes with its cube, so a frame with more is split.
_MOST_LOST_SHARE = 0.7
_RANGE = 1e-8  # Of the spectrum's powers.
_CELLS = 2**19  # Of the matrices that are solved at once.
_ROUNDS = 3
_OVERSHOOT = 0.5  # Clipped peaks rise a little in each round, so they are sent further.
_TRUST = 4  # The change that a fill makes overstates the click, by the fill's own error.


class _Frames(NamedTuple):
    """Of one size, and with about as many lost samples."""

    size: int
    starts: Indexes
    firsts: Indexes
    """Of their lost samples, among all."""
    counts: Indexes


def reach(rate: int) -> int:
    """The samples to each side that a filled one depends on."""
    return _ROUNDS * frame_size(_CLIPPED_FRAME_SECONDS, rate)


def _frames(places: Indexes, size: int) -> Iterator[_Frames]:
    """Those that hold these lost samples. They overlap by half."""
    hop = size // 2
    starts = np.unique((places // hop)[:, None] - [0, 1]) * hop
    while len(starts):
        firsts = np.searchsorted(places, starts)
        counts = np.searchsorted(places, starts + size) - firsts
        usable = counts <= _MOST_LOST_SHARE * size
        order = np.argsort(counts)
        order = order[(usable & (counts > 0) & (counts <= _MOST_LOST))[order]]
        while len(order):
            most = 1.2 * counts[order[0]] + 4
            batch = order[: max(1, min(128, int(_CELLS / most**2)))]
            batch = batch[counts[batch] <= most]
            yield _Frames(size, starts[batch], firsts[batch], counts[batch])
            order = order[len(batch) :]
        size = size // 4 * 2
        starts = np.unique(starts[usable & (counts > _MOST_LOST), None] + np.arange(3) * (size // 2))


def filled(
    signal: Samples, lost: NDArray[np.bool_], rate: int, position: int, *, clipped: bool = False, rounds: int = _ROUNDS
) -> Samples:
    """`position` puts the frames on one grid. Samples that are `clipped` can only have been further from zero."""
    size = frame_size(_CLIPPED_FRAME_SECONDS if clipped else _FRAME_SECONDS, rate)
    lead = size + position % (size // 2)
    places, result = np.flatnonzero(lost) + lead, np.pad(signal.astype(np.float64), (lead, size))
    given, batches = result[places], list(_frames(places, size))
    result[places] *= clipped
    spans, trust = np.cumsum(np.diff(places, prepend=-2) > 1) - 1, np.zeros(len(places))
    for rounds_left in reversed(range(rounds)):
        sums, weights = np.zeros((2, len(places)))
        for size, starts, firsts, counts in batches:
            window = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 1.5
            used = np.arange(counts[-1]) < counts[:, None]
            numbers = np.where(used, firsts[:, None] + np.arange(counts[-1]), firsts[:, None])
            offsets = places[numbers] - starts[:, None]
            frames = result[starts[:, None] + np.arange(size)] * window
            values = _likeliest(frames, offsets, used, given[numbers] * window[offsets], trust[numbers])
            np.add.at(sums, numbers[used], (values * window[offsets] ** 2)[used])
            np.add.at(weights, numbers[used], window[offsets[used]] ** 3)
        estimate = np.where(weights > 1e-3, sums / np.maximum(weights, 1e-3), given)
        if clipped:
            estimate += _OVERSHOOT * bool(rounds_left) * (estimate - result[places])
            estimate = np.where(estimate * given < given**2, given, estimate)
        else:  # Under a soft click the samples still say much, and a span that was no click drifts back.
            errors = np.bincount(spans, np.square(estimate - given)) / np.bincount(spans)
            trust = _TRUST / (errors[spans] + 1e-30) * (given != 0)
        result[places] = estimate
    mended = signal.copy()
    mended[lost] = result[places]
    return mended


def _likeliest(
    frames: Floats, offsets: NDArray[np.intp], used: NDArray[np.bool_], given: Floats, trust: Floats
) -> Floats:
    """The values at those offsets of each windowed frame. `trust` is one over the variance of the `given` ones."""
    spectrum, rows = rfft(frames), np.arange(len(frames))[:, None]
    power = np.square(np.abs(spectrum))
    power[:, 1:-1] = power[:, 1:-1] + 0.5 * (power[:, :-2] + power[:, 2:])
    highest = power.max(1, keepdims=True) + 1e-300
    weights, trust = 1 / (power / highest + _RANGE), trust * used * highest * frames.shape[1]
    lags = np.fft.irfft(weights)
    matrices = lags[rows[:, :, None], np.abs(offsets[:, :, None] - offsets[:, None])]
    matrices *= used[:, :, None] & used[:, None]
    diagonal = np.arange(offsets.shape[1])
    matrices[:, diagonal, diagonal] += ~used + trust
    slopes = np.fft.irfft(weights * spectrum, norm="forward")[rows, offsets] * used
    slopes += trust * (frames[rows, offsets] - given)
    values: Floats = frames[rows, offsets] - np.linalg.solve(matrices, slopes[..., None])[..., 0]
    return values
