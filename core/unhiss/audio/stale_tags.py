"""Tags that measure the old sound or describe its encoding, and would be false of the new."""

import re

_STALE = re.compile(
    r"""
    replay_?gain.* | r128_.* | mp3gain_.* | aacgain_.*  # Loudness, and a way to undo a change of it.
    | itunnorm | itunsmpb                               # Apple's loudness, and its encoder's delay.
    | peakvalue | averagelevel | (wm/)?wmadrc.*         # Windows Media's.
    | (bps | duration | number_of_(frames|bytes) | _statistics_.*)(-\w+)?  # Matroska's count of a track.
    """,
    re.VERBOSE | re.IGNORECASE,
)


def is_stale(name: str) -> bool:
    return bool(_STALE.fullmatch(name))
