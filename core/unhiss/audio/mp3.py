"""Ending an MP3 stream, and stating its delay, where PyAV's own encoder gets them wrong.

Its LAME holds back some 50 frames, which overflow ffmpeg's buffer when they are flushed at once (at 128 kbit/s, say).
And at 24 kHz or less it spreads the delay over two packets, of which the MP3 header records only the first.
"""

import struct
from collections.abc import Iterable, Iterator
from typing import Any


class Mp3Trimmer:
    """Marks what a decoder must skip at both ends. End the stream by encoding silence until `done`."""

    def __init__(self, delay: int) -> None:
        self._delay = delay
        self._mark: Any = None  # PyAV can only copy side data from a packet, not make it.
        self.end: int | None = None
        """The timestamp at which the sound ends, once that is known."""
        self.done = False

    def trimmed(self, packets: Iterable[Any]) -> Iterator[Any]:
        for packet in packets:
            if self.done:
                return
            lead = 0 if self._mark is not None else self._delay
            self._mark = packet.get_sidedata("skip_samples") if lead else self._mark
            tail = 0
            if self.end is not None and packet.pts + packet.duration >= self.end:
                tail, self.done = packet.pts + packet.duration - self.end, True
                packet.duration -= tail
            if tail or packet.has_sidedata("skip_samples"):
                self._mark.update(struct.pack("<IIxx", lead, tail))
                packet.set_sidedata(self._mark)
            yield packet
