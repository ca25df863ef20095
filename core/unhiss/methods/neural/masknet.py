"""masknet: a small convolutional network that filters the complex spectrum, looking ahead as well as back.

A trunk gives each band up to 8 kHz a gain. Its weights are shared across frequency, which generalises from little
data, and narrow full-band paths tie the bands together. Two small branches hang on it. One gives the gains above
8 kHz. The other gives each bin under 4 kHz complex weights c for its neighbours: Y = gain · (X + Σ c · X').
A last output tells how much of what is removed was the room's reverberation, for those who want that left.
It leaves a second clear voice in, and at low SNRs it drops weak consonants and sounds muffled.
"""

import operator
from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import cycle, islice

import numpy as np

from unhiss.audio.level import local_level
from unhiss.base.arrays import Spectrum, Tensors
from unhiss.base.settings import Device
from unhiss.methods.interface import Shapes, linked_magnitude
from unhiss.methods.neural import features
from unhiss.methods.neural.enhancer import NetworkEnhancer, shapes_of
from unhiss.methods.neural.layers import Layers, Value
from unhiss.methods.neural.settings import MasknetSettings
from unhiss.models.header import ModelHeader

TAPS = ((0, 0), (-1, 0), (1, 0), (-2, 0), (2, 0), (0, -1), (0, 1))
"""The neighbours that a bin is filtered from, as steps in frames and in bins."""
TAP_PADDING = (2, 1)

_FULL_BAND = 0
_BLOCKS = (1, 2, _FULL_BAND, 4, _FULL_BAND, 1, 2, _FULL_BAND, 8, 1)  # The others are local, with that dilation.
_FULL_BAND_DILATIONS = (1, 2, 4, 8, 16)
_FILTER_DILATIONS = (1, 2)
_TOP_BLOCKS = (1, 2, 4, 1, _FULL_BAND, 2)
_OUTER_CHANNELS, _TOP_CHANNELS, _TOP_WIDTH = 24, 16, 64
_FILTERED_HZ = 4_000
_NO_ROOM_LOGIT = -2.0
_GROUP = 4  # Bands, or bins, at each place of the trunk and of the filter's branch.


def _gate(layers: Layers, name: str, x: Value, channels: int) -> Value:
    """Factors from 0 to 2, which start at 1."""
    half = layers.conv(f"{name}.gate", x, channels, silent=True).sigmoid()
    return half + half  # To multiply by a number, ONNX Runtime would lay the maps out anew.


def _local(layers: Layers, name: str, x: Value, dilation: int, inner: int = 0, *, gated: bool = False) -> Value:
    channels, kernel = x.shape[1], (3, 3 if x.shape[3] > 1 else 1)
    spread = layers.conv(f"{name}.spread", x, inner or channels, kernel, dilation=dilation).relu_()
    if gated:
        spread = spread * _gate(layers, name, x, spread.shape[1])
    return layers.conv(f"{name}.mix", spread, channels, bias=False, silent=True, onto=x)


def _full_band(layers: Layers, name: str, x: Value, width: int, *, gated: bool) -> Value:
    channels, bands = x.shape[1], x.shape[3]
    whole = layers.conv(f"{name}.gather", layers.regroup(layers.conv(f"{name}.squeeze", x, 8), 1), width)
    for number, dilation in enumerate(_FULL_BAND_DILATIONS):
        whole = _local(layers, f"{name}.layers.{number}", whole, dilation)
    scattered = layers.regroup(layers.conv(f"{name}.scatter", whole.relu_(), 8 * bands), bands)
    if gated:
        x = x * _gate(layers, name, scattered, channels)
    return layers.conv(f"{name}.expand", scattered, channels, bias=False, silent=True, onto=x)


def _reach(blocks: Iterable[int]) -> int:
    """In frames, to each side."""
    return sum(each or sum(_FULL_BAND_DILATIONS) for each in blocks)


def _stack(
    layers: Layers, name: str, x: Value, blocks: Iterable[int], width: int, inner: int = 0, *, gated: bool
) -> Value:
    for number, dilation in enumerate(blocks):
        if dilation:
            x = _local(layers, f"{name}.{number}", x, dilation, inner, gated=gated)
        else:
            x = _full_band(layers, f"{name}.{number}", x, width, gated=gated)
    return x


def neighbour_sum(padded: Value, taps: Value) -> Value:
    """Σ c · X' in numpy or torch. The spectrum has TAP_PADDING on each side, and taps are (TAPS, ..., frames, bins)."""
    frames, bins = taps.shape[-2:]
    terms = (
        tap * padded[..., TAP_PADDING[0] + later :, TAP_PADDING[1] + higher :][..., :frames, :bins]
        for tap, (later, higher) in zip(taps, TAPS, strict=True)
    )
    return reduce(operator.iadd, terms)


class Masknet:
    def __init__(self, header: ModelHeader, settings: MasknetSettings) -> None:
        assert header.bins and header.frame_seconds
        self._settings, self.bins = settings, header.bins
        main = round(settings.main_band_hz * header.frame_seconds) + 1
        self.main_bins = main if self.bins - main >= 2 * features.TOP_BANDS else self.bins
        filtered = min(self.main_bins - 1, round(_FILTERED_HZ * header.frame_seconds)) // _GROUP * _GROUP
        self.filtered_bins = filtered if settings.filter_channels else 0
        self.to_bins = features.band_weights(self.main_bins)
        self.top_to_bins = features.top_band_weights(main, self.bins) if self.main_bins < self.bins else None
        self._blocks = list(islice(cycle(_BLOCKS), settings.depth))
        self._top_blocks = list(islice(cycle(_TOP_BLOCKS), settings.top_depth))

        self.radius = round(features.SURROUNDINGS_SECONDS * 2000 / settings.frame_ms)
        reach = 2 + _reach(self._blocks) + max(_reach(_FILTER_DILATIONS), _reach(self._top_blocks))
        # What reaches a frame only by the far end of both lies some 60 dB under the result.
        self.context_seconds = max(self.radius + features.SMOOTHING_RADIUS, reach) * settings.frame_ms / 2000

    @property
    def input_sizes(self) -> dict[str, int]:
        sizes = {
            "bands": len(self.to_bins) * features.BAND_FEATURES,
            "bins": self.filtered_bins * features.BIN_FEATURES,
            "top_bands": 0 if self.top_to_bins is None else features.TOP_BANDS * features.BAND_FEATURES,
        }
        return {name: size for name, size in sizes.items() if size}

    def inputs(self, spectrum: Spectrum) -> Tensors:
        magnitude = linked_magnitude(spectrum)
        main = magnitude[:, : self.main_bins]
        live, level = main.max(axis=1) > 0, local_level(main, self.radius)
        scale = 1 / level.max()
        power = np.square(np.multiply(magnitude, scale, out=magnitude), out=magnitude)
        typical = np.square(level * scale) / self.main_bins + np.float32(1e-25)

        bands = features.band_means(power[:, : self.main_bins], self.to_bins)
        inputs = {"bands": features.band_features(bands, typical, live, self.radius)}
        if self.top_to_bins is not None:
            top = features.band_means(power[:, self.main_bins :], self.top_to_bins)
            inputs["top_bands"] = features.band_features(top, typical, live, self.radius)
        if count := self.filtered_bins:
            low = features.bin_features(spectrum[..., :count] * scale, power[:, :count], typical)
            inputs["bins"] = np.pad(low, ((0, 0), (0, count * features.BIN_FEATURES - low.shape[1])))
        return inputs

    def outputs(self, layers: Layers, inputs: Mapping[str, Value]) -> dict[str, Value]:
        """`gain` of each bin of the main band and, with those branches, its `room` and `taps`, and `top_gain`."""
        trunk, joined = self._trunk(layers, inputs["bands"])
        band_logits = layers.to_rows(layers.conv("leave", layers.conv("refine", joined, 16, (1, 3)).relu_(), 2))
        logits, outputs = band_logits @ layers.constant(self.to_bins), {}
        if self._settings.room_output:
            coarse = layers.to_rows(layers.conv("room.coarse", trunk, _GROUP, (3, 3), silent=True))
            fine = layers.to_rows(layers.conv("room.fine", joined, 2, bias=False, silent=True))
            outputs["room"] = (coarse + fine + _NO_ROOM_LOGIT).sigmoid() @ layers.constant(self.to_bins)
        if self.top_to_bins is not None:
            outputs["top_gain"] = self._top(layers, inputs["top_bands"], trunk, band_logits)
        if self.filtered_bins:
            low = layers.constant(np.eye(self.filtered_bins, self.main_bins, dtype=np.float32))
            correction, outputs["taps"] = self._filter(layers, inputs["bins"], trunk, (logits @ low.t()).sigmoid())
            logits = logits + correction @ low
        return outputs | {"gain": logits.sigmoid()}

    def _trunk(self, layers: Layers, rows: Value) -> tuple[Value, Value]:
        settings, places = self._settings, len(self.to_bins) // _GROUP
        outer = layers.conv("enter", layers.to_maps(rows, 2 * places), _OUTER_CHANNELS, (3, 3)).relu_()
        x = layers.conv("down", outer, settings.channels, (1, 4), stride=2, bias=False)
        x = x + layers.band_offsets("place", x)
        x = _stack(layers, "blocks", x, self._blocks, settings.width, settings.inner_channels, gated=settings.gated)
        return x, (layers.regroup(layers.conv("up", x, 2 * _OUTER_CHANNELS), 2 * places) + outer).relu_()

    def _top(self, layers: Layers, rows: Value, trunk: Value, band_logits: Value) -> Value:
        """A change to what the trunk does with its own highest bands."""
        summary = layers.conv("top.gather", layers.regroup(layers.conv("top.squeeze", trunk, 4), 1), 32).relu_()
        told = layers.conv("top.scatter", summary, _TOP_CHANNELS * features.TOP_BANDS)
        x = layers.to_maps(rows, features.TOP_BANDS)
        x = layers.conv("top.enter", x, _TOP_CHANNELS, (3, 3), onto=layers.regroup(told, features.TOP_BANDS)).relu_()
        x = _stack(layers, "top.blocks", x, self._top_blocks, _TOP_WIDTH, gated=False)
        bands = len(self.to_bins)
        highest = np.zeros((bands, 1), np.float32)
        highest[bands * 7 // 8 :] = 1 / (bands - bands * 7 // 8)
        change = layers.to_rows(layers.conv("top.leave", x, 1, silent=True))
        return (change + band_logits @ layers.constant(highest)).sigmoid()

    def _filter(self, layers: Layers, rows: Value, trunk: Value, gain: Value) -> tuple[Value, Value]:
        """A correction to the logit of each bin's gain, and its taps."""
        channels, places = self._settings.filter_channels, self.filtered_bins // _GROUP
        nearest = self.to_bins[:, _GROUP // 2 : self.filtered_bins : _GROUP].argmax(0) // _GROUP
        x = layers.conv("filter.trunk", layers.take_bands(trunk, nearest.tolist()), channels)
        x = layers.conv("filter.gain", layers.to_maps(gain, places), channels, bias=False, onto=x)
        x = layers.conv("filter.enter", layers.to_maps(rows, places), channels, (3, 1), bias=False, onto=x)
        x = _stack(layers, "filter.blocks", x, _FILTER_DILATIONS, 0, gated=self._settings.gated)
        correction = layers.conv("filter.correction", x, _GROUP, silent=True)
        taps = layers.conv("filter.taps", x, _GROUP * len(TAPS) * 2, silent=True)
        return layers.to_rows(correction), (layers.to_rows(taps) * 0.25).tanh()

    def filtered(self, spectrum: Spectrum, outputs: Tensors) -> Spectrum:
        present, main = spectrum.shape[-1], min(self.main_bins, spectrum.shape[-1])
        result = np.empty_like(spectrum)
        result[..., :main] = spectrum[..., :main]
        if count := min(self.filtered_bins, present):
            taps = outputs["taps"].view(np.complex64).reshape(-1, self.filtered_bins, len(TAPS))[:, :count]
            for channel, sums in zip(spectrum, result, strict=True):
                padded = np.pad(channel[:, : count + 1], [(each, each) for each in TAP_PADDING])
                sums[:, :count] += neighbour_sum(padded, np.moveaxis(taps, -1, 0))
        result[..., :main] *= outputs["gain"][:, :main]
        if self.top_to_bins is not None:
            top_gain = outputs["top_gain"] @ self.top_to_bins[:, : present - main]
            np.multiply(spectrum[..., main:], top_gain, out=result[..., main:])
        if "room" in outputs:
            share = outputs["room"][:, :main]
            result[..., :main] += share * (spectrum[..., :main] - result[..., :main])
            result[..., main:] += share[:, -main // 8 :].mean(1, keepdims=True) * (spectrum - result)[..., main:]
        return result


def shapes(header: ModelHeader, settings: MasknetSettings) -> Shapes:
    return shapes_of(Masknet(header, settings), in_int8=settings.int8)


def cleaning_design(header: ModelHeader, settings: MasknetSettings) -> Masknet:
    """Without the outputs that these settings do not use."""
    needs_room = settings.room_output and not settings.dereverberate
    return Masknet(header, settings.model_copy(update={"room_output": needs_room}))


def load(header: ModelHeader, settings: MasknetSettings, tensors: Tensors, device: Device) -> NetworkEnhancer:
    return NetworkEnhancer(cleaning_design(header, settings), tensors, device, in_int8=settings.int8)
