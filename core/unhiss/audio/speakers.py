"""What each channel is for. Speakers have ffmpeg's names, and are never guessed from a count."""

Speakers = tuple[str, ...]
"""One name a channel, or empty if the file does not say."""

_USUAL_ORDER = ("FL", "FR", "FC", "LFE", "BL", "BR", "FLC", "FRC", "BC", "SL", "SR")
_SURROUND = {"FL", "FR", "FC", "LFE", "LFE2", "BL", "BR", "BC", "SL", "SR"}


def dialogue_channel(speakers: Speakers) -> int | None:
    """The centre of a surround mix, whose other channels hold music and effects."""
    at_ear_height = {name for name in speakers if not name.startswith("T")}
    is_mix = len(at_ear_height) >= 5 and "FC" in at_ear_height and at_ear_height <= _SURROUND
    return speakers.index("FC") if is_mix else None


def loudness_weights(speakers: Speakers, channels: int) -> list[float]:
    """ITU-R BS.1770-4, table 4: 1.41 between 60 and 120 degrees from the front, and no LFE."""
    has_sides = "SL" in speakers
    # With no side pair, the back pair is the surround pair at 110 degrees. Behind one, it stands at 135 or more.
    beside = {"SL", "SR", "SSL", "SSR", "SDL", "SDR", "WL", "WR"} | (set() if has_sides else {"BL", "BR"})
    weights = [0.0 if name.startswith("LFE") else 1.41 if name in beside else 1.0 for name in speakers]
    return weights or [1.0] * channels


def usual_order(speakers: Speakers, channels: int) -> list[int]:
    """The channels in WAV's order, which most formats require. QuickTime and AIFF allow any."""
    if not speakers or not set(speakers) <= set(_USUAL_ORDER):
        return list(range(channels))
    return sorted(range(channels), key=lambda channel: _USUAL_ORDER.index(speakers[channel]))


def with_surrounds_at_the_back(speakers: Speakers) -> Speakers:
    """Formats differ in what they call the one surround pair of 5.1."""
    if "BL" in speakers:
        return speakers
    return tuple({"SL": "BL", "SR": "BR"}.get(name, name) for name in speakers)
