"""Estimating a recording's SNR from what the `fast` model keeps and removes."""

import numpy as np

from unhiss.audio.blocks import mono
from unhiss.audio.level import local_mean
from unhiss.base.arrays import Floats, Samples
from unhiss.methods.catalogue import load_model
from unhiss.pipeline.detection.frames import Grid
from unhiss.pipeline.detection.whole import Steps
from unhiss.pipeline.findings import Finding
from unhiss.pipeline.stage import Chunk, through
from unhiss.pipeline.stages.dehum import Dehum
from unhiss.pipeline.stages.denoise import Denoise
from unhiss.pipeline.stages.offset import RemoveOffset

# In steps of 64 ms.
_LEAST_SPEECH = 5
_SAMPLED = 320  # Of each window after the first. That is a third, and as good as the whole.
_RADIUS = 48
_DRY_DB = -18
_LOUD_SPEECH = 30  # In power, over what was removed with it.


class SpeechAndNoise:
    """Sums over the windows of a recording. A room counts as speech, and music alone as neither."""

    def __init__(self, rate: int) -> None:
        self._step, self._offset = Grid(rate).step, RemoveOffset(rate)
        self._rate = rate
        self._speech = self._noise = self._room = self._room_weight = 0.0
        self.steps = self.speech_steps = self.kept_steps = 0
        self.hums: list[tuple[float, float]] = []
        """The frequency of each, and the steps that it stands for."""

    def add(self, samples: Samples, steps: Steps) -> None:
        count, speaking = len(steps.kept), (steps.heard.speech > 0.5) & ~steps.kept
        first = max(0, count - _SAMPLED) // 2 if self.steps else 0
        sampled = steps.kept[first : count - first].sum(1) == 0
        self.steps += count
        self.speech_steps += int(speaking.any(1).sum())
        self.kept_steps += int(steps.kept.any(1).sum())
        self._room += float((speaking * steps.heard.speech * steps.heard.room_db).sum())
        self._room_weight += float((speaking * steps.heard.speech).sum())

        weight, findings = count / len(sampled), list[Finding]()
        noisy = mono(samples[first * self._step : (count - first) * self._step])
        noisy = self._offset.process(Chunk(noisy, noisy, slice(0, len(noisy)), 0))
        # Told to leave the room, the model also leaves a little noise. So it is told only where there is one.
        in_a_room = (self.reverberation_db or _DRY_DB) > _DRY_DB
        denoise = Denoise(load_model("fast"), self._rate, 1, "linked", "cpu", leave_room=in_a_room)
        cleaned = through([Dehum(self._rate), denoise], Chunk(noisy, noisy, slice(0, len(noisy)), 0, findings))
        self.hums += [(each.hz[0], weight * (each.stop - each.start) / self._step) for each in findings]
        speech, noise = self._energies(cleaned), self._energies(noisy - cleaned)
        # What is removed from loud speech is mostly the model's own error. The steps around it know the noise better.
        clear = speech <= _LOUD_SPEECH * noise
        around = local_mean(noise, clear & sampled, _RADIUS)
        noise = np.where(clear | (around == 0), noise, np.minimum(noise, around))
        self._speech += weight * float(speech[sampled].sum())
        self._noise += weight * float(noise[sampled].sum())

    def _energies(self, samples: Samples) -> Floats:
        energies: Floats = np.add.reduceat(np.square(samples[:, 0]), np.arange(0, len(samples), self._step))
        return energies.astype(np.float64)

    @property
    def snr_db(self) -> float | None:
        if self.speech_steps < _LEAST_SPEECH or not self._speech:
            return None
        return round(-10 * float(np.log10(self._noise / self._speech + 1e-8)), 1)

    @property
    def reverberation_db(self) -> float | None:
        return round(self._room / self._room_weight, 1) if self.speech_steps >= _LEAST_SPEECH else None
