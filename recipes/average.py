"""The mean of the weights of models that were trained one from another. Usage: average.py OUTPUT MODEL..."""

import sys

import numpy as np

import unhiss

models = [unhiss.load_model(path) for path in sys.argv[2:]]
tensors = {name: np.mean([model.tensors[name] for model in models], axis=0) for name in models[0].tensors}
header = models[-1].header.model_copy(update={"validation": None, "notes": [f"the mean of {len(models)} models"]})
unhiss.Model(header, tensors).save(sys.argv[1])
