"""The one training loop of every neural method."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from statistics import fmean

import torch
from torch import Tensor

from unhiss.base.arrays import Tensors
from unhiss.base.errors import UnhissError, explaining_memory
from unhiss.methods.model import Model
from unhiss.methods.neural.settings import NeuralSettings
from unhiss.training.neural.batches import Batches, Gradient
from unhiss.training.neural.checkpoint import Checkpoint, Position, fingerprint, read_checkpoint
from unhiss.training.neural.devices import no_denormals, pick_device, tensor_cores
from unhiss.training.neural.network import Batch, Network, Task, first_weights, grown
from unhiss.training.neural.optimiser import Optimiser
from unhiss.training.neural.replay import replayed
from unhiss.training.run import TrainingProgress, TrainingRun

DEFAULT_MINUTES = 10
_WARM_UP_SHARE, _MOST_WARM_UP_STEPS = 0.05, 100
_DECAY_SHARE = 0.7
_AVERAGING = 0.995
_LARGEST_NORM = 3.0
_VALIDATION_EXAMPLES = 96
_VALIDATIONS = 12
_LONGEST_UNVALIDATED_SECONDS = 300
_CHECKPOINT_SECONDS = 30
_VALIDATION_SEED = 2**32  # No training seed is this large.
_BAD_STEPS_ALLOWED = 5
_ROUND_ENDS = (0.15, 0.4, 0.7, 1)
_MEMORY_ADVICE = "lower batch_size or crop_seconds, or make the network smaller"


def _learning_rate(peak: float, step: int, fraction: float) -> float:
    warm = max(fraction / _WARM_UP_SHARE, (step + 1) / _MOST_WARM_UP_STEPS)
    return peak * min(1, warm, max(0.02, (1 - fraction) / _DECAY_SHARE))


def _as_arrays(weights: Batch) -> Tensors:
    return {name: each.contiguous().numpy() for name, each in weights.items()}


class _Training:
    def __init__(self, task: Task, tensors: Tensors, run: TrainingRun, blank: Model) -> None:
        assert isinstance(blank.settings, NeuralSettings)
        self._run, self._settings, self._header = run, blank.settings, blank.header
        device, reduced = pick_device(run.device), blank.settings.precision == "auto"
        task.to(device)
        self._network = network = Network(task, tensors, device, reduced_precision=reduced)
        self._average = Network(task, tensors, device, reduced_precision=reduced)
        self._best, self._teacher = network.snapshot(), Batch()
        self._optimiser = Optimiser(network.parameters(), self._settings.weight_decay)
        self._update = replayed(self._change_weights, device)
        self._batches = Batches(network, run.training, self._settings, run.stft_size, run.seed)
        self._held_out: list[Batch] = []
        if run.held_out:
            source = Batches(network, run.held_out, self._settings, run.stft_size, _VALIDATION_SEED)
            examples = min(_VALIDATION_EXAMPLES, run.held_out.speech.seconds * 2 / self._settings.crop_seconds)
            self._held_out = [source.make(number) for number in range(math.ceil(examples / self._settings.batch_size))]
        self._position = Position(fingerprint=fingerprint(blank.header, run.start))
        if run.checkpoint and run.checkpoint.exists():
            self._restore(read_checkpoint(run.checkpoint, blank.header, run.start))

    def _restore(self, checkpoint: Checkpoint) -> None:
        fresh = first_weights(self._network.task.design, self._run.seed)

        def weights(group: str) -> Batch:
            stored = {name: each.numpy() for name, each in checkpoint.groups[group].items()}
            return {name: torch.from_numpy(each) for name, each in grown(stored, fresh).items()}

        self._position, self._best = checkpoint.position, weights("best")
        self._teacher = checkpoint.groups.get("teacher", {})
        self._network.restore(weights("network"))
        self._average.restore(weights("average"))
        if "optimiser" in checkpoint.groups:
            self._optimiser.restore(checkpoint.groups["optimiser"])

    def _save(self) -> bool:
        if self._run.checkpoint:
            weights = {"network": self._network.snapshot(), "average": self._average.snapshot(), "best": self._best}
            rest = {"teacher": self._teacher, "optimiser": self._optimiser.state()}
            Checkpoint(self._position, weights | rest).save(self._run.checkpoint)
        return bool(self._run.checkpoint)

    @property
    def _fraction(self) -> float:
        """Of whichever budget runs out first."""
        steps, minutes = self._settings.steps, self._run.minutes or (None if self._settings.steps else DEFAULT_MINUTES)
        return min(
            1, max(self._position.step / (steps or math.inf), self._position.seconds / 60 / (minutes or math.inf))
        )

    def _step(self, gradient: Gradient) -> float:
        loss, *slopes = gradient
        step, norm = self._position.step, torch.nn.utils.get_total_norm(slopes)
        rate = _learning_rate(self._settings.learning_rate, step, self._fraction)
        shares = torch.tensor([rate, max(1 - _AVERAGING, 20 / (step + 20))]).to(norm.device)
        if not norm.isfinite():
            return math.nan
        value = loss.item()
        self._update(shares, norm, *slopes)
        return value

    @torch.no_grad()
    def _change_weights(self, shares: Tensor, norm: Tensor, *slopes: Tensor) -> None:
        weights, (rate, averaged) = self._network.parameters(), shares
        for weight, slope in zip(weights, slopes, strict=True):
            # The fused optimiser needs it laid out in memory as its parameter is.
            weight.grad = slope if slope.stride() == weight.stride() else torch.empty_like(weight).copy_(slope)
        torch.nn.utils.clip_grads_with_norm_(weights, _LARGEST_NORM, norm)
        self._optimiser.step(rate)
        for average, weight in zip(self._average.parameters(), weights, strict=True):
            average.lerp_(weight, averaged)

    def _validate(self) -> float | None:
        """Keep the averaged weights if they are the best so far, or if there is nothing to judge them by."""
        with torch.no_grad():
            losses = [self._average.loss(batch).item() for batch in self._held_out]
        loss, best = fmean(losses) if losses else None, self._position.best_loss
        if loss is None or (math.isfinite(loss) and (best is None or loss <= best)):
            self._position.best_loss, self._best = loss, self._average.snapshot()
        return loss

    def run(self, spent_seconds: float) -> Tensors:
        run, position, batches = self._run, self._position, self._batches
        origin = time.monotonic() - (position.seconds or spent_seconds)
        for end in _ROUND_ENDS[position.round :] if run.renew else (1,):
            if run.renew and position.round:
                material = run.renew(Model(self._header, _as_arrays(self._teacher)), position.round)
                batches = Batches(self._network, material, self._settings, run.stft_size, run.seed)
            with closing(batches.gradients(position.step)) as gradients:
                self._descend(gradients, origin, end)
            if self._fraction == 1:
                break
        return _as_arrays(self._best)

    def _descend(self, gradients: Iterable[Gradient], origin: float, end: float) -> None:
        """Until the fraction `end` of the budget, whose time counts from `origin`."""
        position, recent, bad_steps = self._position, list[float](), 0
        saved_at = validated_at = position.seconds
        validated_fraction, validated_step = self._fraction, position.step
        for gradient in gradients:
            loss = self._step(gradient)
            bad_steps = 0 if math.isfinite(loss) else bad_steps + 1
            if bad_steps >= _BAD_STEPS_ALLOWED or (bad_steps and not position.step):
                raise UnhissError(f"training diverged at step {position.step}; lower learning_rate")
            recent = recent if bad_steps else [*recent[-49:], loss]
            position.step, position.seconds = position.step + 1, time.monotonic() - origin

            fraction, validation_loss, saved = self._fraction, None, False
            if end <= fraction < 1:
                self._teacher, position.round = self._average.snapshot(), position.round + 1
            overdue = position.seconds - validated_at > _LONGEST_UNVALIDATED_SECONDS and not self._settings.steps
            # A short run would otherwise spend longer on the held-out batches than on its own.
            due = (
                fraction - validated_fraction >= 1 / _VALIDATIONS
                and position.step - validated_step >= len(self._held_out) / 2
            )
            if fraction == 1 or due or overdue:
                validation_loss, validated_fraction, validated_at = self._validate(), fraction, position.seconds
                validated_step = position.step
                saved = fraction < 1 and self._save()
            elif position.seconds - saved_at > _CHECKPOINT_SECONDS:
                saved = self._save()
            saved_at = position.seconds if saved else saved_at
            mean_loss = fmean(recent) if recent else None
            self._run.report(TrainingProgress("training", fraction, position.step, mean_loss, validation_loss, saved))
            if fraction >= end:
                break


def train_network(task: Task, run: TrainingRun, blank: Model, fixed_weights: Callable[[], Tensors] = dict) -> Model:
    """`fixed_weights` is called only when starting from nothing, and its time counts against the budget."""
    started = time.monotonic()
    assert isinstance(blank.settings, NeuralSettings)
    with explaining_memory(_MEMORY_ADVICE), no_denormals(), tensor_cores(blank.settings.precision == "auto"):
        tensors = run.start.tensors if run.start else first_weights(task.design, run.seed)
        if not run.start and not (run.checkpoint and run.checkpoint.exists()):
            tensors |= fixed_weights()
        return Model(blank.header, _Training(task, tensors, run, blank).run(time.monotonic() - started))
