"""Trains the bundled detector.

Usage: detector.py DATA_FOLDER OUTPUT_FILE [SCENES STEPS]   The model card says what the folder holds.
"""

import sys
import tempfile
from pathlib import Path

import safetensors.numpy

from unhiss.training.neural.detector import examples, train_detector
from unhiss.training.scenes.sources import read_corpora, split_sources

scenes, steps = map(int, sys.argv[3:] or (16_000, 4_500))
with tempfile.TemporaryFile() as store:
    training, _ = split_sources(**read_corpora(Path(sys.argv[1]), store))
    rows, truths = examples(training, scenes, seed=1)
tensors = train_detector(rows, truths, steps, lambda step, loss: step % 250 or print(step, f"{loss:.3f}"))
safetensors.numpy.save_file(tensors, sys.argv[2])
