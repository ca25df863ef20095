"""The model file, and the models that come with unhiss."""

from pathlib import Path

BUNDLED = Path(__file__).with_name("weights")
