"""What stages find, and how that becomes a report's events."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from unhiss.pipeline.report import Event, EventKind

_MOST_EVENTS = 2_000
_JOINED_SECONDS: dict[EventKind, float] = {"clipping": 1, "clicks": 1, "hum": 1, "tone": 0}
_OTHERS_JOINED_SECONDS = 0.5


@dataclass(frozen=True)
class Finding:
    kind: EventKind
    start: int
    """In samples of the recording."""
    stop: int
    channels: tuple[int, ...] = ()
    """Among the chunk's. None of them stands for all."""
    hz: tuple[float, ...] = ()
    count: int | None = None
    peak: float = 0
    """The highest of the samples that were repaired, as they came."""
    fades: tuple[int, int] = (0, 0)
    """Of what is kept: the samples before the start and after the stop over which it comes and goes."""
    whole_band: bool = True
    """Otherwise only what lies near `hz` is kept."""

    def covers(self, channel: int) -> bool:
        return not self.channels or channel in self.channels


def within(findings: Iterable[Finding], start: int, stop: int) -> list[Finding]:
    """Cut to a part of the recording. One that is counted belongs to the part where it begins."""
    return [
        replace(each, start=max(start, each.start), stop=each.stop if each.count else min(stop, each.stop))
        for each in findings
        if each.start < stop and (each.start >= start if each.count else each.stop > start)
    ]


class Events:
    """Joins neighbouring findings of a kind. If there are still too many, it joins those further apart."""

    def __init__(self, rate: int) -> None:
        self._rate, self._slack_seconds = rate, 0.0
        self.findings: list[Finding] = []

    def add(self, findings: Iterable[Finding]) -> None:
        self.findings += findings
        if len(self.findings) > 2 * _MOST_EVENTS:
            self._join()

    def _join(self) -> None:
        joined: list[Finding] = []
        for each in sorted(self.findings, key=lambda each: (each.kind, each.start)):
            gap = (_JOINED_SECONDS.get(each.kind, _OTHERS_JOINED_SECONDS) + self._slack_seconds) * self._rate
            if joined and (last := joined[-1]).kind == each.kind and each.start - last.stop <= gap:
                count = each.count and each.count + (last.count or 0)
                joined[-1] = replace(last, stop=max(last.stop, each.stop), count=count)
            else:
                joined.append(each)
        self.findings = joined
        if len(joined) > _MOST_EVENTS:
            self._slack_seconds = 2 * self._slack_seconds + 1
            self._join()

    def timed(self) -> list[Event]:
        self._join()
        return [
            Event(
                kind=each.kind,
                start=round(each.start / self._rate, 4),
                end=round(each.stop / self._rate, 4),
                hz=round(each.hz[0], 1) if each.hz else None,
                count=each.count,
            )
            for each in sorted(self.findings, key=lambda each: each.start)
        ]
