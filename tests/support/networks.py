"""The training side of a neural model."""

import torch

from unhiss.training.neural.masknet import MasknetTask
from unhiss.training.neural.network import Network
from unhiss.training.neural.progressive import ProgressiveTask


def network_of(model, device="cpu", *, reduced_precision=False):
    if model.header.method == "masknet":
        task = MasknetTask(model.with_settings(recogniser_weight=0))
    else:
        task = ProgressiveTask(model)
    return Network(task.to(device), model.tensors, torch.device(device), reduced_precision=reduced_precision)
