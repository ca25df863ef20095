"""A loss on what a speech recogniser hears: the start of whisper-tiny's encoder (Radford et al., 2022; MIT).

Its later layers give gradients that are larger and mostly noise.
"""

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm

from unhiss.base.arrays import Floats
from unhiss.base.errors import UnhissError
from unhiss.training.neural.losses import power_of

RATE_HZ = 16_000
_REPOSITORY = "openai/whisper-tiny"
_FRAME, _HOP, _MELS, _WIDTH, _HEADS = 400, 160, 80, 384, 6
_LEVEL = 0.05
_FLOOR = 1e-7  # Of a mel band's power: about where Whisper's own range of 80 dB ends at that level.
_LAYER_PARTS = {
    "self_attn.out_proj": "self_attn.out_proj",
    "linear1": "fc1",
    "linear2": "fc2",
    "norm1": "self_attn_layer_norm",
    "norm2": "final_layer_norm",
}


def mel_filters() -> Floats:
    """(bins, mels): triangles of equal area on Slaney's scale, which is linear up to 1 kHz and logarithmic above."""
    mels = np.linspace(0, 15 + 27 * np.log(RATE_HZ / 2000) / np.log(6.4), _MELS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    hz = np.fft.rfftfreq(_FRAME, 1 / RATE_HZ)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.stack([np.interp(hz, each, [0, 2 / (each[2] - each[0]), 0]) for each in corners], 1).astype(np.float32)


def _encoder_weights() -> dict[str, Tensor]:
    from huggingface_hub import hf_hub_download

    try:
        path = hf_hub_download(_REPOSITORY, "model.safetensors")
    except OSError as error:
        raise UnhissError(f"recogniser_weight needs {_REPOSITORY}, which could not be downloaded: {error}") from None
    with safe_open(path, "pt") as file:
        names = (name for name in file.keys() if name.startswith("model.encoder."))  # noqa: SIM118 (not a dict)
        return {name.removeprefix("model.encoder."): file.get_tensor(name) for name in names}


def _first_layer(weights: dict[str, Tensor]) -> nn.Module:
    layer = nn.TransformerEncoderLayer(_WIDTH, _HEADS, 4 * _WIDTH, 0, "gelu", norm_first=True)
    state = {
        f"{ours}.{kind}": weights[f"layers.0.{theirs}.{kind}"]
        for ours, theirs in _LAYER_PARTS.items()
        for kind in ("weight", "bias")
    }
    for kind in ("weight", "bias"):  # Keys have no bias.
        parts = [weights.get(f"layers.0.self_attn.{each}_proj.{kind}", torch.zeros(_WIDTH)) for each in "qkv"]
        state[f"self_attn.in_proj_{kind}"] = torch.cat(parts)
    layer.load_state_dict(state)
    return layer


class Recogniser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        weights = _encoder_weights()
        with torch.random.fork_rng(devices=[]):  # The layers draw first weights, which are then replaced.
            self.convolutions = nn.ModuleList(
                [nn.Conv1d(_MELS, _WIDTH, 3, padding=1), nn.Conv1d(_WIDTH, _WIDTH, 3, stride=2, padding=1)]
            )
            self.layer = _first_layer(weights)
        for number, each in enumerate(self.convolutions, 1):
            each.load_state_dict({kind: weights[f"conv{number}.{kind}"] for kind in ("weight", "bias")})
        self.positions = nn.Buffer(weights["embed_positions.weight"])
        self.mels = nn.Buffer(torch.from_numpy(mel_filters()))
        self.window = nn.Buffer(_LEVEL * torch.hann_window(_FRAME))
        self.requires_grad_(False)

    def _heard(self, sound: Tensor) -> list[Tensor]:
        power = power_of(torch.view_as_real(torch.fft.rfft(sound.unfold(1, _FRAME, _HOP) * self.window)))
        x = ((power @ self.mels + _FLOOR).log10() / 4 + 1).transpose(1, 2)
        for each in self.convolutions:
            x = gelu(each(x))
        # Attention is three times as fast when the frames come first in memory.
        x = x.permute(2, 0, 1).contiguous() + self.positions[: x.shape[2], None]
        return [layer_norm(each, [_WIDTH]) for each in (x, self.layer(x))]

    def forward(self, estimate: Tensor, clean: Tensor) -> Tensor:
        pairs = zip(self._heard(estimate), self._heard(clean), strict=True)
        return torch.stack([(heard - meant).abs().mean() for heard, meant in pairs]).mean()
