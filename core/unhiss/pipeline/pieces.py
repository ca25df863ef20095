"""Cleaning a long recording in pieces, which need nothing of each other, and so can go to different machines."""

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, TypeAdapter

from unhiss.audio.info import AudioInfo
from unhiss.base.arrays import Samples, Tensors
from unhiss.pipeline.findings import Finding, within
from unhiss.pipeline.runner import chunk_length
from unhiss.pipeline.stage import Chunk, Stage, context_of, through

_MOST_VALUES = 12_000_000  # Samples times channels. A piece is held in memory.
_FEWEST_PIECES = 2
_PROBE_STEP = 61
_PROBE_TOLERANCE = 10**-4.5  # In power.
_FINDINGS = TypeAdapter(list[Finding])


class Piece(BaseModel):
    track: int
    start: int
    """In samples."""
    stop: int


class PiecePlan(BaseModel):
    pieces: list[Piece]


@dataclass(frozen=True)
class CleanedPieces:
    plan: PiecePlan
    open: Callable[[int], AbstractContextManager[Path]]
    """Gives the file that `clean_piece` wrote for a piece, by its index. They are asked for in order."""


def cut_track(info: AudioInfo, length: float, seconds: float) -> list[Piece]:
    """Nothing, if it is too short or its length is unknown."""
    size = min(seconds * info.rate, max(_MOST_VALUES / info.channels, seconds * info.rate / 8))
    if math.isinf(length) or length < _FEWEST_PIECES * size:
        return []
    # Cut where a whole run's chunks are, the pieces give its very samples.
    chunk = chunk_length(info.rate, info.channels)
    step = chunk if chunk <= size else 1
    steps = int(length // step)
    starts = np.linspace(0, steps, min(steps, math.ceil(length / size)), endpoint=False).astype(int) * step
    edges = [*starts.tolist(), int(length)]
    return [Piece(track=info.track, start=start, stop=stop) for start, stop in pairwise(edges)]


def write_piece(path: Path, original: Sequence[Samples], cleaned: Sequence[Samples], findings: list[Finding]) -> None:
    empty = [np.empty((0, 1), np.float32)]
    tensors = {
        "cleaned": np.ascontiguousarray(np.concatenate(cleaned or empty)),
        "probe": np.concatenate(original or empty)[::_PROBE_STEP].copy(),
        "findings": np.frombuffer(_FINDINGS.dump_json(findings), np.uint8),
    }
    path.write_bytes(safetensors.numpy.save(tensors))


class FromPieces(Stage):
    """Stands for the stages that cleaned the pieces.

    In a damaged stream a seek can land beside the place that a reading from the start reaches, and a header can
    understate the length. Whatever no piece truly holds is cleaned here.
    """

    def __init__(self, stages: Sequence[Stage], pieces: CleanedPieces, track: int) -> None:
        self._stages, self._open, self.margin = stages, pieces.open, context_of(stages)
        self._pieces = [(index, each) for index, each in enumerate(pieces.plan.pieces) if each.track == track]
        self._load, self._lock = lru_cache(2)(self._read), threading.Lock()

    def _read(self, index: int) -> Tensors:
        with self._open(index) as path:
            return safetensors.numpy.load_file(path)

    def process(self, chunk: Chunk) -> Samples:
        start, stop = chunk.position + chunk.keep.start, chunk.position + chunk.keep.stop
        parts, findings = [], []
        for index, piece in self._pieces:
            first, last = max(start, piece.start) - piece.start, min(stop, piece.stop) - piece.start
            if first >= last:
                continue
            with self._lock:
                stored = self._load(index)
            probed = -(-first // _PROBE_STEP)
            offset = piece.start - chunk.position
            read = chunk.original[offset + probed * _PROBE_STEP : offset + last : _PROBE_STEP].astype(np.float64)
            probe = stored["probe"][probed:][: len(read)]
            if probe.shape != read.shape or np.square(probe - read).sum() > _PROBE_TOLERANCE * np.square(read).sum():
                break
            parts.append(stored["cleaned"][first:last])
            findings += within(_FINDINGS.validate_json(stored["findings"].tobytes()), start, stop)
        if sum(map(len, parts)) < stop - start:
            return through(self._stages, chunk)
        chunk.findings.extend(findings)
        return np.concatenate(parts)
