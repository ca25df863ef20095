"""AMR-NB, the codec of mobile calls, through the system's opencore-amr. PyAV has no encoder for it."""

import ctypes
from functools import cache

import numpy as np

from unhiss.base.arrays import Floats
from unhiss.base.errors import UsageError

MODES = 8  # From 4.75 to 12.2 kbit/s.
_LIBRARY = "libopencore-amrnb.so.0"
_FRAME, _LARGEST_PACKET, _DELAY = 160, 32, 40
_FULL_SCALE = 2**15 - 1


@cache
def library() -> ctypes.CDLL:
    try:
        found = ctypes.CDLL(_LIBRARY)
    except OSError:
        raise UsageError(f"amr needs {_LIBRARY}, which Debian and Ubuntu have as libopencore-amrnb0") from None
    found.Encoder_Interface_init.restype = found.Decoder_Interface_init.restype = ctypes.c_void_p
    return found


def through_amr(signal: Floats, mode: int) -> Floats:
    """Of samples at 8 kHz, within ±1. The result has no delay."""
    codec, packet = library(), ctypes.create_string_buffer(_LARGEST_PACKET)
    padded = np.pad(signal, (0, _DELAY + -(len(signal) + _DELAY) % _FRAME))
    frames = np.rint(padded.clip(-1, 1) * _FULL_SCALE).astype(np.int16).reshape(-1, _FRAME)
    encoder, decoder = map(ctypes.c_void_p, (codec.Encoder_Interface_init(0), codec.Decoder_Interface_init()))
    try:
        for frame in frames:
            codec.Encoder_Interface_Encode(encoder, mode, frame.ctypes, packet, 0)
            codec.Decoder_Interface_Decode(decoder, packet, frame.ctypes, 0)
    finally:
        codec.Encoder_Interface_exit(encoder)
        codec.Decoder_Interface_exit(decoder)
    received: Floats = frames.ravel()[_DELAY:][: len(signal)] / np.float32(_FULL_SCALE)
    return received
