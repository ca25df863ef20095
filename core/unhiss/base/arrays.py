"""Names for the arrays that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.floating[Any]]
"""Audio with full scale at 1: (samples, channels), or (samples,) where a function says mono."""

Floats = NDArray[np.floating[Any]]
Spectrum = NDArray[np.complexfloating[Any, Any]]
Tensors = dict[str, NDArray[Any]]
