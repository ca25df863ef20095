"""Filling in samples that are lost, from the spectrum around them.

In each frame the lost samples get the values that put least power where the frame's spectrum has little: those that
minimise Σ |X|² / P. The spectrum P is then measured again, and so on (after Janssen, Veldhuis and Vries, 1986, with a
periodogram in place of their all-pole model, so that a voice's harmonics count). Long gaps come out too quiet.
"""

import numpy as np
from numpy.typing import NDArray

from unhiss.audio.stft import frame_size, rfft
from unhiss.base.arrays import Floats, Samples

_FRAME_SECONDS = 0.043
_HOPS_A_FRAME = 2
_MOST_LOST_SHARE = 0.5
_RANGE = 1e-8  # Of the spectrum's powers.
_CELLS = 2**19  # Of the matrices that are solved at once.
_ROUNDS = 3
_TRUST = 4  # The change that a fill makes overstates the click, by the fill's own error.


def reach(rate: int) -> int:
    """The samples to each side that a filled one depends on."""
    return _ROUNDS * frame_size(_FRAME_SECONDS, rate)


def filled(
    signal: Samples, lost: NDArray[np.bool_], rate: int, position: int, *, clipped: bool = False, rounds: int = _ROUNDS
) -> Samples:
    """`position` puts the frames on one grid. Samples that are `clipped` can only have been further from zero."""
    size = frame_size(_FRAME_SECONDS, rate)
    hop = size // _HOPS_A_FRAME
    lead = size + position % hop
    places = np.flatnonzero(lost) + lead
    starts = np.unique((places // hop)[:, None] - np.arange(_HOPS_A_FRAME)) * hop
    firsts = np.searchsorted(places, starts)
    counts = np.searchsorted(places, starts + size) - firsts
    order = [each for each in np.argsort(counts) if counts[each] <= _MOST_LOST_SHARE * size]
    window = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 1.5
    result = np.pad(signal.astype(np.float64), (lead, size))
    given = result[places].copy()
    result[places] *= clipped
    spans, trust = np.cumsum(np.diff(places, prepend=-2) > 1) - 1, np.zeros(len(places))
    for _ in range(rounds):
        sums, weights, done = np.zeros(len(places)), np.zeros(len(places)), 0
        while done < len(order):
            batch = _alike(order, counts, done)
            done += len(batch)
            numbers = firsts[batch, None] + np.arange(counts[batch[-1]])
            used = numbers < (firsts + counts)[batch, None]
            offsets = np.where(used, places[numbers.clip(max=len(places) - 1)] - starts[batch, None], 0)
            frames = result[starts[batch, None] + np.arange(size)] * window
            known = numbers.clip(max=len(places) - 1)
            values = _likeliest(frames, offsets, used, given[known] * window[offsets], trust[known])
            sums += np.bincount(numbers[used], (values * window[offsets] ** 2)[used], len(places))
            weights += np.bincount(numbers[used], window[offsets[used]] ** 3, len(places))
        estimate = np.where(weights > 1e-3, sums / np.maximum(weights, 1e-3), given)
        result[places] = np.where(clipped & (estimate * given < given**2), given, estimate)
        if not clipped:  # Under a soft click the samples still say much, and a span that was no click drifts back.
            errors = np.bincount(spans, np.square(estimate - given)) / np.bincount(spans)
            trust = _TRUST / (errors[spans] + 1e-30) * (given != 0)
    mended = signal.copy()
    mended[lost] = result[places]
    return mended


def _alike(order: list[np.intp], counts: NDArray[np.intp], first: int) -> NDArray[np.intp]:
    """The next frames, as far as they have about as many lost samples."""
    most = 1.2 * counts[order[first]] + 4
    batch = np.array(order[first : first + max(1, min(128, int(_CELLS / most**2)))])
    return np.compress(counts[batch] <= most, batch)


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
