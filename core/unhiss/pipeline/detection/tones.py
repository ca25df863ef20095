"""Finding key tones, beeps and ring-back. They start, hold their pitch and level as no voice can, and stop."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhiss.audio.level import TINY, local_mean, runs
from unhiss.base.arrays import Floats, Spectrum

_ROWS_HZ, _COLUMNS_HZ = np.array([697, 770, 852, 941]), np.array([1209, 1336, 1477, 1633])
_KEY_TOLERANCE = 0.02  # ITU-T Q.24 has receivers take 1.5% and refuse 3.5%.
_KEY_TWIST = 12  # In power, between a key's two parts.
_BAND_HZ = (290, 3_750)
_KEY_FRAMES, _BEEP_FRAMES, _RING_FRAMES = 3, 5, 16
LONGEST_FRAMES = 400  # One that goes on for longer is a whine, unless there is nothing else.
_ALONE = 0.997
_EDGE_FRAMES, _EDGE_FALL = 4, 8
_STEADINESS = 0.988


class Tone(NamedTuple):
    first: int
    """In frames."""
    last: int
    hz: tuple[float, ...]
    """The strongest first."""
    is_key: bool
    is_clean: bool
    """There is next to nothing beside it."""


def _peaks(power: Floats, low: int, high: int) -> tuple[Floats, Floats]:
    """In each frame, the place of the strongest peak between two bins, and its power with its skirts."""
    bins = power[:, low:high].argmax(1) + low
    around = power[np.arange(len(power))[:, None], bins[:, None] + np.arange(-1, 2)]
    below, at, above = np.log(around.T + TINY)
    return bins + np.clip(0.5 * (below - above) / np.minimum(below - 2 * at + above, -1e-6), -1, 1), around.sum(1)


def _keys(power: Floats, bin_hz: float, total: Floats) -> Iterator[tuple[int, int, list[int]]]:
    keys, fits, places, strengths = np.zeros(len(power), np.intp), total > 0, [], []
    for group in (_ROWS_HZ, _COLUMNS_HZ):
        place, strength = _peaks(power, round(group[0] / bin_hz) - 1, round(group[-1] / bin_hz) + 2)
        errors = np.abs(place[:, None] * bin_hz / group - 1)
        keys, fits = 4 * keys + errors.argmin(1), fits & (errors.min(1) < _KEY_TOLERANCE)
        places.append(place)
        strengths.append(strength)
    weaker, stronger = np.minimum(*strengths), np.maximum(*strengths)
    fits &= (stronger < _KEY_TWIST * weaker) & (weaker + stronger > 0.2 * total)
    for first, last in runs(fits[1:] & fits[:-1] & (keys[1:] == keys[:-1]), _KEY_FRAMES - 1):
        bins = [round(float(np.median(each[first : last + 1]))) for each in places]
        mean = power[first : last + 1].mean(0)
        others = mean[round(550 / bin_hz) : round(2_200 / bin_hz)].copy()
        for each in bins:
            others[each - round(550 / bin_hz) - 2 :][:5] = 0
        if 3 * others.max() < mean[bins].min():  # A voice has more harmonics than two.
            yield first, last + 1, bins


def _is_steady(course: Spectrum) -> bool:
    """Of one bin over some frames: it holds one sine or, given long enough to tell, two that beat."""
    course = course.astype(np.complex128)
    lines = np.square(np.abs(np.fft.fft(course, 16 * len(course))))
    if lines.max() > _STEADINESS * len(course) * np.vdot(course, course).real:
        return True
    if len(course) < _RING_FRAMES:
        return False
    lines = np.square(np.abs(np.fft.fft(course * np.hanning(len(course)))))
    total = lines.sum()
    for _ in range(2):
        lines[(lines.argmax() + np.arange(-2, 3)) % len(lines)] = 0
    return bool(lines.sum() < total * min(0.08, 0.001 * len(course)))


def _is_flat(level: Floats, factor: float) -> NDArray[np.bool_]:
    return (level[1:] < factor * level[:-1]) & (level[:-1] < factor * level[1:])


def _beeps(
    spectrum: Spectrum, power: Floats, low: int, high: int, total: Floats
) -> Iterator[tuple[int, int, list[int]]]:
    place, strength = _peaks(power, low, high)
    # Ring-back's two parts take turns at being the stronger, up to 140 Hz apart.
    held = (np.abs(np.diff(place)) < 5) & (
        np.minimum(strength / (total + TINY), np.roll(strength / (total + TINY), -1))[:-1] > 0.25
    )
    # They also beat, which a mean of three frames evens out.
    flat = _is_flat(total, 1.7) | _is_flat(local_mean(total, total > 0, 1), 1.25)
    found = runs(held & flat, _BEEP_FRAMES - 1)
    # What has no silence at its pitch on both sides is speech, and nearly all of these are.
    for first, last in found[_stand_alone(power, found, place, strength / (total + TINY))]:
        peak = low + int(power[first : last + 1, low:high].mean(0).argmax())
        inner = slice(first + 1, last) if last - first > _BEEP_FRAMES else slice(first, last + 1)
        if _is_steady(spectrum[inner, peak]):
            yield first, last + 1, [peak]


def _stand_alone(power: Floats, found: NDArray[np.intp], place: Floats, share: Floats) -> NDArray[np.bool_]:
    first, last = found.T
    middle = (first + last) // 2
    bins, reach = np.rint(place[middle]).astype(np.intp), np.arange(1, _EDGE_FRAMES)
    quiet = []
    for frames in (first[:, None] - reach, last[:, None] + reach):
        beside = power[frames.clip(0, len(power) - 1), bins[:, None]] * ((frames >= 0) & (frames < len(power)))
        quiet.append(_EDGE_FALL * beside.min(1) < power[middle, bins])
    alone: NDArray[np.bool_] = (quiet[0] & quiet[1] & (last - first < LONGEST_FRAMES)) | (share[middle] > _ALONE)
    return alone


def find_tones(spectrum: Spectrum, power: Floats, bin_hz: float) -> list[Tone]:
    low, high = (round(each / bin_hz) for each in _BAND_HZ)
    total, tones = power[:, low - 1 : high + 1].sum(1), []
    for first, last, bins in (*_keys(power, bin_hz, total), *_beeps(spectrum, power, low, high, total)):
        mean = power[first:last].mean(0)
        sounding = power[:, bins].sum(1) > 0.1 * mean[bins].sum()
        first -= int(sounding[max(0, first - _EDGE_FRAMES) : first][::-1].cumprod().sum())
        last += int(sounding[last : last + _EDGE_FRAMES].cumprod().sum())
        # Its other parts, and its overtones, begin and end with it.
        beside = power[[max(0, first - 2), min(len(power) - 1, last + 1)]].min(0)
        stands_out = (mean > 10 * np.maximum(np.median(mean), beside)) & (mean > 0.003 * mean.max())
        is_peak = (mean > np.roll(mean, 1)) & (mean >= np.roll(mean, -1))
        parts = sorted(
            {*bins, *np.flatnonzero(stands_out & is_peak)[:12].tolist()} - {0, len(mean) - 1},
            key=lambda each: -mean[each],
        )
        places = [float(_peaks(mean[None], each, each + 1)[0][0]) for each in parts]
        rest = mean[np.abs(np.arange(len(mean))[:, None] - parts).min(1) > 2].sum()
        tones.append(
            Tone(first, last, tuple(each * bin_hz for each in places), len(bins) > 1, bool(rest < 0.01 * mean.sum()))
        )
    return tones
